"""The k-d tree, its distances, and searches on it."""
