"""Saved models come back whole, from every released format. Bad files are refused."""

import copy
import io
import json
import pickle
import re
import subprocess
import sys
import warnings
import zlib
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from emulator.compiler import sanitized
from hypothesis import given, settings
from hypothesis import strategies as st
from sanitizers import build_cpu_kernels, run_sanitized
from saved_models import CASES, LABELS, NUMBERS, outputs
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.naive_bayes import GaussianNB

import deepforest_gpu
from deepforest_gpu import DeepForestClassifier, ForestClassifier, defaults, load
from deepforest_gpu.core.abi import SHAPELET_GROUP
from deepforest_gpu.core.trees import packing
from deepforest_gpu.io import model_file

RELEASED = sorted((Path(__file__).parents[1] / "compat" / "files").glob("[fr]*/*.safetensors"))
X = np.nan_to_num(NUMBERS)


@pytest.fixture(autouse=True)
def fewer_shapelets(monkeypatch):
    """Unoptimised and sanitized, matching them takes longer than all other kernels together."""
    monkeypatch.setattr(defaults.scans, "N_SHAPELETS", 2 * SHAPELET_GROUP)
    monkeypatch.setattr(defaults.scans, "SHAPELET_SETS", 2)
    monkeypatch.setattr(defaults.scans, "SHAPELET_SAMPLES", 8)


@cache
def fitted(name):
    model, samples, answers = CASES[name]
    without_code = {"scoring": None} if hasattr(model, "scoring") else {}
    return clone(model).set_params(**without_code).fit(samples, *answers)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("models") / "model.safetensors"


def public_state(model):
    state = {key: own for key, own in vars(model).items() if key[0] != "_" and key[-1] == "_"}
    state.pop("held_out_proba_", None), state.pop("held_out_prediction_", None)  # as documented
    return state | {"scanner_": state.get("scanner_") and public_state(model.scanner_)}


@pytest.mark.parametrize("name", CASES)
@pytest.mark.slow
def test_a_model_comes_back_whole(name, path):
    model, samples = fitted(name), CASES[name][1]
    model.save(path)
    loaded = load(path)
    assert type(loaded) is type(model) and repr(loaded) == repr(model)
    np.testing.assert_equal(public_state(loaded), public_state(model))
    loaded.save(path)
    wanted = outputs(model, samples)
    for own in (load(str(path)), pickle.loads(pickle.dumps(loaded))):
        np.testing.assert_equal(outputs(own, samples), wanted)


@pytest.mark.parametrize("name", CASES)
@pytest.mark.slow
def test_a_loaded_model_fits_again_to_the_same(name, path):
    model, (_, samples, answers) = fitted(name), CASES[name]
    model.save(path)
    again = load(path).fit(samples, *answers)
    np.testing.assert_equal(outputs(again, samples), outputs(model, samples))


@pytest.mark.parametrize("name", ["forest_classifier", "forest_regressor", "joint_forest"])
@pytest.mark.parametrize("block_nodes", [1, 40, 2**20])
def test_packing_keeps_every_bit(name, block_nodes, monkeypatch):
    monkeypatch.setattr(packing, "BLOCK_NODES", block_nodes)
    model, samples, answers = CASES[name]
    trees = clone(model).set_params(device="cpu").fit(samples, *answers)._model.forest
    for own, other in zip(
        packing.unpack_forest(packing.pack_forest(trees), *trees.meta[:3]).arrays,
        trees.arrays,
        strict=True,
    ):
        np.testing.assert_array_equal(own, other, strict=True)


def test_a_gpus_order_of_nodes_is_not_saved(cupy, path):
    saved = []
    for device in "cpu", "cuda":
        model = ForestClassifier(n_estimators=3, min_samples_leaf=4, random_state=0, device=device)
        model.fit(NUMBERS, LABELS).save(path)
        saved.append(model_file.read(path).document["model"])
    np.testing.assert_equal(*saved)


