"""No label reaches its own position's class vector, nor the maps around that position."""

from dataclasses import replace

import numpy as np
import pytest
from labelled_positions import image, recording, segmenter
from scipy.spatial.distance import cdist

from deepforest_gpu import defaults
from deepforest_gpu.core import Seed
from deepforest_gpu.models.segmenter.folds import position_folds
from deepforest_gpu.models.segmenter.training_patches import TrainingPatches
from deepforest_gpu.models.segmenter.training_positions import TrainingPositions


def folds_of(recordings, cells, labels, groups=None):
    return position_folds(recordings, cells, labels, groups, 4, 30, Seed(0))


@pytest.mark.parametrize("groups", [None, np.array([0, 0, 1, 1, 2, 2])])
def test_a_group_or_else_a_recording_is_held_out_whole(groups):
    recordings, steps = np.divmod(np.arange(600), 100)
    folds, in_gap = folds_of(recordings, np.column_stack([0 * steps, steps]), steps // 50, groups)
    units = recordings if groups is None else groups[recordings]
    assert all(len(set(folds[units == one])) == 1 for one in set(units))
    assert len(set(folds)) == min(4, len(set(units))) and not in_gap.any()


def test_recordings_that_each_have_a_class_of_their_own_are_cut_into_blocks():
    recordings, steps = np.divmod(np.arange(600), 200)
    folds, _ = folds_of(recordings, np.column_stack([0 * steps, steps]), recordings)
    assert all(len(set(folds[recordings == one])) > 1 for one in range(3))


def test_blocks_keep_a_stretch_of_one_label_whole(rng):
    stretches = np.repeat(np.arange(30), rng.integers(20, 90, size=30))
    steps = np.arange(len(stretches))
    folds, _ = folds_of(0 * steps, np.column_stack([0 * steps, steps]), stretches % 3)
    assert len(set(folds)) == 4 and all(len(set(folds[stretches == one])) == 1 for one in range(30))


@pytest.mark.parametrize("share", [1, 0.1])
def test_a_gap_parts_every_position_from_all_that_its_model_learns_from(share, rng):
    cells = np.argwhere(rng.random((36, 54)) < share)
    folds, in_gap = folds_of(0 * cells[:, 0], cells, cells[:, 0] // 6 % 2)
    is_learned = (folds[:, None] != folds) & ~in_gap
    assert len(set(folds)) == 4 and 0.1 < in_gap.mean() < 0.5
    assert cdist(cells, cells, "chebyshev")[is_learned].min() > 2


@pytest.mark.parametrize("is_boosted", [False, True])
def test_flipping_a_folds_labels_changes_nothing_that_its_rows_read_next(
    is_boosted, monkeypatch, rng
):
    """The labels are sparse, so most of what a row reads is at positions that have none."""
    X, y = image()
    y = np.where(rng.random(y.shape) < 0.2, y, -1)
    draw, write, found = TrainingPositions.draw, TrainingPatches.write_context, []

    def draw_flipped(*given):
        positions = draw(*given)
        labels = positions.targets.labels ^ ((positions.folds == 0) & bool(found))
        return replace(positions, targets=replace(positions.targets, labels=labels))

    def note_context(patches, scan, table):
        write(patches, scan, table)
        found.append([table[(patches.positions.folds == 0) == own].copy() for own in (True, False)])

    monkeypatch.setattr(defaults.positions, "MIN_BOOSTED_ROWS", 1 if is_boosted else 10**6)
    monkeypatch.setattr(TrainingPositions, "draw", draw_flipped)
    monkeypatch.setattr(TrainingPatches, "write_context", note_context)
    monkeypatch.setattr(TrainingPatches, "smooth", lambda _: None)  # one choice for all the folds
    for _ in range(2):
        segmenter(max_levels=2).fit(X, y)
    (own, others), (own_after, others_after) = found
    assert own.any() and (own == own_after).all() and (others != others_after).any()


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["recording", "image", "strokes"])
def test_random_labels_in_random_stretches_score_at_chance(kind, rng):
    """X drifts, so that a model which had seen a stretch would know it again."""
    if kind == "recording":
        y = np.repeat(rng.integers(2, size=150), rng.integers(40, 160, size=150))
        X = rng.normal(size=(len(y), 3)).cumsum(axis=0)
    else:
        y = rng.integers(2, size=(12, 12)).repeat(11, 0).repeat(11, 1)
        X = rng.normal(size=(*y.shape, 3)).cumsum(axis=0).cumsum(axis=1)
        y[np.arange(132) % (11 if kind == "strokes" else 3) != 1] = -1
    model = segmenter(n_scales=4).fit(X, y)
    assert model.score(X, y) > 0.9 and abs(model.held_out_score_ - 0.5) < 0.1


def test_a_class_in_one_fold_alone_keeps_its_probability_from_the_first_level():
    (X, y), (other, labels) = recording(), recording(seed=1)
    X[1000:1100, 1], y[1000:1100] = 9, 3
    model = segmenter().fit([X, other], [y, labels], groups=[0, 1])
    first, *_, last = model.staged_predict_proba(X)
    np.testing.assert_allclose(last[:, 3], first[:, 3], atol=0.15)
    assert (model.predict(X)[1010:1090] == 3).all()
