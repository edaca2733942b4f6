"""Window geometry, the automatic plan, and the scan itself."""
