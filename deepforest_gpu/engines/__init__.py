"""Engines grow and evaluate trees. Their callers do not know which one runs."""
