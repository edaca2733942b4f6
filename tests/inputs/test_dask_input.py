import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from clusters import assert_same_model
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression

from deepforest_gpu import (
    DeepForestClassifier,
    DeepForestRegressor,
    DeepForestSegmenter,
    ForestClassifier,
    JointForest,
    MultiGrainedScanner,
)

RNG = np.random.default_rng(0)
X = RNG.normal(size=(20_000, 5))
X[:, 1] = np.arange(len(X)) // 100  # few values in all
X[:, 2] = np.arange(len(X)) // 50  # few in each partition, but too many in all
X[:9000, 3], X[5, 0] = np.nan, np.inf
Y = (X[:, 0] > 0).astype(int)
SMALL = {"n_trees": 2, "cv": 2, "max_levels": 2, "random_state": 0, "device": "cpu"}
FOREST = ForestClassifier(n_estimators=2, random_state=0, device="cpu")
TABLE = pd.DataFrame(
    {
        "size": X[:300, 0].astype(np.float32),
        "colour": [None] * 100 + list(RNG.choice(["red", "green", "blue"], 200)),
        "grade": pd.Categorical(RNG.choice(["low", "high"], 300), ["low", "high"], ordered=True),
        "day": pd.date_range("2020-01-01", periods=300),
        "label": np.where(Y[:300], "yes", "no"),
    }
)


def both(model, lazy, plain):
    return clone(model).fit(*lazy), clone(model).fit(*plain)


@pytest.mark.parametrize("chunks", [(7000, 2), ((1, 0, 19_999), (5,))])
def test_an_array_gives_the_model_of_its_values(chunks):
    weights = np.arange(len(X)) % 4
    lazy = da.from_array(X, chunks), da.from_array(Y, 3000), da.from_array(weights)
    assert_same_model(*both(FOREST, lazy, (X, Y, weights)))


def test_padded_recordings_are_counted_where_they_lie():
    signals = RNG.normal(size=(40, 30, 2))
    signals[np.arange(30) >= RNG.integers(10, 31, (40, 1))] = np.nan
    model = DeepForestClassifier(**SMALL, scanner=MultiGrainedScanner(n_ferns=6))
    lazy, plain = both(model, (da.from_array(signals, (15, 30, 2)), Y[:40]), (signals, Y[:40]))
    assert_same_model(lazy, plain)
    shorter = da.from_array(signals[:, :20], (15, 20, 2))
    np.testing.assert_array_equal(lazy.predict_proba(shorter), plain.predict_proba(signals[:, :20]))


def test_a_regressor_reserves_its_samples_from_partitions_of_unknown_size():
    parts = da.from_array(X[:8000], (3000, 5))
    kept = X[:8000, 4] > 0
    lazy, plain = both(
        DeepForestRegressor(**SMALL),
        (parts[parts[:, 4] > 0], X[:8000, 4][kept]),
        (X[:8000][kept], X[:8000, 4][kept]),
    )
    assert_same_model(lazy, plain)
    np.testing.assert_array_equal(lazy.predict(X[:9], True), plain.predict(X[:9], True))


def test_images_are_scanned_from_partitions():
    images = RNG.integers(256, size=(400, 2, 7, 7), dtype=np.uint8)
    model = DeepForestClassifier(**SMALL, scanner=MultiGrainedScanner(windows=[5], n_trees=3))
    lazy, plain = both(model, (da.from_array(images, 150), Y[:400]), (images, Y[:400]))
    assert_same_model(lazy, plain)
    vectors = lazy.scanner_.transform(da.from_array(images, 150))
    np.testing.assert_array_equal(vectors.compute(), plain.scanner_.transform(images))


def test_a_data_frame_gives_the_model_of_its_table():
    frame, names = dd.from_pandas(TABLE, npartitions=3), list(TABLE.columns[:-1])
    lazy, plain = both(FOREST, (frame[names], frame["label"]), (TABLE[names], TABLE["label"]))
    assert_same_model(lazy, plain)
    assert lazy._schema.table == plain._schema.table and list(lazy.feature_names_in_) == names
    later = frame[frame["day"] > "2020-06-01"]  # leaves a partition empty
    expected = plain.predict(TABLE[TABLE["day"] > "2020-06-01"][names])
    np.testing.assert_array_equal(lazy.predict(later[names]).compute(), expected)
    assert lazy.score(frame[names], frame["label"]) == plain.score(TABLE[names], TABLE["label"])
    with pytest.raises(ValueError, match="colour"):
        lazy.predict(frame[["size", "grade", "day"]])


@pytest.mark.filterwarnings("ignore:The model has seen nothing like")
def test_predictions_are_lazy_and_outlast_another_fit():
    model = JointForest(n_estimators=2, random_state=0).fit(X[:500], Y[:500], X[:500, 4])
    expected = *model.predict(X, return_std=True), model.predict_quantiles(X, [0.1, 0.9])
    read = []
    parts = da.from_array(X, (7000, 5)).map_blocks(lambda own: read.append(1) or own, meta=X[:0])
    lazy = *model.predict(parts, return_std=True), model.predict_quantiles(parts, [0.1, 0.9])
    assert not read and lazy[3].chunks == ((7000, 7000, 6000), (2,))
    model.fit(X[:500], 1 - Y[:500], X[:500, 1])
    for own, wanted in zip(dask.compute(*lazy), expected, strict=True):
        np.testing.assert_array_equal(own, wanted, strict=True)


