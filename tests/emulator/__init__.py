"""Runs the real CUDA engine without a GPU: kernels on fibers, under a strict stand-in for CuPy."""
