"""The exact kernel on the k-d tree."""