@pytest.mark.parametrize(
    "labels",
    [
        np.array([-1, 1], np.int8),
        np.array([2**63, 3], np.uint64),
        np.array([1.0, 2.0], np.float32),
        np.array(["né", "日本"]),
        np.array([True, False]),
        np.array(["2020-01-01", "2021-01-01"], "datetime64[D]"),
    ],
)
def test_labels_keep_their_values_and_type(labels, path):
    ForestClassifier(n_estimators=1, kind="extra").fit([[0], [1]], labels).save(path)
    np.testing.assert_array_equal(load(path).predict([[0], [1]]), labels, strict=True)


def test_a_model_from_a_gpu_predicts_in_a_new_process_without_one(cupy, path):
    model = DeepForestClassifier(n_trees=2, cv=2, max_depth=1, max_levels=1, device="cuda").fit(
        NUMBERS, LABELS
    )
    model.save(path)
    code = "import sys, saved_models as own, deepforest_gpu as it;"
    code += "print(it.load(sys.argv[1]).predict_proba(own.NUMBERS).tolist())"
    arguments = ["env", "CUDA_VISIBLE_DEVICES=", sys.executable, "-c", code, path]
    printed = subprocess.check_output(arguments, cwd=Path(__file__).parents[1] / "compat")
    assert json.loads(printed) == model.predict_proba(NUMBERS).tolist()


@pytest.mark.parametrize("own", [{"forests": [GaussianNB()]}, {"final_estimator": GaussianNB()}])
def test_custom_learners_need_pickle(own, tmp_path):
    with pytest.raises(ValueError, match="pickle"):
        DeepForestClassifier(n_trees=5, max_levels=1, **own).fit(X, LABELS).save(tmp_path / "model")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", CASES)
def test_a_pickle_names_only_public_classes_of_ours(name):
    named = set()

    class Listing(pickle.Unpickler):
        def find_class(self, module, name):
            named.update([name] * module.startswith("deepforest_gpu"))
            return super().find_class(module, name)

    Listing(io.BytesIO(pickle.dumps(fitted(name)))).load()
    assert named and named <= set(deepforest_gpu.__all__)


def test_a_pickle_from_a_later_release_is_refused(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(model_file, "VERSION", 99)
        pickled = pickle.dumps(fitted("joint_forest"))
    with pytest.raises(ValueError, match="Upgrade"):
        pickle.loads(pickled)


def test_an_argument_that_a_pickle_lacks_has_its_default():
    state = ForestClassifier(max_depth=3).__getstate__()
    del state["bootstrap"]
    model = ForestClassifier.__new__(ForestClassifier)
    model.__setstate__(state)
    assert model.get_params() == ForestClassifier(max_depth=3).get_params()


def test_a_setting_that_is_code_is_left_out_and_says_so(path):
    model = DeepForestClassifier(n_trees=5, max_levels=1, scoring=lambda *_: 0)
    model.set_params(random_state=np.random.RandomState(1)).fit(X, LABELS).save(path)
    loaded = load(path)
    assert loaded.random_state.rand() == model.random_state.rand()
    with pytest.raises(ValueError, match=r"'scoring'.*NotSaved"):
        loaded.fit(X, LABELS)


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    def fill_the_disk(tensors, name, metadata):
        Path(name).write_bytes(b"half")
        raise OSError(28, "No space left on device")

    model, target = fitted("joint_forest"), tmp_path / "model"
    target.write_bytes(b"old")
    target.chmod(0o640)
    with pytest.raises(NotFittedError):
        clone(model).save(target)
    with pytest.raises(FileNotFoundError, match="nowhere/model"):
        model.save(tmp_path / "nowhere" / "model")
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(safetensors.numpy, "save_file", fill_the_disk)
        model.save(target)
    assert [own.read_bytes() for own in tmp_path.iterdir()] == [b"old"]
    model.save(target)
    assert target.stat().st_mode & 0o777 == 0o640 and type(load(target)) is type(model)


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (b"", "not a whole safetensors file"),
        (pickle.dumps(ForestClassifier()), "not a whole safetensors file"),
        (safetensors.numpy.save({"weights": np.ones(3)}), "no model of ours"),
        (safetensors.numpy.save({}, {"format": model_file.FORMAT, "version": "99"}), "Upgrade"),
    ],
    ids=["empty", "pickle", "foreign", "newer"],
)
def test_other_files_are_named_for_what_they_are(contents, message, path):
    path.write_bytes(contents)
    with pytest.raises(ValueError, match=message):
        load(path)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.sampled_from(RELEASED), st.randoms(use_true_random=True), st.booleans())
