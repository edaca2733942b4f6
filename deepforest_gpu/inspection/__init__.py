"""Looks inside fitted models: importances, and export to Treelite."""
