"""Every choice that is left to "auto", and what it rests on. None of them recognises a data set.

docs/benchmarks.md says how far each figure can be trusted, given how these were chosen.
"""

from . import clusters, devices, forests, images, positions, ranges, scans, sound, tables, text

__all__ = [
    "clusters",
    "devices",
    "forests",
    "images",
    "positions",
    "ranges",
    "scans",
    "sound",
    "tables",
    "text",
]
