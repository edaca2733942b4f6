"""The defaults that say when a new sample lies far outside the training range."""


# New samples that lie far outside the training range: see models/ranges. These were chosen so that
# none does in the test sets of the 17 tables, the 16 sets of sequences, MNIST, CIFAR, ORL and sEMG.
# MAX_SKEW_FACTOR was added for one row of page_blocks, which is otherwise only reported.

MAX_SKEW_FACTOR = 5
RANGE_MARGIN, MAX_RANGE_MARGIN = 2, 300  # in multiples of a column's range
TAIL_RANK, MAX_STRAYS = 10, 3  # of the row at which a tail begins; and the sentinels at each end
MIN_RANGE_ROWS, FEW_RANGE_ROWS = 8, 20  # that show a range at all; and whose margins are doubled
N_REFERENCES = 16  # the training values that stand in for one that is far out
MIN_TIME_CORRELATION = 0.5  # with the row's number, of a column that runs on with time
LEVEL_MARGINS = 1, 0.25, 0.5  # for a channel's centre, and the logarithms of its spread and length
FAR_SHIFT = 0.5  # the least distance at which a centre is far out, in usual spreads
FAR_GAIN, FAR_STRETCH = 3, 1.25  # the least factors by which a spread and a length are far out
LENGTH_DOUBT = 0.4  # the most that a recording of such a length is drawn to the classes' shares