@pytest.mark.parametrize(
    ("model", "samples", "message"),
    [
        (FOREST, da.zeros(300), "one axis"),
        (FOREST, da.zeros((300, 2, 2)), "dim 3"),
        (FOREST, da.zeros((300, 2), dtype=complex), "real numbers"),
        (FOREST, da.zeros((299, 2)), "inconsistent"),
        (FOREST, da.zeros((0, 2)), "0 sample"),
        (DeepForestClassifier(forests=[LogisticRegression()]), da.zeros((300, 2)), "X.compute"),
    ],
)
def test_unsuitable_input_is_named(model, samples, message):
    with pytest.raises(ValueError, match=message):
        clone(model).fit(samples, Y[:300])


def test_a_column_whose_type_differs_between_partitions_is_named():
    mixed = pd.DataFrame({"code": [1] * 150 + ["x"] * 150})
    with dask.config.set({"dataframe.convert-string": False}):
        frame = dd.from_pandas(mixed, npartitions=2)
    with pytest.raises(ValueError, match="'code' is number in some partitions and text"):
        clone(FOREST).fit(frame, Y[:300])


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """A wide table in Parquet files, of which Dask joins more the fewer columns it reads."""
    table = TABLE.assign(shop=RNG.integers(9, size=300), **dict.fromkeys("abcdef", 1.0))
    dd.from_pandas(table, npartitions=4).to_parquet(folder := tmp_path_factory.mktemp("table"))
    return dd.read_parquet(folder)


@pytest.mark.parametrize(
    "reorder",
    [
        lambda table: table.sort_values("shop"),
        lambda table: table.merge(dd.from_pandas(pd.DataFrame({"shop": range(9)}), npartitions=2)),
    ],
)
def test_rows_that_dask_reorders_keep_their_own_labels(stored, reorder):
    table = reorder(stored)
    samples, labels = table[["size", *"abcdef"]], table["label"]
    fitted = ForestClassifier(n_estimators=1, bootstrap=False, max_features=None, device="cpu")
    fitted.fit(samples, labels)
    assert fitted.score(samples, labels) > 0.99
    assert fitted.score(TABLE[["size"]].assign(**dict.fromkeys("abcdef", 1)), TABLE["label"]) > 0.99


def test_labels_that_were_computed_apart_are_refused_unless_the_order_is_settled(stored):
    model = ForestClassifier(n_estimators=1, bootstrap=False, max_features=None, device="cpu")
    shops = dd.from_pandas(pd.DataFrame({"shop": range(9)}), npartitions=2)
    for table in stored.sort_values("shop"), stored.merge(shops):
        for labels in table["label"].compute(), table["label"].values:
            with pytest.raises(ValueError, match="no fixed order of rows"):
                model.fit(table[["size"]], labels)
    for table in stored.sort_values("shop").persist(), stored.repartition(npartitions=2):
        model.fit(table[["size"]], table["label"].compute())
        assert model.score(TABLE[["size"]], TABLE["label"]) > 0.99


def test_a_segmenter_reads_parquet_files_and_names_a_column_of_text(stored):
    model = DeepForestSegmenter(n_trees=2, max_levels=1, random_state=0, device="cpu")
    assert_same_model(
        *both(model, (stored[["size"]], stored["label"]), (TABLE[["size"]], TABLE["label"]))
    )
    with pytest.raises(ValueError, match=r"\['colour'\] of X do not hold numbers"):
        model.fit(stored[["size", "colour"]], stored["label"])


def test_numbered_columns_are_matched_to_those_of_an_array():
    model, table = clone(FOREST).fit(X[:300, [0, 4]], Y[:300]), pd.DataFrame(X[:300, [0, 4]])
    turned = dd.from_pandas(table[[1, 0]], npartitions=2)
    np.testing.assert_array_equal(model.predict(turned), model.predict(table))


def test_an_error_says_in_which_partition_its_row_is():
    table = pd.DataFrame({"price": [f"{row}.5" for row in range(299)] + ["dear"]})
    with pytest.raises(ValueError, match=r"begins at row 200: .* in row 99 "):
        clone(FOREST).fit(dd.from_pandas(table, npartitions=3), Y[:300])
    model = clone(FOREST).fit(table[:299], Y[:299])
    with pytest.raises(ValueError, match=r"In partition 2: .* in row 99 "):
        model.predict(dd.from_pandas(table, npartitions=3)).compute()


def test_a_partition_that_changes_its_length_is_refused():
    lengths = iter(range(300, 0, -1))
    frame = dd.from_map(lambda _: TABLE[: next(lengths)], [0], meta=TABLE[:0])
    with pytest.raises(ValueError, match=r"had 300 rows, and now has 299.* persist it"):
        clone(FOREST).fit(frame[["size"]], Y[:300])
