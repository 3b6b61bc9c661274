"""Compiling with numba, SIMD vectors and threads."""
