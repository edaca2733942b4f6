"""Users subclass our estimators as they do scikit-learn's."""

import pickle

import numpy as np
import pytest
from saved_models import CASES, IMAGES, LABELS, outputs
from sklearn.base import clone

from deepforest_gpu import DeepForestClassifier, ForestClassifier, MultiGrainedScanner

NAMES = ["forest_classifier", "forest_regressor", "joint_forest", "scanner", "deep_regressor"]


@pytest.mark.parametrize("name", [*NAMES, "deep_classifier"])
def test_a_subclass_may_add_an_argument_and_hide_the_rest(name):
    model, X, answers = CASES[name]

    class Mine(type(model)):
        def __init__(self, extra=1):
            super().__init__(**clone(model).get_params(deep=False))
            self.extra = extra

        def fit(self, *arguments):
            self.before_ = self.extra
            return super().fit(*arguments)

    mine = clone(Mine().set_params(extra=2)).fit(X, *answers)
    assert mine.get_params() == {"extra": 2} and mine.before_ == 2
    np.testing.assert_equal(outputs(mine, X), outputs(clone(model).fit(X, *answers), X))


class Stumps(ForestClassifier):
    def __init__(self, n_estimators=4):
        super().__init__(n_estimators=n_estimators, max_depth=1)


class SmallWindows(MultiGrainedScanner):
    def __init__(self):
        super().__init__(windows=[2], n_trees=3)


def test_subclasses_serve_in_a_deep_forest_and_are_pickled(tmp_path):
    model = DeepForestClassifier(forests=[Stumps()], scanner=SmallWindows(), cv=2, max_levels=1)
    model.set_params(checkpoint=tmp_path / "work").fit(IMAGES, LABELS)
    assert type(model.scanner_) is SmallWindows and model.scanner_.windows_ == [(2, 2)]
    np.testing.assert_equal(
        outputs(pickle.loads(pickle.dumps(model)), IMAGES), outputs(model, IMAGES)
    )
    with pytest.raises(ValueError, match=r"SmallWindows.*pickle"):
        model.save(tmp_path / "model")
