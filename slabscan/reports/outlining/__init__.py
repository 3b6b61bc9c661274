"""From a cluster's rows to the grid cells that they occupy, and from those to a polygon."""
