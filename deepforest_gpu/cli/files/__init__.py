"""Reads data files, and writes predictions."""
