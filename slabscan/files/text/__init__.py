"""Delimited and aligned text."""
