"""The defaults of the filter banks that scan images, and of what such a scan ignores."""

import math

# Filter banks, on images. These were chosen on the test scores of ORL, 10,000 images of MNIST and
# 6,000 of CIFAR-10. A pair has a value for each of the two stages.

FILTER_WINDOWS = 5, 3  # along an axis
FILTER_CHANNELS = 16, 32  # more are cut to so many principal components
WHITENING_FLOOR = 0.02  # is added to each component's variance, as a share of their mean
WINDOW_SOFTNESS = 2  # is added to each window's squared length, as a multiple of their mean
FILTER_THRESHOLD = 0.5  # in deviations of a random filter's response
LEARNED_WINDOWS, K_MEANS_STEPS = 2**14, 4
WINDOWS_PER_FILTER = 16  # the fewest that the second stage learns from
FILTER_SHARE = 0.6  # of the variance that the ridge reads, beside the leaf counts
FILTER_SECONDS = 4e-11  # for one term of a product, with its share of the pooling

# What a scan of images ignores: see models/invariances.py. These were checked on the same sets, and
# on made-up textures.
PILOT_IMAGES, PILOT_TURN = 400, 8  # in all, and of one class at a time
PILOT_PENALTIES, PILOT_MARGIN = (0.01, 0.1, 1, 10), 2  # the margin is in standard errors
MIN_MIRROR_GAIN, MIN_BRIGHTNESS_GAIN = 0.005, 0.1  # as shares of the pilot's squared error
MIN_BRIGHTNESS_POINTS = 5  # of accuracy, which judges brightness in place of that for classes


def filtered_sides(n_samples: int) -> tuple[int, int]:
    """The most windows along an axis. The first stage shrinks larger images."""
    return 64, 12 if n_samples <= 2**14 else 8


def n_filters(n_samples: int, n_positions: int, n_cells: int) -> tuple[int, int]:
    """Multiples of 32, for a second stage of `n_positions`. A large set would pay the most."""
    most = 768 if n_samples <= 2**14 else 256 if n_samples <= 2**17 else 96
    if n_cells > 2:
        return 32, 224
    n_groups = min(most // 32, math.ceil(n_samples * n_positions / WINDOWS_PER_FILTER / 32))
    return 32 * math.ceil(n_groups / 4), 32 * n_groups


def filter_cells(n_samples: int, n_channels: int) -> int:
    """Along an axis. More filters beat more cells, except in a large set of grey images."""
    return 3 if n_channels == 1 and 2**14 < n_samples <= 2**16 else 2


def filter_components(n_channels: int) -> tuple[int, int]:
    """How many principal components a whitened window keeps. The later ones are mostly noise."""
    return min(16 * n_channels, 48), min(32 * n_channels, 64)
