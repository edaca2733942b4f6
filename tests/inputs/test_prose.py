"""Prose: what is taken for it, how it is split, and what a model makes of it."""

import io
import pickle
import zlib
from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from made_up_text import FILLERS, reviews
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

from deepforest_gpu import (
    BoostingClassifier,
    DeepForestClassifier,
    DeepForestRegressor,
    ForestClassifier,
    MultiGrainedScanner,
    load,
    plot_explanation,
    plot_importances,
)
from deepforest_gpu.inputs.columns import Cells
from deepforest_gpu.inputs.prose import Vocabulary, looks_like_prose, split_words
from deepforest_gpu.inputs.text_counts import TextCounts

RNG = np.random.default_rng(0)
TEXTS, Y = reviews(RNG, 120)
TITLES, SIZES = reviews(RNG, 120, ("small", "middling", "large"))
TABLE = pd.DataFrame(
    {"price": RNG.normal(size=120), "review": TEXTS, "town": [*"abcd"] * 30, "title": TITLES}
).assign(town=lambda table: RNG.permutation(table.town))
SMALL = {"n_trees": 6, "cv": 3, "max_levels": 2, "random_state": 0, "device": "cpu"}
MODELS = [
    DeepForestClassifier(**SMALL),
    ForestClassifier(n_estimators=10, max_features=0.5, random_state=0, device="cpu"),
    BoostingClassifier(n_estimators=10, random_state=0, device="cpu"),
]


@pytest.fixture(scope="module")
def of_texts():
    return DeepForestClassifier(**SMALL).fit(TEXTS, Y)


@pytest.fixture(scope="module", params=MODELS, ids=["deep", "forest", "boosting"])
def of_table(request):
    return clone(request.param).fit(TABLE, Y)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Don\u2019t BUY it, 2 stars!", ["don't", "buy", "it", "2", "stars", "!"]),
        ("Stra\xdfe cafe\u0301", ["strasse", "caf\xe9"]),
        ("\u5f88\u597d ok\U0001f44d", ["\u5f88", "\u597d", "ok", "\U0001f44d"]),
        ("\u0905\u091a\u094d\u091b\u093e\u0964", ["\u0905\u091a\u094d\u091b\u093e"]),
    ],
)
def test_words_are_found_in_any_script(text, words):
    assert split_words(text) == words


def test_a_term_counts_by_its_share_of_all_the_words():
    vocabulary, _ = Vocabulary.fit_transform(Cells.of_objects("", ["so so good"]))
    assert vocabulary.terms == ["good", "so", "so good", "so so"]
    found = vocabulary.transform(Cells.of_objects("", ["so so new words", " ", None, "..."]))
    np.testing.assert_array_equal(found.lengths, [4, np.nan, np.nan, 0])
    np.testing.assert_allclose(
        found.shares.toarray() ** 2, [[0, 0.5, 0, 0.25]] + [[0] * 4] * 3, 1e-6
    )


@pytest.mark.parametrize(
    ("texts", "is_prose"),
    [
        (TEXTS, True),
        (TEXTS[:4], True),
        (TEXTS * 3, True),
        (TEXTS[:30] + [""] * 900, True),
        ([" ".join(RNG.choice(FILLERS, 3)) for _ in range(50)], True),
        (["".join(map(chr, 0x4E00 + RNG.integers(99, size=9))) for _ in range(50)], True),
        (TEXTS[:8] * 20, False),
        ([f"{first} {second}" for first in FILLERS for second in FILLERS], False),
        ([f"{number} Oak Street" for number in range(99)], False),
        ([f"https://example.org/{word}/a/b/c" for word in FILLERS], False),
    ],
)
def test_the_guess(texts, is_prose):
    assert looks_like_prose(TextCounts.of(Counter(texts))) == is_prose


@pytest.mark.parametrize(
    "form", [tuple, np.array, np.vstack, pd.Series, pl.Series, lambda one: pa.chunked_array([one])]
)
def test_texts_may_come_in_any_column(form, of_texts):
    model = DeepForestClassifier(**SMALL).fit(form(TEXTS), Y)
    assert model.feature_types_ == ["prose"] and model.n_features_in_ == 1
    np.testing.assert_array_equal(model.predict_proba(form(TEXTS)), of_texts.predict_proba(TEXTS))


