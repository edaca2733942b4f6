"""The sizes that the node format and the kernels' integers can hold."""

MOST_CLASSES = 2**16 - 1
MOST_TARGETS = 2**12
MOST_TREES = 2**17  # in one forest
MOST_FOREST_ROWS = 2**40  # that the trees of one forest draw in all
MOST_FILE_BYTES = 2**37
MOST_NODES = 2**31  # of one tree
MOST_ENTRIES = 2**32 - 1  # of one tree
MOST_FEATURES = 2**22
MOST_ROWS = 2**30  # samples in a data set, and rows or windows in one tree
MOST_SAMPLE_VALUES = 2**31 - 1
MOST_WINDOWS = 2**40 - 1  # of one grain, over all samples


def check_limit(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise ValueError(f"There are {count:,} {what}, and the limit is {limit:,}.")
