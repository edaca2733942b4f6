"""Runs one fit on all workers of a Dask cluster. Dask is imported only once there is a cluster."""
