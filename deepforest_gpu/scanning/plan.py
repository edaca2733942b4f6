"""Fills in what the user left to "auto", from the shape of the data alone."""

import math
from dataclasses import dataclass
from typing import Literal

from ..trees.limits import MOST_FEATURES, MOST_SAMPLE_VALUES, MOST_WINDOWS, check_limit
from .geometry import Grain, Pair, n_positions

# Short windows with wide pooling beat long ones on signals.
SEQUENCE_WINDOWS = (8, 16, 32)
SEQUENCE_CELLS = 8
IMAGE_WINDOW_SHARES = (0.25, 0.39, 0.53)  # of a side, up to LARGEST_SIDE
LARGEST_SIDE = 40
PAPER_SHARES = (1 / 16, 1 / 8, 1 / 4)  # of the values in a sample
IMAGE_CELLS = 4  # a side
# Windows this many steps apart no longer overlap; closer ones add little.
STEPS_PER_WINDOW = 8
# The windows of one grain, over all samples, past which the stride grows.
WINDOW_BUDGET = 30_000_000
WINDOWS_PER_TREE = 1_500_000


@dataclass(frozen=True)
class Wishes:
    """The user's settings, checked. None is "auto"."""

    windows: list[Pair] | Literal["auto", "paper"]
    stride: Pair | None
    padding: Pair | Literal["same"]
    pool: Pair | None
    max_positions: int | float | None = None  # a count, or a share of each grain's
    slopes: bool = False


def plan_grains(wishes: Wishes, n_samples: int, size: Pair, sequence: bool) -> list[Grain]:
    windows = wishes.windows
    if isinstance(windows, str):
        windows = _choose_windows(size, sequence, paper=windows == "paper")
    return [_plan_grain(wishes, window, n_samples, size, sequence) for window in windows]


def _choose_windows(size: Pair, sequence: bool, paper: bool) -> list[Pair]:
    if paper:
        sides = [share if sequence else math.sqrt(share) for share in PAPER_SHARES]
        wanted = [(size[0] * side, size[1] * side) for side in sides]
    elif sequence:
        shrink = min(1.0, size[1] / (2 * SEQUENCE_WINDOWS[-1]))
        wanted = [(1.0, length * shrink) for length in SEQUENCE_WINDOWS]
    else:
        height, width = (min(side, LARGEST_SIDE) for side in size)
        wanted = [(height * share, width * share) for share in IMAGE_WINDOW_SHARES]
    fitting = [
        (min(size[0], max(2, round(down))), min(size[1], max(2, round(across))))
        for down, across in wanted
    ]
    return list(dict.fromkeys(fitting))


def _plan_grain(wishes: Wishes, window: Pair, n_samples: int, size: Pair, sequence: bool) -> Grain:
    padding = (window[0] - 1, window[1] - 1) if wishes.padding == "same" else wishes.padding
    if any(window[axis] > size[axis] + padding[axis] for axis in (0, 1)):
        own, whole = (window[1], size[1]) if sequence else (window, size)
        raise ValueError(f"windows holds {own}, but the input is only {whole}, plus any padding.")

    padded_size = (size[0] + padding[0]) * (size[1] + padding[1])
    check_limit(padded_size, MOST_SAMPLE_VALUES, "values in a padded sample")
    check_limit(window[0] * window[1], MOST_FEATURES, "features in a window")

    def positions(stride: Pair) -> list[int]:
        return list(map(n_positions, size, window, padding, stride))

    stride = wishes.stride
    if stride is None:
        step = max(1, max(window) // STEPS_PER_WINDOW)
        while step < max(size) and n_samples * math.prod(positions((step, step))) > WINDOW_BUDGET:
            step += 1
        stride = 1 if sequence else step, step
    stride = min(stride[0], size[0] + padding[0]), min(stride[1], size[1] + padding[1])
    down, across = positions(stride)
    check_limit(n_samples * down * across, MOST_WINDOWS, "windows in a grain")
    cells = SEQUENCE_CELLS if sequence else IMAGE_CELLS
    pool = wishes.pool or (math.ceil(down / cells), math.ceil(across / cells))
    most = wishes.max_positions
    most = math.ceil(most * down * across) if isinstance(most, float) else most
    pool = min(pool[0], down), min(pool[1], across)
    return Grain(window, stride, padding, pool, most, wishes.slopes)
