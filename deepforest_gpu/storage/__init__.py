"""Saves and loads models. docs/format.md describes the file."""
