"""A model in service: records, file objects, searches of its members, and members of one's own."""

import io
import json
import pickle
import re

import dask.dataframe
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

from deepforest_gpu import (
    DeepForestClassifier,
    DeepForestRegressor,
    ForestClassifier,
    MultiGrainedScanner,
    load,
)

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "size": np.where(RNG.random(400) < 0.1, np.nan, RNG.normal(size=400)),
        "rooms": RNG.integers(9, size=400),
        "town": RNG.choice(np.array(["Åre", "Bath", "Cork", None]), 400),
        "open": RNG.random(400) < 0.5,
        "day": pd.to_datetime(RNG.integers(10**5, size=400), unit="h"),
    }
)
Y = ((TABLE["town"] == "Bath") ^ (TABLE["day"].dt.year > 1975) ^ (TABLE["size"] > 1)).to_numpy()
HERE = {"device": "cpu", "random_state": 0}
MODEL = DeepForestClassifier(n_trees=6, cv=3, **HERE).fit(TABLE, Y)
WANTED = MODEL.predict_proba(TABLE)
RECORDS = json.loads(TABLE.to_json(orient="records", date_format="iso", double_precision=15))


@pytest.mark.parametrize("records", [RECORDS, TABLE.to_dict("records")], ids=["json", "pandas"])
def test_records_give_the_tables_predictions(records):
    np.testing.assert_array_equal(MODEL.predict_proba(records), WANTED)
    for record, wanted in zip(records[:25], WANTED, strict=False):
        shuffled = dict(reversed(record.items())) | {"request": 7}
        np.testing.assert_array_equal(MODEL.predict_proba(shuffled), [wanted])
    columns = {name: [record[name] for record in records] for name in TABLE}
    np.testing.assert_array_equal(MODEL.predict_proba(columns), WANTED)


def test_iso_text_is_read_as_a_date():
    zoned = TABLE["day"].dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")
    for texts in (TABLE["day"].astype(str), zoned.map(pd.Timestamp.isoformat)):
        np.testing.assert_array_equal(MODEL.predict_proba(TABLE.assign(day=texts)), WANTED)
    blank, missing = (MODEL.predict_proba(RECORDS[0] | {"day": day}) for day in ("", None))
    np.testing.assert_array_equal(blank, missing)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ({"size": 1}, "X lacks the keys.*'rooms'"),
        ([RECORDS[0], {}], r"X\[1\] lacks"),
        ([RECORDS[0], 3], r"X\[1\] is a int"),
        (RECORDS[0] | {"day": "3/4/24"}, "'3/4/24' is no ISO date"),
        (RECORDS[0] | {"size": "big"}, "'size' was number and is now text"),
        (RECORDS[0] | {"size": [1, 2]}, "'size' holds values of type"),
        ([RECORDS[0] | {"size": size} for size in (1, "big")], "'size' are not of one type"),
        ({name: [1] * len(name) for name in TABLE}, "columns of 3 and of 5"),
    ],
)
def test_a_bad_record_is_named(X, message):
    with pytest.raises(ValueError, match=message):
        MODEL.predict(X)


def test_records_need_column_names():
    with pytest.raises(ValueError, match="fitted without column names"):
        ForestClassifier(n_estimators=1).fit([[0], [1]], [0, 1]).predict({"a": 1})


def test_a_model_is_saved_to_and_loaded_from_file_objects(tmp_path):
    MODEL.save(buffer := io.BytesIO())
    with pytest.raises(ValueError, match="seek"):
        load(buffer)
    (path := tmp_path / "model").write_bytes(data := buffer.getvalue())
    with path.open("rb") as file:
        for source in (io.BytesIO(data), file, path):
            np.testing.assert_array_equal(load(source).predict_proba(TABLE), WANTED)
    for damaged in (data[:-1], data[:5], data[:-1] + bytes([data[-1] ^ 1])):
        with pytest.raises(ValueError, match="The file cannot be loaded"):
            load(io.BytesIO(damaged))
    for call in (load, MODEL.save):
        with pytest.raises(ValueError, match="binary mode"):
            call(io.StringIO())


@pytest.mark.parametrize(
    "member", ["random", "boosted", ForestClassifier(n_estimators=6), DecisionTreeClassifier()]
)
def test_a_search_reaches_a_members_settings(member):
    model = DeepForestClassifier(forests=(member,), n_trees=6, cv=2, max_levels=1, **HERE)
    search = GridSearchCV(model, {"forests__0__min_samples_leaf": [500, 2]}, cv=2).fit(TABLE, Y)
    assert search.best_estimator_.get_params()["forests__0__min_samples_leaf"] == 2
    assert np.ptp(search.cv_results_["mean_test_score"]) > 0.1 and model.forests == (member,)


