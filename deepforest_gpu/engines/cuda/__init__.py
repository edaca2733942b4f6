"""The CUDA engine: CuPy arrays, and our kernels compiled by NVRTC."""
