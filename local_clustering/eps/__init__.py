"""The k-distance curve, and the Eps that it suggests."""
