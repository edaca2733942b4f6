"""A learner of a user's own. The released pickles name this module, so it must keep its name."""

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin


class NearestMean(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.classes_ = np.unique(y)
        self.means_ = np.array([np.nanmean(X[y == label], axis=0) for label in self.classes_])
        return self

    def predict_proba(self, X):
        closeness = 1 / (1 + np.nansum(np.abs(X[:, None] - self.means_), axis=2))
        return closeness / closeness.sum(axis=1, keepdims=True)


class ScaledFirstColumn(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        self.factor_ = np.sum(y) / np.sum(X[:, 0])
        return self

    def predict(self, X):
        return self.factor_ * X[:, 0]
