"""The `deepforest-gpu` command."""

from .commands import app

__all__ = ["app"]
