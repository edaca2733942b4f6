"""A scan of long sequences reads their spectrograms where those tell the targets."""

from functools import cache

import numpy as np
import pytest
from emulator.cpu_twins import twins

from deepforest_gpu import DeepForestClassifier, DeepForestRegressor, MultiGrainedScanner, load
from deepforest_gpu.estimators import deep_forest
from deepforest_gpu.io.compat.checkpoints import _with_older_scan
from deepforest_gpu.models import spectrogram_choice

RNG = np.random.default_rng(0)
STEPS = np.arange(1000)
LABELS = np.arange(60) % 3
PITCHES = np.array([0.3, 0.5, 1.1])[LABELS] * RNG.uniform(0.95, 1.05, 60)
TONES = np.sin(PITCHES[:, None] * STEPS + RNG.uniform(0, 6, (60, 1))) + RNG.normal(
    0, 0.2, (60, 1000)
)
GAINS = RNG.uniform(500, 9000, (60, 1))
CLIPS = (TONES * GAINS).astype(np.int16)
UNEQUAL = [clip[: 1000 - 7 * index] for index, clip in enumerate(CLIPS)]
SMALL = {"n_trees": 6, "cv": 3, "max_levels": 1, "random_state": 0, "device": "cpu"}


def small(kind=DeepForestClassifier, **settings):
    return kind(**SMALL | {"scanner": MultiGrainedScanner(n_ferns=24)} | settings)


@cache
def on_unequal_clips():
    return small().fit(UNEQUAL[::2], LABELS[::2])


def check_explanations(model, X):
    found = model.explain(X)
    totals = found.values.reshape(len(X), -1, 3).sum(axis=1) + found.base_values
    np.testing.assert_allclose(totals, model.predict_proba(X), atol=1e-9)
    return np.abs(found.values).sum(axis=-1)


def test_neither_the_level_nor_padding_matters():
    model = on_unequal_clips()
    assert (model.scanner_.reads_, model.invariances_) == (["spectrogram"], ["loudness"])
    assert model.score(UNEQUAL[1::2], LABELS[1::2]) == 1
    padded = np.array([np.pad(clip / 32768, (0, 5000 - len(clip))) for clip in UNEQUAL])
    np.testing.assert_array_equal(model.predict_proba(padded), model.predict_proba(UNEQUAL))


def test_silence_gets_a_warning_and_the_classes_shares():
    with pytest.warns(UserWarning, match="constant at 0"):
        np.testing.assert_allclose(on_unequal_clips().predict_proba([np.zeros(900)]), 1 / 3)


@pytest.mark.slow
def test_explanations_lie_where_the_sound_is():
    clip = np.r_[np.zeros(600), CLIPS[0], np.zeros(400)]
    sizes = check_explanations(on_unequal_clips(), [clip, CLIPS[1]])
    assert sizes[0, 600:1600].all()
    assert not sizes[0, :500].any()
    assert not sizes[0, 1700:].any()
    assert not sizes[1, 1000:].any()


def test_only_the_channel_with_the_sound_is_important():
    X = np.stack([RNG.normal(size=CLIPS.shape), CLIPS], axis=2)
    model = small().fit(X[:30], LABELS[:30])
    assert model.score(X[30:], LABELS[30:]) == 1
    assert model.feature_importances_[:, 1].sum() > 0.8


def test_the_rows_of_a_table_are_taken_for_sounds_and_regressed():
    model = DeepForestRegressor(**SMALL).fit(CLIPS[:40], PITCHES[:40])
    assert model.scanner_.reads_ == ["spectrogram"]
    assert model.score(CLIPS[40:] / 32768, PITCHES[40:]) > 0.95


@pytest.mark.slow
def test_a_table_of_related_columns_stays_a_table():
    X = RNG.normal(size=(40, 1001))
    X = X[:, 1:] + X[:, :-1]
    assert DeepForestClassifier(**SMALL).fit(X, X[:, 5] > 0).scanner_ is None


def test_the_waveform_stays_if_its_level_is_the_target():
    model = small(DeepForestRegressor).fit(CLIPS[:40], GAINS[:40, 0])
    assert model.scanner_.reads_ == ["values"]
    assert model.score(CLIPS[40:], GAINS[40:, 0]) > 0.9


