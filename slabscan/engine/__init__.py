"""Spark itself: typed shuffles, caches, settings, resources and failures."""