def test_new_texts_are_told_by_their_words(of_texts, rng):
    assert of_texts.score(*reviews(rng, 50)) == 1
    assert of_texts.predict(["Simply SUPERB!", "awful, sadly"]).tolist() == [1, 0]
    assert set(list(of_texts.word_importances_)[:2]) == {"awful", "superb"}
    with pytest.raises(ValueError, match=r"one string.*\[X\]"):
        of_texts.predict("superb")


def test_an_empty_text_is_a_missing_value(of_texts):
    shares = [of_texts.predict_proba([blank]) for blank in ("", " \n", None, np.nan, pd.NA)]
    assert len(np.unique(shares, axis=0)) == 1
    y = np.arange(120) % 5 == 0
    texts = [("", None)[row % 2] if y[row] else text for row, text in enumerate(TEXTS)]
    assert DeepForestClassifier(**SMALL).fit(texts, y).predict(["", TEXTS[1]]).tolist() == [1, 0]


def test_a_row_is_predicted_alike_in_any_form_and_batch(of_table):
    assert of_table.feature_types_ == ["number", "prose", "text", "prose"]
    wanted, rows = of_table.predict_proba(TABLE), TABLE.to_dict("records")
    assert (wanted.argmax(axis=1) == Y).all()
    for other in pl.DataFrame(rows), pa.Table.from_pylist(rows), rows, TABLE.to_dict("list"):
        np.testing.assert_array_equal(of_table.predict_proba(other), wanted)
    np.testing.assert_array_equal(of_table.predict_proba(rows[7]), wanted[7:8])


def test_a_file_and_a_pickle_keep_the_vocabulary(of_table):
    of_table.save(file := io.BytesIO())
    for twin in load(io.BytesIO(file.getvalue())), pickle.loads(pickle.dumps(of_table)):
        np.testing.assert_array_equal(twin.predict_proba(TABLE), of_table.predict_proba(TABLE))
        assert twin.word_importances_ == of_table.word_importances_


@pytest.mark.parametrize(
    "packed", [b"no", *map(zlib.compress, (b"b\na", b"a\na", b"a", b"a\n\xff"))]
)
def test_a_damaged_vocabulary_is_refused(packed):
    with pytest.raises(ValueError, match="words make no sense"):
        Vocabulary.from_state({"n_terms": 2, "terms": np.frombuffer(packed, np.uint8)})


def test_a_vocabulary_must_suit_its_model(of_texts):
    state = of_texts.__getstate__()
    next(one for one in state.values() if isinstance(one, dict) and "input" in one)["input"][
        "table"
    ]["vocabularies"] = [Vocabulary(["superb"]).to_state()]
    with pytest.raises(ValueError, match="words make no sense"):
        DeepForestClassifier().__setstate__(state)


def test_importances_and_explanations_name_the_words(of_table):
    words, by_column = of_table.word_importances_, of_table.feature_importances_
    assert next(iter(words)) in ("review: awful", "review: superb")
    assert by_column.argmax() == 1 and by_column.sum() == pytest.approx(1)
    found = of_table.explain(TABLE[:6])
    totals = found.base_values + found.values.sum(axis=1)
    np.testing.assert_allclose(totals, of_table.predict_proba(TABLE[:6]))
    assert found.feature_names[:4] == list(TABLE)
    assert found.feature_names[found.values[1, :, 1].argmax()] in list(words)[:2]


@pytest.mark.slow
def test_plots_name_the_words(of_texts):
    from matplotlib.figure import Figure

    top, bottom = Figure().subplots(2)
    plot_importances(of_texts, ax=top)
    plot_explanation(of_texts, of_texts.explain(TEXTS[:2])[1], ax=bottom)
    assert top.get_yticklabels()[-1].get_text() in ("awful", "superb")
    assert bottom.get_yticklabels()[0].get_text() in ("superb = present", "awful = absent")


