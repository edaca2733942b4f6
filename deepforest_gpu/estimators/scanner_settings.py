"""From a scanner's arguments to what the plan and its forests are made from."""

import math
from typing import Any

from ..scanning.geometry import Pair
from ..scanning.plan import WINDOWS_PER_TREE, Wishes
from ..trees.answers import Answers
from ..trees.limits import MOST_ROWS
from ..trees.spec import ForestSpec
from .members import check_members
from .settings import check_flag, check_fraction, check_integer, is_integer, is_list, is_word

# Windows are many and overlap, so single ones make poor leaves.
WINDOWS_PER_LEAF = 4


def check_wishes(scanner: Any, sequence: bool) -> Wishes:
    def size(name: str, value: Any, least: int) -> Pair:
        if is_list(value) and len(value) == 2 and not sequence:
            return check_integer(name, value[0], least), check_integer(name, value[1], least)
        length = check_integer(name, value, least)
        return least if sequence else length, length

    windows = scanner.windows
    if not is_word(windows, "auto") and not is_word(windows, "paper"):
        if not is_list(windows) or not len(windows):
            raise ValueError(
                f"windows must be 'auto', 'paper' or a list of sizes, not {windows!r}."
            )
        windows = [size("Each of windows", window, 1) for window in windows]
    return Wishes(
        windows,
        None if is_word(scanner.stride, "auto") else size("stride", scanner.stride, 1),
        "same" if is_word(scanner.padding, "same") else size("padding", scanner.padding, 0),
        None if is_word(scanner.pool, "auto") else size("pool", scanner.pool, 1),
        _check_max_positions(scanner.max_positions),
        check_flag("slopes", scanner.slopes),
    )


def check_window_forests(
    forests: Any, n_trees: Any, answers: Answers, n_folds: int
) -> list[ForestSpec]:
    members = check_members(forests, n_trees, answers, n_folds, _window_forest)
    if not all(isinstance(spec, ForestSpec) and spec.combine == "mean" for spec in members):
        raise ValueError(
            "A scanner's forests must be kinds, or ForestClassifier or ForestRegressor objects"
            " with combine='mean', since their leaves are pooled over windows."
        )
    return members


def _window_forest(kind: str, n_trees: int) -> ForestSpec:
    split = "oblique" if kind == "extra" else "axis"
    return ForestSpec(
        kind,
        n_trees,
        split,
        "auto" if kind == "completely_random" else "window",
        min_rows_leaf=WINDOWS_PER_LEAF,
    )


def _check_max_positions(value: object) -> int | float | None:
    if value is None:
        return None
    if is_integer(value):
        return check_integer("max_positions", value, 1)
    return check_fraction("max_positions", value, "None, an integer")


def check_max_windows(value: object) -> int:
    if is_word(value, "auto"):
        return WINDOWS_PER_TREE
    return MOST_ROWS if value is None else min(check_integer("max_windows", value, 1), MOST_ROWS)


def check_sample_shape(wanted: Any, actual: tuple[int, ...]) -> tuple[int, ...]:
    if wanted is None:
        return actual
    if not is_list(wanted):
        raise ValueError(f"sample_shape must be None or a tuple, not {wanted!r}.")
    shape = tuple(check_integer("Each of sample_shape", length, 1) for length in wanted)
    if shape != actual and (math.prod(shape),) != actual:
        raise ValueError(f"sample_shape={shape} does not fit samples of shape {actual}.")
    return shape
