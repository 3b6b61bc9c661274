"""From the slabs' local clusters to the clusters of the whole data."""