def test_settings_reach_one_member_alone_and_a_scanner():
    forest = ForestClassifier()
    model = DeepForestClassifier(forests=[forest, forest])
    model.set_params(forests__1__max_depth=3, forests__0="extra", scanner__n_ferns=7)
    assert (model.forests[0], model.forests[1].max_depth, forest.max_depth) == ("extra", 3, None)
    model.set_params(scanner__forests=[forest], scanner__forests__0__max_depth=2)
    assert (model.scanner.n_ferns, model.scanner.forests[0].max_depth) == (7, 2)
    for bad, key, message in [
        (model, "forests__2__max_depth", "from 0 to 1"),
        (model, "forests__0__depth", "Invalid parameter 'depth'"),
        (DeepForestClassifier(), "forests__0__max_depth", "List the members first"),
        (MultiGrainedScanner(), "forests__0__max_depth", "List an estimator"),
    ]:
        with pytest.raises(ValueError, match=message):
            bad.set_params(**{key: 1})


def by_name(*steps):
    return make_pipeline(make_column_transformer(*steps), LogisticRegression())


class Recorder(DecisionTreeClassifier):
    """Reads one column by name, and notes what it is given."""

    def fit(self, X, y):
        self.given_ = X
        return super().fit(X[["rooms"]], y)

    def predict_proba(self, X):
        assert list(X.columns) == list(self.given_.columns) and type(X) is type(self.given_)
        return super().predict_proba(X[["rooms"]])


@pytest.mark.parametrize("frame", [TABLE, pl.from_pandas(TABLE)], ids=["pandas", "polars"])
def test_a_learner_gets_the_dataframe_and_then_the_vectors(frame):
    model = clone(MODEL).set_params(forests=["boosted", Recorder()], final_estimator=Recorder())
    model.set_params(max_levels=1).fit(frame, Y, np.arange(400) % 3 > 0, X_val=frame, y_val=Y)
    first, final = model._model.cascade.levels[0].members[1].fitted, model._model.cascade.final
    assert list(first.estimators[0].given_.dtypes) == list(frame.dtypes)
    assert list(final.estimators[0].given_.columns) == [*TABLE, *(f"vector_{n}" for n in range(4))]
    assert model.feature_importances_.shape == (5,)


def test_a_pipeline_reads_free_text_from_any_input():
    y = RNG.integers(2, size=400)
    table = TABLE.assign(
        note=[f"{['poor', 'fine'][label]} stay no{row}" for row, label in enumerate(y)]
    )
    member = by_name((CountVectorizer(), "note"))
    model = (
        clone(MODEL)
        .set_params(forests=[member], max_levels=2, patience=2)
        .fit(table[:300], y[:300])
    )
    model = pickle.loads(pickle.dumps(model)).set_params(memory_limit="20KB")
    for new in (table[300:], table[300:].to_dict("records"), pl.from_pandas(table[300:])):
        np.testing.assert_array_equal(model.predict(new), y[300:])


def test_a_learner_of_dataframes_gets_one_from_arrays_and_partitions_too():
    member = by_name((OneHotEncoder(), ["rooms", "open"]))
    for table in (TABLE, TABLE[["rooms", "open"]]):
        model = clone(MODEL).set_params(forests=[member]).fit(table, Y)
        wanted = model.predict_proba(table)
        lazy = dask.dataframe.from_pandas(table, npartitions=2)
        np.testing.assert_array_equal(model.predict_proba(lazy).compute(), wanted)
    with pytest.warns(UserWarning, match="feature names"):
        np.testing.assert_array_equal(model.predict_proba(table.to_numpy(float)), wanted)


def parts_of(table):
    parts = table["at"].dt.hour, table["wait"].dt.total_seconds(), table["town"].cat.codes
    return np.column_stack([*parts, table["rooms"].cat.codes])


def test_records_reach_a_learner_with_the_training_types():
    zoned = TABLE["day"].dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")
    table = TABLE[["town", "rooms"]].astype("category").assign(at=zoned, wait=zoned - zoned[0])
    member = make_pipeline(FunctionTransformer(parts_of), DecisionTreeClassifier())
    model = clone(MODEL).set_params(forests=[member], max_levels=1).fit(table, Y)
    alone = [model.predict_proba(record)[0] for record in table[:12].to_dict("records")]
    np.testing.assert_array_equal(alone, model.predict_proba(table[:12]))


def test_a_learners_error_on_the_dataframe_is_the_one_raised():
    learner = by_name((OneHotEncoder(), ["twon"]))
    with pytest.raises(ValueError, match="column") as own:
        clone(learner).fit(TABLE, Y)
    with pytest.raises(ValueError, match=f"^{re.escape(str(own.value))}"):
        clone(MODEL).set_params(forests=[learner]).fit(TABLE, Y)


@pytest.mark.parametrize("deep", [DeepForestClassifier, DeepForestRegressor])
def test_a_kind_is_the_same_forest_once_a_setting_reaches_it(deep):
    model = deep(forests=["random"], n_trees=6, max_levels=1, **HERE)
    same = clone(model).set_params(forests__0__max_depth=None)
    assert model.fit(TABLE, Y).held_out_score_ == same.fit(TABLE, Y).held_out_score_


def test_a_learner_that_cannot_read_text_gets_numbers():
    model = clone(MODEL).set_params(forests=[DecisionTreeClassifier()]).fit(TABLE, Y)
    assert model.score(TABLE, Y) > 0.9
