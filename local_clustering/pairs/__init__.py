"""Pair search with matrix products, for many dimensions."""
