"""The level loop and its stopping rule."""
