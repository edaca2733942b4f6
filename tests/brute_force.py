"""A slow tree grower that shares no code with the kernels. It tries every split by masking rows.

A tree is nested tuples: ("leaf", ((label, share), ...)) or
((first, second, subtract, threshold, missing_left), left, right).
"""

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


def draw_rows(key, labels, eligible, n_rows, bootstrap):
    line = np.array(sorted(eligible, key=lambda row: labels[row]))
    key, stretch, rows = key ^ BITS_64, len(line) * 2**24 // n_rows, []
    for number in range(n_rows):
        row = line[(number * stretch + (draw_64(key, 2 * number) * stretch >> 64)) >> 24]
        if bootstrap:
            alike = line[labels[line] == labels[row]]
            row = alike[draw_64(key, 2 * number + 1) * len(alike) >> 64]
        rows.append(row)
    return np.array(rows)


def projected(codes, first, second, subtract):
    one, other = codes[..., first].astype(int), codes[..., second].astype(int)
    mean = np.ceil((one + (TOP - other if subtract else other)) / 2).astype(int)
    return np.where((one == MISSING) | (other == MISSING), MISSING, mean)


def cost(left_labels, right_labels):
    """Rows times Gini impurity, summed over the sides, in the engines' float32 steps."""
    sides = left_labels, right_labels
    left, right = (np.float32(len(side)) for side in sides)
    unlike = [np.float32(np.sum(side[:, None] != side)) for side in sides]
    value = (unlike[0] * right + unlike[1] * left) / (left * right)
    textbook = sum(len(side) * (1 - np.sum((np.bincount(side) / len(side)) ** 2)) for side in sides)
    assert abs(value - textbook) <= 1e-6 * (1 + textbook)
    return value


def splits_of(values, labels, threshold_draw, least):
    """Yields (cost, threshold, missing_left, mask of the left rows), earlier ones winning ties."""
    missing = values == MISSING
    present = np.unique(values[~missing]).tolist()
    if not present:
        return
    if threshold_draw is None:
        thresholds = [(low + high) // 2 for low, high in pairwise(present)]
        thresholds.append(TOP)
    else:
        choices = [*range(present[0], present[-1]), *[TOP] * bool(missing.any())]
        thresholds = choices and [choices[threshold_draw * len(choices) >> 32]]
    for threshold in thresholds:
        for missing_left in (False, True)[: 1 + bool(missing.any())]:
            left = np.where(missing, missing_left, values <= threshold)
            if min(left.sum(), (~left).sum()) >= least:
                side = missing_left if missing.any() else bool(left.sum() > (~left).sum())
                yield cost(labels[left], labels[~left]), threshold, side, left


def candidates_of(key, n_features, n_candidates, oblique):
    order = feature_order(key, n_features)
    tries = order + order[:n_candidates] * oblique
    reach = 2 ** (22 - (n_features - 1).bit_length())
    for number, first in enumerate(tries):
        draw, second = draw_32(key, 2 * number), first
        if oblique and number < n_candidates and draw % 4:
            partners = range(n_features)[first - first % reach :][:reach]
            second = partners[draw * len(partners) >> 32]
        yield first, second, second != first and draw % 4 >= 2


def grow(codes, labels, key, spec, depth=0):
    n_candidates, best = spec.n_candidates(codes.shape[1]), None
    if len(set(labels)) > 1 and len(labels) >= spec.min_rows_split and depth != spec.max_depth:
        candidates = candidates_of(key, codes.shape[1], n_candidates, spec.split == "oblique")
        for number, projection in enumerate(candidates):
            if best and number >= n_candidates:
                break
            draw = None if spec.kind == "random" else draw_32(key, 2 * number + 1)
            for split in splits_of(projected(codes, *projection), labels, draw, spec.min_rows_leaf):
                if best is None or split[0] < best[0]:
                    best = *split, projection
    if best is None:
        present, counts = np.unique(labels, return_counts=True)
        shares = np.diff((counts.cumsum() * WHOLE + len(labels) // 2) // len(labels), prepend=0)
        return "leaf", tuple(zip(present.tolist(), shares.tolist(), strict=True))
    _, threshold, missing_left, left, projection = best
    children = [
        grow(codes[mask], labels[mask], draw_64(key, side), spec, depth + 1)
        for side, mask in enumerate((left, ~left))
    ]
    return (*projection, threshold, missing_left), *children


def shares_of(tree, row, n_classes):
    while tree[0] != "leaf":
        *projection, threshold, missing_left = tree[0]
        value = projected(row, *projection)
        tree = tree[1 if (missing_left if value == MISSING else value <= threshold) else 2]
    shares = np.zeros(n_classes, np.uint64)
    for label, share in tree[1]:
        shares[label] = share
    return shares
