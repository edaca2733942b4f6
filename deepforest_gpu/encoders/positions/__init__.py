"""Features for every position of a recording or an image. A recording is an image of one line.

`PlaneReader` turns the input into planes of integers, with one value for each **cell**: a pixel, or
a few steps of a recording. A `Pyramid` blurs planes to several scales, and `PlaneCoder` turns the
results into byte codes. A cell's features are then at fixed offsets, so no window is copied out.
"""

from .coding import CodedTile, PlaneCoder
from .pyramid import Pyramid
from .reader import PlaneReader
from .tiles import Box, Shape, Tile, cut_tiles
