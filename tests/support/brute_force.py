"""A slow tree grower that shares no code with the kernels. It tries every split by masking rows.

A tree is nested tuples: ("leaf", n_rows, ((label, share), ...), ((mean, deviation), ...)) or
((first, second, subtract, conic, threshold, missing_left), left, right).
"""

import math
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

MISSING, TOP, WHOLE = 255, 254, 2**15
BITS_32, BITS_64 = 2**32 - 1, 2**64 - 1
GOLDEN = 0x9E3779B97F4A7C15


def draw_64(key, counter):
    bits = (key + (counter + 1) * GOLDEN) & BITS_64
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ bits >> shift) * factor & BITS_64
    return bits ^ bits >> 31


def draw_32(key, counter):
    bits = (key + (counter + 1) * (GOLDEN >> 32)) & BITS_32
    bits = ((bits ^ bits >> 16) * 0x85EBCA6B + (key >> 32)) & BITS_32
    bits = (bits ^ bits >> 13) * 0xC2B2AE35 & BITS_32
    return bits ^ bits >> 16


def feature_order(key, n_features):
    width, more = (n_features - 1).bit_length(), key * GOLDEN & BITS_64

    def scramble(index):
        for round_key in (key & BITS_32, key >> 32, more >> 16 & BITS_32):
            index = (index * (round_key | 1) + (round_key >> 10)) % 2**width
            index ^= index >> (width // 2 + 1)
        return index if index < n_features else scramble(index)

    rotation = (more >> 32) * n_features >> 32
    return [(scramble(index) + rotation) % n_features for index in range(n_features)]


def draw_rows(key, labels, weights, eligible, n_rows, bootstrap):
    line = np.array(sorted(eligible, key=lambda row: labels[row]))
    lengths = np.full(len(line), 2**24) if weights is None else weights[line].astype(int)
    ends = lengths.cumsum()
    key, stretch, rows = key ^ BITS_64, int(ends[-1]) // n_rows, []
    for number in range(n_rows):
        start = number * stretch if weights is None else number * int(ends[-1]) // n_rows
        point = start + (draw_64(key, 2 * number) * stretch >> 64)
        if bootstrap:
            alike = labels[line] == labels[line[np.sum(ends <= point)]]
            begin, length = int((ends - lengths)[alike][0]), int(lengths[alike].sum())
            point = begin + (draw_64(key, 2 * number + 1) * length >> 64)
        rows.append(line[np.sum(ends <= point)])
    return np.array(rows)


def projected(codes, first, second, subtract, conic):
    one, other = codes[..., first].astype(int), codes[..., second].astype(int)
    value = np.ceil((one + (TOP - other if subtract else other)) / 2)
    if conic:
        x, y, weight = one - conic % 256, other - (conic >> 8) % 256, (conic >> 16) % 8
        value = np.floor(np.sqrt((weight * x**2 + (8 - weight) * y**2) / 4))
        if not weight:
            value = 127 + np.sign(x * y) * np.floor(np.sqrt(abs(x * y)))
    is_missing = (one == MISSING) | (other == MISSING)
    return np.where(is_missing, MISSING, np.minimum(np.maximum(value, 0), TOP)).astype(int)


def shortened(number, digits):
    step = 2 ** max(0, number.bit_length() - digits)
    return (number + step // 2) // step * step


def step_shift(spread):
    return ((spread + (spread >> 14)) >> 15).bit_length()


def impurity(counts, entropy):
    """The textbook's, times the rows, from the count of each class that is present."""
    n_rows = sum(counts)
    shares = [count / n_rows for count in counts]
    if entropy:
        return -n_rows * sum(share * math.log2(share) for share in shares)
    return n_rows * (1 - sum(share**2 for share in shares))


def squared_error(targets):
    return ((targets - targets.sum(axis=0) / len(targets)) ** 2).sum()


@dataclass
class Node:
    """Scores splits in the engines' float32 steps, and holds every score to the textbook's."""

    labels: np.ndarray | None
    targets: np.ndarray  # (n_rows, n_targets), which may be no targets
    entropy: bool
    target_weight: float

    def __getitem__(self, rows):
        labels = None if self.labels is None else self.labels[rows]
        return Node(labels, self.targets[rows], self.entropy, self.target_weight)

    def is_mixed(self):
        return (
            np.ptp(self.targets, axis=0).any()
            or len(set(self.labels if self.labels is not None else ())) > 1
        )

    def class_cost(self, *masks):
        sides = [Counter(self.labels[mask].tolist()).values() for mask in masks]
        if self.entropy:
            terms = [
                sign * int(count * math.log2(count) * 4096 + 0.5)
                for side in sides
                for sign, counts in ((1, [sum(side)]), (-1, side))
                for count in counts
            ]
            cost, rounding = np.float32(sum(terms)) / np.float32(4096), len(terms) / 8192
        else:
            sizes = [np.float32(sum(side)) for side in sides]
            unlike = [np.float32(sum(side) ** 2 - sum(own**2 for own in side)) for side in sides]
            cost, rounding = unlike[0] / sizes[0], 1e-6
            if len(sides) == 2:
                cost = (unlike[0] * sizes[1] + unlike[1] * sizes[0]) / (sizes[0] * sizes[1])
        textbook = sum(impurity(side, self.entropy) for side in sides)
        assert abs(cost - textbook) <= rounding + 1e-6 * textbook
        return cost

    @cached_property
    def whole_cost(self):
        return self.class_cost(slice(None))

    @cached_property
    def shift(self):
        return step_shift(int(np.ptp(self.targets, axis=0).max()))

    @cached_property
    def whole_error(self):
        return squared_error(self.targets)

    def target_gain(self, left):
        n_rows, n_left, n_right = map(np.float32, (len(left), left.sum(), (~left).sum()))
        separation = np.float32(0)
        for steps in self.targets.T >> self.shift:
            centred = steps - steps.sum() // len(steps)
            gap = (
                np.float32(centred[left].sum()) * n_right
                - np.float32(centred[~left].sum()) * n_left
            )
            gap *= np.float32(1) / n_rows
            separation += gap * gap
        factor = np.float32(self.target_weight) * np.float32(4**self.shift) * n_rows
        gain = separation * factor / (n_left * n_right)
        textbook = self.whole_error - sum(squared_error(self.targets[own]) for own in (left, ~left))
        assert abs(gain / self.target_weight - textbook) <= 1e-3 * self.whole_error
        return gain

    def score(self, left):
        """The cost, of which the lowest wins, and the gain."""
        if self.labels is not None:
            cost = self.class_cost(left, ~left)
            class_gain = self.whole_cost - cost
        if not self.targets.size:
            return cost, class_gain
        gain = self.target_gain(left) + (0 if self.labels is None else max(class_gain, 0))
        return -gain, gain

    def leaf(self):
        n_rows, shares, gaussians = len(self.targets), (), []
        if self.labels is not None:
            present, counts = np.unique(self.labels, return_counts=True)
            parts = np.diff((counts.cumsum() * WHOLE + n_rows // 2) // n_rows, prepend=0)
            shares = tuple(zip(present.tolist(), parts.tolist(), strict=True))
        for column in self.targets.T:
            mean, shift = (
                (int(column.sum()) + n_rows // 2) // n_rows,
                step_shift(int(np.ptp(column))),
            )
            squares = np.float32(np.sum((abs(column - mean) >> shift) ** 2))
            deviation = int(np.sqrt(squares / np.float32(n_rows)) * np.float32(2**shift))
            assert abs(deviation - column.std()) <= 2**shift + 2
            in_node = self.labels is None and self.targets.shape[1] == 1
            gaussians.append((mean, shortened(deviation, 12) if in_node else deviation))
        return "leaf", shortened(n_rows, 10), shares, tuple(gaussians)


def splits_of(values, node, threshold_draw, least):
    """Yields (cost, gain, threshold, missing_left, mask of the left rows); the first wins ties."""
    missing = values == MISSING
    present, any_missing = sorted(set(values.tolist()) - {MISSING}), bool(missing.any())
    if not present:
        return
    if threshold_draw is None:
        thresholds = [(low + high) // 2 for low, high in pairwise(present)]
        thresholds.append(TOP)
    else:
        choices = [*range(present[0], present[-1]), *[TOP] * any_missing]
        thresholds = choices and [choices[threshold_draw * len(choices) >> 32]]
    for threshold in thresholds:
        for missing_left in (False, True)[: 1 + any_missing]:
            left = np.where(missing, missing_left, values <= threshold)
            n_left = int(np.count_nonzero(left))
            if min(n_left, len(left) - n_left) >= least:
                side = missing_left if any_missing else n_left > len(left) - n_left
                yield *node.score(left), threshold, side, left


def candidates_of(key, n_features, n_candidates, shape):
    order = feature_order(key, n_features)
    reach = 2 ** (22 - (n_features - 1).bit_length())
    for number in range(n_features + n_candidates * (shape != "axis")):
        first, draw = order[number % n_features], draw_32(key, 2 * number)
        others = [own for own in range(n_features)[first - first % reach :][:reach] if own != first]
        if shape == "axis" or number >= n_candidates or draw % 4 == 0 or not others:
            yield first, first, False, 0
        elif shape == "oblique":
            yield first, others[draw * len(others) >> 32], draw % 4 >= 2, 0
        else:
            a, b, c, d = draw_32(key ^ BITS_64, number).to_bytes(4, "little")
            weight = [4, 4, 4, 4, 2, 6, 0, 0][draw // 4 % 8]
            conic = (a + b) // 2 + (c + d) // 2 * 256 + weight * 2**16 + 2**19
            yield first, others[draw * len(others) >> 32], False, conic


def grow(codes, node, key, spec, min_gain, depth=0):
    n_candidates, best = spec.n_candidates(codes.shape[1]), None
    if node.is_mixed() and len(codes) >= spec.min_rows_split and depth != spec.max_depth:
        candidates = candidates_of(key, codes.shape[1], n_candidates, spec.split)
        for number, projection in enumerate(candidates):
            if best and number >= n_candidates:
                break
            draw = None if spec.kind == "random" else draw_32(key, 2 * number + 1)
            for split in splits_of(projected(codes, *projection), node, draw, spec.min_rows_leaf):
                weak_spare = number >= n_candidates and min_gain and split[1] < min_gain
                if (best is None or split[0] < best[0]) and not weak_spare:
                    best = *split, projection
    if best is None or (min_gain and best[1] < min_gain):
        return node.leaf()
    *_, threshold, missing_left, left, projection = best
    children = [
        grow(codes[mask], node[mask], draw_64(key, side), spec, min_gain, depth + 1)
        for side, mask in enumerate((left, ~left))
    ]
    return (*projection, threshold, missing_left), *children


def sums_of(tree, rows, n_classes):
    """What each row's leaf adds: its classes' shares, then four moments for each target."""
    if tree[0] != "leaf":
        *projection, threshold, missing_left = tree[0]
        values = projected(rows, *projection)
        left = np.where(values == MISSING, missing_left, values <= threshold)
        parts = sums_of(tree[1], rows[left], n_classes), sums_of(tree[2], rows[~left], n_classes)
        sums = np.empty((len(rows), parts[0].shape[1]), np.uint64)
        sums[left], sums[~left] = parts
        return sums
    shares = dict(tree[2])
    sums = [shares.get(label, 0) for label in range(n_classes)]
    for mean, deviation in tree[3]:
        sums += [1, mean, *divmod(mean**2 + deviation**2, 2**30)]
    return np.full((len(rows), len(sums)), np.array(sums, np.uint64))
