"""A table whose rows are smooth curves is also tried as a scan, and held-out error chooses."""

import io
import pickle

import numpy as np
import pandas as pd
import pytest
from clusters import assert_same_model
from matplotlib.figure import Figure
from scipy import sparse
from sklearn.model_selection import GroupKFold, KFold, TimeSeriesSplit
from typer.testing import CliRunner

from deepforest_gpu import (
    DeepForestClassifier,
    DeepForestRegressor,
    defaults,
    load,
    plot_explanation,
)
from deepforest_gpu.cli import app
from deepforest_gpu.estimators.params import deep_forest as params
from deepforest_gpu.models import DeepForestModel

RNG, STEPS = np.random.default_rng(0), np.arange(32)


def spectra(n_samples):
    """A peak of any height that wanders over a sloping baseline, and its width."""
    centres, widths = RNG.uniform([8, 1.5], [24, 4], (n_samples, 2)).T[:, :, None]
    levels, slopes = RNG.normal(size=(2, n_samples, 1))
    peaks = RNG.uniform(1, 4, (n_samples, 1)) * np.exp(-(((STEPS - centres) / widths) ** 2))
    return peaks + levels + slopes * STEPS / 32, widths[:, 0]


(X, WIDTHS), (NEW, NEW_WIDTHS) = spectra(60), spectra(40)
ONE_COLUMN = 3 * X[:, 2] - 2 * X[:, 29]  # which a table's ridge finds exactly


def make(deep=DeepForestRegressor, **settings):
    return deep(**{"n_trees": 3, "cv": 3, "random_state": 0, "device": "cpu"} | settings)


@pytest.fixture(autouse=True)
def few_ferns(monkeypatch):
    monkeypatch.setattr(defaults.scans, "SEQUENCE_FERNS", (96, 96))


@pytest.fixture
def fits(monkeypatch):
    """Whether each model that is fitted has a scan, and its number of samples."""
    seen, fit = [], DeepForestModel.fit

    def watched(engine, plan, data, *others):
        seen.append((plan.encoder.scanner is not None, len(data.targets.nonzero_weight)))
        return fit(engine, plan, data, *others)

    monkeypatch.setattr(DeepForestModel, "fit", watched)
    return seen


