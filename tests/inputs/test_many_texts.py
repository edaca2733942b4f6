"""Columns of a Dask DataFrame that have too many different texts to bring to one place."""

import pickle
from collections import Counter

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from clusters import assert_same_model
from sklearn.base import clone

from deepforest_gpu import BoostingClassifier, DeepForestClassifier, ForestClassifier, defaults
from deepforest_gpu.encoders.table.categories import ColumnCategories
from deepforest_gpu.inputs import dask as dask_input
from deepforest_gpu.inputs.text_counts import TextCounts

RNG, N_ROWS, N_COUNTED = np.random.default_rng(0), 1200, 64
SIZE = RNG.normal(size=N_ROWS // 2).repeat(2)  # so that only an ID tells two rows apart
Y = SIZE + RNG.normal(size=N_ROWS // 2).repeat(2) > 0
LINKS = [f"https://shop.test/{row}" for row in RNG.permutation(N_ROWS)]
FOREST = ForestClassifier(n_estimators=3, random_state=0, device="cpu")
BOOSTING = BoostingClassifier(n_estimators=5, random_state=0, device="cpu")
DEEP = DeepForestClassifier(
    n_trees=2, cv=2, max_levels=1, forests=["random", "linear"], random_state=0, device="cpu"
)


@pytest.fixture(autouse=True)
def low_limits(monkeypatch):
    monkeypatch.setattr(defaults.clusters, "MAX_COUNTED_TEXTS", N_COUNTED)
    monkeypatch.setattr(defaults.clusters, "MAX_CATEGORIES", 100)


def lazy(table, n_partitions=6):
    return dd.from_pandas(table, npartitions=n_partitions)


@pytest.mark.parametrize("model", [FOREST, BOOSTING, DEEP])
def test_an_id_stays_in_its_partitions_and_the_model_is_that_of_pandas(model, monkeypatch):
    def noting_compute(calls):
        for result in compute(calls):
            received.append(pickle.dumps(result))
            yield result

    table = pd.DataFrame({"link": [None, *LINKS[1:]], "size": SIZE})
    with pytest.warns(UserWarning, match="'link' differs in every row"):
        plain = clone(model).fit(table, Y)
    compute, received = dask_input._in_groups, []
    monkeypatch.setattr(dask_input, "_in_groups", noting_compute)
    monkeypatch.setattr(ColumnCategories, "fit", None)  # which would list a code for each row
    with pytest.warns(UserWarning, match="'link' differs in every row"):
        fitted = clone(model).fit(lazy(table), Y)
    assert 0 < b"".join(received).count(b"shop.test") <= N_COUNTED
    saved, expected = pickle.dumps(fitted), plain.predict_proba(table)
    assert b"shop.test" not in saved
    np.testing.assert_array_equal(pickle.loads(saved).predict_proba(table), expected)
    np.testing.assert_array_equal(fitted.predict_proba(lazy(table)), expected)


def test_a_table_of_ids_alone_teaches_nothing():
    table = pd.DataFrame({"link": LINKS})
    with pytest.warns(UserWarning, match="'link' differs in every row"):
        fitted = clone(BOOSTING).fit(lazy(table), Y)
    assert np.ptp(fitted.predict_proba(table)[:, 1]) == 0
    assert [len(one.values) for one in fitted._model.encoder.features.categorical] == [1]


@pytest.mark.parametrize("model", [FOREST, BOOSTING])
def test_the_commonest_texts_are_categories_and_all_others_are_one(model, caplog):
    users = RNG.permutation([f"u{user}" for user in RNG.zipf(1.3, N_ROWS // 2)] * 2)
    users = np.where(RNG.random(N_ROWS) < 0.3, LINKS, users)
    table, counts = pd.DataFrame({"user": users}), Counter(users.tolist())
    commonest = sorted(counts, key=lambda text: (-counts[text], text))[:100]
    commonest = [text for text in commonest if counts[text] > 1]
    y = table["user"].isin(commonest)
    fitted = clone(model).fit(lazy(table), y)
    assert fitted._schema.table.categories == [commonest]
    assert f"those of the other {(~y).sum()} rows count as one" in caplog.text
    assert_same_model(fitted, clone(model).fit(lazy(table, 1), y))
    new = pd.DataFrame({"user": ["u1", "never seen"]})
    assert pickle.loads(pickle.dumps(fitted)).predict(new).tolist() == [True, False]
    assert fitted.explain(new).display_data[:, 0].tolist() == ["u1", "(unseen)"]


def test_a_sample_of_the_texts_settles_their_type():
    table = pd.DataFrame(
        {
            "time": pd.date_range("2020-01-01", periods=N_ROWS, freq="7h").astype(str),
            "price": [f"${cents / 100:,.2f}" for cents in RNG.integers(10**7, size=N_ROWS)],
            "count": [*map(str, range(1, N_ROWS)), "#DIV/0!"],
        }
    )
    fitted = clone(FOREST).fit(lazy(table), Y)
    assert fitted.feature_types_ == ["date", "number", "number"]
    assert_same_model(fitted, clone(FOREST).fit(table, Y))


@pytest.mark.parametrize(("n_blank", "kind"), [(0, "prose"), (1000, "text")])
def test_a_sample_of_the_texts_tells_prose(n_blank, kind):
    notes = [f"what a fine {row}" for row in range(n_blank, N_ROWS)] + ["no comment"] * n_blank
    table = pd.DataFrame({"note": notes})
    for X in table, lazy(table):
        assert clone(FOREST).fit(X, Y).feature_types_ == [kind]


def test_the_sample_is_the_same_for_any_partitions():
    texts = [*LINKS, *LINKS[:300]]
    whole = TextCounts.of(Counter(texts)).bounded()
    parts = [TextCounts.of(Counter(one)).bounded() for one in (texts[:9], texts[9:], [])]
    assert TextCounts.merged(parts).bounded() == whole
    assert N_COUNTED / 4 < len(whole.counts) <= N_COUNTED


@pytest.mark.parametrize(
    ("codes", "kind"),
    [
        (2**60 + np.arange(N_ROWS) // 200 % 3, "text"),  # floats merge them only across partitions
        (np.where(np.arange(N_ROWS) < 200, 7, 2**60 + np.arange(N_ROWS) % 3), "text"),
        (np.where(np.arange(N_ROWS) < 200, 1, np.arange(N_ROWS)) % 1000 * 2**53, "number"),
    ],
)
def test_long_integers_are_judged_in_all_partitions_together(codes, kind):
    table = pd.DataFrame({"code": codes, "size": SIZE})
    fitted = clone(FOREST).fit(lazy(table), Y)
    assert fitted.feature_types_ == [kind, "number"]
    assert_same_model(fitted, clone(FOREST).fit(table, Y))
