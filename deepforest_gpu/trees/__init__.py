"""Binning, what to grow, and what was grown."""
