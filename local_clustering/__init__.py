"""Clusters one slab in memory."""
