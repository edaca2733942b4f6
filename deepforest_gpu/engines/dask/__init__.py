"""Spreads an engine's work over a Dask cluster. Dask is imported only once there is one."""