def test_the_pilot_holds_out_whole_groups(monkeypatch):
    seen, held_out = [], spectrogram_choice._Pilot.held_out

    def noting(pilot, *arguments):
        seen.append(pilot._folds)
        return held_out(pilot, *arguments)

    monkeypatch.setattr(spectrogram_choice._Pilot, "held_out", noting)
    small().fit(CLIPS[:30], LABELS[:30], groups=np.arange(30) // 5)
    assert len(seen) == 3
    assert not np.ptp(np.reshape(seen, (-1, 5)), axis=1).any()


@pytest.mark.slow
def test_both_are_read_if_each_tells_a_part(tmp_path, monkeypatch):
    """Only the spectrogram tells the order of two quiet tones, and only the waveform the level."""
    rises, gains = LABELS[:, None] == 0, 1 + 2 * (LABELS[:, None] == 2)
    quiet = np.sin(np.where((STEPS < 500) == rises, 0.5, 0.9) * STEPS) / 50
    X = (quiet + np.sin(RNG.uniform(2.5, 3, (60, 1)) * STEPS)) * gains
    model = small().fit(X, LABELS)
    assert model.scanner_.reads_ == ["values", "spectrogram"]
    check_explanations(model, [X[0], X[1, :990]])
    model.save(tmp_path / "model")
    np.testing.assert_array_equal(load(tmp_path / "model").predict_proba(X), model.predict_proba(X))


def test_weights_of_zero_limits_and_checkpoints_give_the_same_model(tmp_path):
    wanted, weights = on_unequal_clips().predict_proba(UNEQUAL), 1 - np.arange(60) % 2
    for _ in range(2):
        model = small(checkpoint=tmp_path, memory_limit="12MB").fit(UNEQUAL, LABELS, weights)
        np.testing.assert_array_equal(model.predict_proba(UNEQUAL), wanted)
    model.save(tmp_path / "model")
    np.testing.assert_array_equal(load(tmp_path / "model").predict_proba(UNEQUAL), wanted)


def test_without_time_for_a_pilot_only_sound_gets_a_spectrogram():
    walks = RNG.normal(size=(30, 1000)).cumsum(axis=1)
    for X, reads in (CLIPS[:30], ["spectrogram"]), (walks, ["values"]):
        assert small(time_limit=0).fit(X, LABELS[:30]).scanner_.reads_ == reads


def test_a_short_sound_in_a_long_row_is_found(rng):
    X = rng.normal(0, 20, (30, 1200))
    X[:, 500:600] += CLIPS[:30, :100]
    assert DeepForestClassifier(**SMALL).fit(X, LABELS[:30]).scanner_.reads_ == ["spectrogram"]


def test_cuda_makes_the_same_choice_with_kernels_of_our_own(meter, machine):
    machine.twins = twins()  # scripts/small_fit.py holds the kernels themselves to the CPU's
    on_cpu, model = (small(device=one).fit(UNEQUAL[42:], LABELS[42:]) for one in ("cpu", "cuda"))
    assert len(meter.modules) <= 10
    meter.reset()
    found = model.predict_proba(UNEQUAL[:2])
    assert meter.launch_counts()["join_transforms"]
    assert sum(meter.downloads) < 1000
    np.testing.assert_array_equal(found, on_cpu.predict_proba(UNEQUAL[:2]))


def test_members_from_an_older_releases_checkpoint_keep_the_waveform(monkeypatch):
    planner = deep_forest.plan_deep_forest

    def as_in_an_older_folder(model, data, **others):
        return _with_older_scan(planner(model, data, **others), data, model)

    monkeypatch.setattr(deep_forest, "plan_deep_forest", as_in_an_older_folder)
    assert small().fit(CLIPS[:30], LABELS[:30]).scanner_.reads_ == ["values"]


def test_a_level_that_merely_goes_with_the_class_is_ignored():
    X = TONES[:30] * np.array([1, 2, 4])[LABELS[:30], None]
    assert small().fit(X, LABELS[:30]).invariances_ == ["loudness"]
