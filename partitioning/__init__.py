"""From a sample to a plan of slabs, and from a point to the slabs that must see it."""
