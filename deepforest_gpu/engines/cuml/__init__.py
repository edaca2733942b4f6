"""cuML trains the forests that it can express. Our own kernels evaluate them."""
