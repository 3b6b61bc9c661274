"""Small algorithms on arrays that all the kernels share."""
