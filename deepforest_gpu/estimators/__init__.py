"""The scikit-learn face: check and encode input, call the core, decode output."""