@pytest.mark.slow
def test_spectra_are_scanned_and_the_model_is_saved_and_explained():
    model, table = make().fit(X, WIDTHS), make(scanner=None).fit(X, WIDTHS)
    assert model.scanner_.layout_ == "T" and table.scanner_ is None
    assert 1 - model.score(NEW, NEW_WIDTHS) < (1 - table.score(NEW, NEW_WIDTHS)) / 3
    model.save(file := io.BytesIO())
    file.seek(0)
    for twin in (load(file), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(twin.predict(NEW), model.predict(NEW))
    explained = model.explain(NEW[:3])
    total = explained.values.sum(axis=1) + explained.base_values
    np.testing.assert_allclose(total, model.predict(NEW[:3]), atol=1e-3)
    with pytest.raises(ValueError, match="31 features"):
        model.predict(NEW[:, :31])


def test_classes_are_scanned_too():
    model = make(DeepForestClassifier).fit(X, WIDTHS > 2.75)
    assert model.scanner_ is not None and model.score(NEW, NEW_WIDTHS > 2.75) > 0.8


def test_a_table_that_wins_is_the_one_that_would_be_fitted_alone(fits):
    model = make().fit(X, ONE_COLUMN)
    assert model.scanner_ is None and fits == [(False, 60), (True, 60)]
    alone = make(scanner=None).fit(X, ONE_COLUMN)
    np.testing.assert_array_equal(model.predict(NEW), alone.predict(NEW))


def test_validation_data_chooses_if_it_is_given():
    mean = np.full(len(NEW), WIDTHS.mean())
    table = make(scanner=None).fit(X, WIDTHS).predict(NEW)
    assert make().fit(X, WIDTHS, X_val=NEW, y_val=(9 * table + mean) / 10).scanner_ is None


@pytest.mark.slow
def test_nan_at_the_end_of_a_row_is_missing_and_is_no_padding():
    model = pickle.loads(pickle.dumps(make().fit(X, WIDTHS)))
    gaps, held = NEW.copy(), NEW.copy()
    gaps[:, 24:], held[:, 24:] = np.nan, NEW[:, 23:24]
    # A fern on a sample's own shape reads its spread, which does not count missing values.
    agree = model.scanner_.transform(gaps) == model.scanner_.transform(held)
    assert agree.mean() > 0.7 and model.score(gaps, model.predict(held)) > 0.9
    explained = model.explain(gaps[:3])
    total = explained.values.sum(axis=1) + explained.base_values
    np.testing.assert_allclose(total, model.predict(gaps[:3]), atol=1e-3)


@pytest.mark.slow
def test_other_columns_are_read_beside_the_scan():
    def frame(curves):
        table = pd.DataFrame(curves).add_prefix("nm").assign(age=RNG.normal(size=len(curves)))
        table.insert(0, "batch", RNG.choice(list("abc"), len(curves)))
        return table

    model = make().fit(frame(X), WIDTHS)
    assert model.static_features_ == [0, 33] and model.score(frame(NEW), NEW_WIDTHS) > 0.7
    axes = plot_explanation(model, model.explain(frame(NEW[:1]))[0], ax=Figure().subplots())
    assert any("nm" in label.get_text() for label in axes.get_yticklabels())


@pytest.mark.parametrize(
    "table",
    [
        RNG.normal(size=(60, 32)),
        RNG.normal(size=(60, 1)) + RNG.normal(size=(60, 32)) / 9,  # one common cause
        X[:, RNG.permutation(32)],
        X[:, :19],
        np.c_[X, RNG.normal(size=(60, 40))],
        np.full((60, 32), np.nan),
        sparse.csr_array(X),
    ],
    ids=["noise", "correlated", "shuffled", "narrow", "mostly plain", "blank", "sparse"],
)
def test_a_plain_table_is_fitted_once(table, fits):
    make(max_levels=1).fit(table, WIDTHS)
    assert fits == [(False, 60)]


@pytest.mark.parametrize(
    "settings",
    [
        {"scanner": None},
        {"categorical_features": [0]},
        {"monotonic_cst": {0: 1}},
        {"forests": ["linear"]},
        {"time_limit": 0},
    ],
    ids=lambda settings: next(iter(settings)),
)
def test_some_settings_rule_out_a_scan(settings, fits):
    make(max_levels=1, **settings).fit(np.c_[np.arange(60) % 3, X], WIDTHS)
    assert fits == [(False, 60)]


@pytest.mark.parametrize("cv", [3, KFold(3).split(X), GroupKFold(3), TimeSeriesSplit(2)], ids=type)
def test_a_large_table_is_compared_on_a_subsample(cv, fits, monkeypatch):
    monkeypatch.setattr(defaults.tables, "MAX_TWICE_FITTED", 50)
    monkeypatch.setattr(defaults.tables, "SUBSAMPLE_ROWS", 40)
    groups = np.arange(60) // 4 if isinstance(cv, int | GroupKFold) else None
    model = make(cv=cv, max_levels=1).fit(X, WIDTHS, np.arange(60) % 20, groups=groups)
    n_some = fits[0][1]
    assert fits == [(False, n_some), (True, n_some), (True, 57)] and 40 <= n_some < 47
    assert model.held_out_prediction_.shape == (60,)


def test_a_scan_that_exceeds_the_memory_limit_is_left_out(monkeypatch):
    monkeypatch.setattr(defaults.scans, "SEQUENCE_FERNS", (2048, 2048))
    with pytest.warns(UserWarning, match="scan of them is left out.*memory_limit"):
        assert make(memory_limit="12MB", n_jobs=1).fit(X, WIDTHS).scanner_ is None


@pytest.mark.parametrize("most", [50, 60])
@pytest.mark.slow
def test_a_checkpoint_keeps_the_plans_and_the_members_of_both(most, tmp_path, monkeypatch):
    monkeypatch.setattr(defaults.tables, "MAX_TWICE_FITTED", most)
    monkeypatch.setattr(defaults.tables, "SUBSAMPLE_ROWS", 40)
    model = make(checkpoint=tmp_path, max_levels=1)
    expected = model.fit(X, WIDTHS).predict(NEW)
    *kept, last = sorted(tmp_path.glob("forest-*"))
    times = [path.stat().st_mtime_ns for path in kept]
    for path in (last, *tmp_path.glob("scan-quantiles*")):
        path.unlink()
    monkeypatch.setattr(params, "columns_beside_curve", lambda _: None)  # the stored plan holds
    np.testing.assert_array_equal(model.fit(X, WIDTHS).predict(NEW), expected)
    assert model.scanner_ is not None and times == [path.stat().st_mtime_ns for path in kept]


@pytest.mark.parametrize("most", [50, 60])
@pytest.mark.slow
def test_partitions_give_the_model_of_their_values(most, monkeypatch):
    import dask.array as da

    monkeypatch.setattr(defaults.tables, "MAX_TWICE_FITTED", most)
    monkeypatch.setattr(defaults.tables, "SUBSAMPLE_ROWS", 40)
    table = np.c_[X, RNG.normal(size=60)]
    lazy, plain = (make(max_levels=1).fit(one, WIDTHS) for one in (da.from_array(table, 25), table))
    assert lazy.static_features_ == [32]
    assert_same_model(lazy, plain)


def test_a_gpu_scans_missing_values_as_the_cpu_does(cupy):
    model, gaps = make(max_levels=1).fit(X, WIDTHS), NEW[:4].copy()
    gaps[:, 28:] = np.nan
    expected = model.predict(gaps)
    found = model.set_params(device="cuda").predict(cupy.asarray(gaps))
    np.testing.assert_array_equal(found.get(), expected)


@pytest.mark.parametrize("flags", [[], ["--no-scan"]])
def test_the_command_tries_a_scan_unless_told_not_to(flags, tmp_path):
    np.savez(tmp_path / "data.npz", X=X, y=WIDTHS)
    command = ["fit", str(tmp_path / "data.npz"), "--trees=5", "--seed=0", "--device=cpu", *flags]
    result = CliRunner().invoke(app, [*command, "-o", str(tmp_path / "model")])
    assert result.exit_code == 0 and ("Scanned samples" in result.output) == (not flags)