def test_a_target_adds_up_from_several_texts_and_a_number():
    y = TABLE.price + 2 * Y + SIZES
    model = DeepForestRegressor(**SMALL).fit(TABLE[:90], y[:90])
    assert model.score(TABLE[90:], y[90:]) > 0.9
    far = TABLE[90:92].assign(price=1e9, title=TITLES[0])
    with pytest.warns(UserWarning, match="nothing like"):
        without, with_superb = model.predict(far)
        found = model.explain(far)
    assert with_superb - without > 1  # so the copies of a far sample keep its words
    np.testing.assert_allclose(found.base_values + found.values.sum(1), [without, with_superb])


def test_text_features_overrides_the_guess():
    table, model = TABLE.assign(town=np.array(["far", "near"])[Y]), clone(MODELS[2])
    with pytest.warns(UserWarning, match="differs in every row"):
        model.set_params(text_features=["town"]).fit(table, Y)
    assert model.feature_types_ == ["number", "text", "prose", "text"]
    assert model.predict(table[:1].assign(town="quite near")) == 1
    rows = TABLE[["price", "review"]].to_numpy()
    assert model.set_params(text_features=[1]).fit(rows, Y).score(rows.tolist(), Y) == 1


@pytest.mark.parametrize(
    ("settings", "X", "message"),
    [
        ({"text_features": ["lost"]}, TABLE, "none of X's 4 columns"),
        ({"text_features": "review"}, TABLE, "must be a list"),
        ({"text_features": [0]}, np.eye(120), "only numbers"),
        ({"text_features": [1], "categorical_features": [1]}, TABLE, "'review' is in both"),
        ({"text_features": [1], "scanner": MultiGrainedScanner()}, TABLE, "with a scanner"),
        ({"text_features": []}, TEXTS, "not set to read prose"),
        ({"monotonic_cst": {"review": 1}}, TABLE, "holds prose"),
    ],
)
def test_wrong_settings_are_named(settings, X, message):
    with pytest.raises(ValueError, match=message):
        DeepForestClassifier(**settings).fit(X, Y)


def test_a_learner_of_ones_own_gets_the_texts():
    own = make_pipeline(make_column_transformer((CountVectorizer(), "review")), MultinomialNB())
    model = DeepForestClassifier(forests=[own], cv=2, max_levels=1, device="cpu")
    assert model.fit(TABLE[["review"]], Y).score(TEXTS, Y) == 1
    with pytest.warns(UserWarning, match="nothing like"):
        assert model.fit(TABLE, Y).score(TABLE[:9].assign(price=1e9), Y[:9]) == 1


def test_copies_of_a_text_share_a_fold(rng):
    y = rng.permutation(Y)
    model = DeepForestClassifier(**SMALL).fit(TEXTS * 3, np.tile(y, 3))
    assert model.held_out_score_ < 0.65


@pytest.mark.slow
def test_a_checkpoint_resumes_and_knows_its_texts(tmp_path):
    model = DeepForestClassifier(**SMALL, checkpoint=tmp_path)
    wanted = model.fit(TABLE, Y).predict_proba(TABLE)
    max(tmp_path.glob("forest-*")).unlink()
    np.testing.assert_array_equal(model.fit(TABLE, Y).predict_proba(TABLE), wanted)
    with pytest.raises(ValueError, match="differs in X"):
        model.fit(TABLE.assign(review=TEXTS[::-1]), Y)


@pytest.mark.slow
def test_dask_frames_give_the_same_model():
    import dask.dataframe

    lazy = dask.dataframe.from_pandas(TABLE, 3)
    wanted = clone(MODELS[0]).fit(TABLE, Y).predict_proba(TABLE)
    found = clone(MODELS[0]).fit(lazy, Y).predict_proba(lazy)
    np.testing.assert_array_equal(found.compute(), wanted)
    model = clone(MODELS[2]).fit(lazy.review, Y)
    np.testing.assert_array_equal(model.predict(lazy.review).compute(), Y)
