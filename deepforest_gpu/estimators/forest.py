"""What the single forests share."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from sklearn.utils.validation import check_is_fitted

from ..core import Array, check_limit, limits, root_seed
from ..core.data import Groups, Samples, SparseTable, Targets, TrainingData
from ..core.data.copies import find_copies
from ..core.trees.inner_nodes import node_numbers
from ..encoders.table.category_warnings import warn_of_counter
from ..engines import Engine
from ..explain import explain_forest
from ..io.treelite import to_treelite
from ..models import MeasuringStage, Ranges
from ..models.forest import ForestModel, OutOfBag, count_features, forest_workload
from .params.forest import ForestParams, check_forest, check_oob_score
from .params.row_order import find_counters, find_times
from .params.sparse import plan_sparse
from .predictor import Predictor
from .runtime import RunSettings, run_fit


class BaseForest(Predictor, ForestParams):
    _leaves_identifiers_out = True
    _model_class = ForestModel
    _model: ForestModel

    def apply(self, X: Any) -> Array:
        """Returns the number of the leaf that each sample reaches in each tree.

        The shape is (n_samples, n_estimators). Nodes are numbered depth first, on every device.
        """
        check_is_fitted(self)
        forest = self._model.forest
        call = partial(self._model.apply, node_numbers(forest, RunSettings.of(self).n_threads))
        return self._predict(X, call, extra_bytes=3 * 8 * len(forest))[0]

    def explain(self, X: Any) -> Any:
        """Returns each value's contribution, in the form of `DeepForestClassifier.explain`.

        With axis splits and `combine="mean"`, these are exact Shapley values (TreeSHAP). A joint
        forest returns two explanations: one of its probabilities, and one of its targets.
        """
        check_is_fitted(self)
        meta, parts = self._model.forest.meta, []
        for of_classes, count in ((True, meta.n_classes), (False, meta.n_targets)):
            if count:
                names = self._output_names(of_classes or bool(self._model.multilabel))
                call = partial(explain_forest, self._model, of_classes)
                parts.append(self._explain(X, call, names))
        return parts[0] if len(parts) == 1 else tuple(parts)

    def _fit(self, X: Samples, targets: Targets, oob_score: object = False) -> OutOfBag | None:
        n_samples = len(targets.nonzero_weight)
        spec = check_forest(self, n_samples)
        spec = replace(spec, out_of_bag=check_oob_score(oob_score, spec, n_samples))
        seed = root_seed(self.random_state)
        holds_out = spec.out_of_bag or (targets.n_targets and not targets.is_multilabel)
        originals = find_copies(X, targets) if holds_out else None
        table, names = self._schema.table, getattr(self, "feature_names_in_", None)
        groups = Groups(None, originals, originals)
        data = TrainingData(X, targets, groups, names, table.types if table else None)
        sparse = plan_sparse(data, (), has_ridge=False)
        check_limit(n_features := count_features(X, sparse), limits.MAX_FEATURES, "features")
        columns = sparse.columns.table if sparse else range(X.shape[1])
        left_out, times = self._left_out(data, columns), sorted(find_times(data, columns))
        workload = forest_workload(spec, n_features, targets)

        def work(engine: Engine, data: TrainingData) -> tuple[ForestModel, OutOfBag | None]:
            stage = MeasuringStage(engine)
            model, out_of_bag = ForestModel.fit(
                engine, spec, data.X, data.targets, originals, left_out, seed, sparse, stage
            )
            if sparse and isinstance(data.X, SparseTable):  # as in `Ranges.of_encoded`
                return model, out_of_bag
            extremes = None if sparse else stage.extremes  # or else they are of other columns
            ranges = Ranges.of_forest(engine, data, left_out, times, seed.child("ranges"), extremes)
            return replace(model, ranges=ranges), out_of_bag

        splits_rows = not (sparse or spec.out_of_bag)
        (model, out_of_bag), device = run_fit(
            RunSettings.of(self), work, data, workload, splits_rows
        )
        self._set_fitted(model, device, targets)
        return out_of_bag

    def _left_out(self, data: TrainingData, columns: Sequence[int]) -> list[int]:
        """Those columns that only name or number the rows, which trees could only memorise."""
        table, n_columns = self._schema.table, data.X.shape[1]
        numbers = [one for one in columns if not table or table.types[one] not in ("text", "prose")]
        counters = find_counters(data, numbers)
        counters = counters if len(counters) < n_columns else []
        for column in counters:
            warn_of_counter(
                repr(column if data.column_names is None else data.column_names[column])
            )
        return [*counters, *(table.identifiers if table else ())]

    def _describe_model(self) -> None:
        self.engines_ = [self._model.forest.trained_by]
        if self._model.decoder is not None:
            self.n_outputs_ = self._model.decoder.task.width

    def _to_treelite(self) -> Any:
        check_is_fitted(self)
        forest, decoder = self._model.forest, self._model.decoder or self._model.multilabel
        if (forest.meta.split, forest.meta.combine) != ("axis", "mean"):
            raise ValueError("Treelite can hold only forests with split='axis' and combine='mean'.")
        if self._schema.needs_table:
            raise ValueError(
                "Treelite reads only numbers, and this forest has text or date columns."
            )
        if self._model.sparse:
            raise ValueError(
                "Treelite cannot hold a forest of a wide sparse matrix. Select columns."
            )
        return to_treelite(forest, self._model.bins, decoder.task.quantizer if decoder else None)