def test_damaged_files_are_refused_or_unchanged(path, saved, random, truncate):
    contents = bytearray(saved.read_bytes())
    place = int(random.random() ** 3 * len(contents))  # the header comes first
    contents[place] ^= 1 << random.randrange(8)
    path.write_bytes(contents[:place] if truncate else contents)
    try:
        model = load(path)
    except ValueError as error:
        assert "cannot be loaded" in str(error)
    else:
        samples = CASES[saved.stem][1]
        np.testing.assert_equal(outputs(model, samples), outputs(load(saved), samples))


def places_in(document):
    items = document.items() if isinstance(document, dict) else enumerate(document)
    for key, own in items:
        yield document, key
        if isinstance(own, dict | list):
            yield from places_in(own)


def alter(document, random):
    parts = [document[key] for key in sorted(document) if key != "settings"]
    places = [place for part in parts for place in places_in(part)]
    if random.random() < 0.5:
        (owner, key), (other, other_key) = random.choice(places), random.choice(places)
        odd = [0, -1, 1, 3, 2**31, 2**70, 0.5, None, "x", [], {}, copy.deepcopy(other[other_key])]
        owner[key] = random.choice(odd)
        if random.random() < 0.1:
            del owner[key]
        return
    owner, key = random.choice([(one, key) for one, key in places if getattr(one[key], "size", 0)])
    array = owner[key].copy()
    if random.random() < 0.2:
        array = random.choice([array[1:], array.ravel(), array.astype(np.float32), array[::-1]])
    elif array.dtype == np.uint8:  # packed trees
        inflated = bytearray(zlib.decompress(array) or b"\0" * 8)
        inflated[random.randrange(len(inflated))] ^= 1 << random.randrange(8)
        array = np.frombuffer(zlib.compress(inflated), np.uint8)
    else:
        as_bytes = array.reshape(-1).view(np.uint8)
        as_bytes[random.randrange(len(as_bytes))] ^= 1 << random.randrange(8)
    owner[key] = array


# The sanitizers' test runs this one again, and sees more faults, so it gets most of the examples.
@settings(max_examples=700 if sanitized() else 100, derandomize=True, deadline=None)
@given(st.sampled_from(RELEASED), st.randoms(use_true_random=True))
@pytest.mark.slow
def test_altered_files_with_a_right_checksum_are_refused_or_work(path, saved, random):
    document, version, _ = model_file.read(saved)
    with np.errstate(all="ignore"):
        alter(document, random)
    model_file.write(path, document, version)
    try:
        model = load(path)
    except ValueError as error:
        assert "cannot be loaded" in str(error)
        return
    try:
        with warnings.catch_warnings(action="ignore"):
            found = outputs(model, CASES[saved.stem][1])
    except ValueError as error:  # a renamed or retyped column is a fair complaint
        assert re.search("feature names|changed type|must be such a table", str(error))
        return
    if "predict_proba" in found and np.ndim(CASES[saved.stem][2][0]) == 1:
        assert np.allclose(found["predict_proba"].sum(axis=1), 1)
    elif "predict_proba" in found:  # each of several labels has a probability of its own
        assert (np.abs(found["predict_proba"] - 0.5) <= 0.5).all()


@pytest.mark.slow
def test_the_cpu_kernels_and_bad_files_are_clean_under_the_sanitizers():
    path = str(build_cpu_kernels())
    chosen = "damaged_files or altered_files or comes_back_whole"
    chosen += " or (test_boosted_peers and not cuda and (same_trees or in_step or a_lost_peer))"
    files = [__file__, str(Path(__file__).parents[1] / "cascade/members/test_boosted_peers.py")]
    result = run_sanitized(
        f"import sanitizers, pytest; sanitizers.use_cpu_kernels({path!r});"
        f"from deepforest_gpu.engines.cpu.forests import _native;"
        f"assert _native.__file__ == {path!r};"
        f"raise SystemExit(pytest.main(['-q', '-x', '-s', '-k', {chosen!r}, *{files!r}]))"
    )
    assert result.returncode == 0, result.stdout + result.stderr
