"""The kernels of the three papers."""
