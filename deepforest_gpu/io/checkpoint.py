"""Saves a fit's plan, its encoders and each finished member in a folder, and reads them back.

Each file was learned from the data and from the files before it. So it holds its lineage: a digest
of the manifest, which covers the data, and of those files' checksums. Files are read until one is
missing or unfit. From there on, everything is fitted and saved.
"""

import json
import logging
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

from sklearn.base import BaseEstimator

from ..core import FittedParts, Seed, State, require
from ..core.data import TrainingData
from ..core.state import Part
from ..core.trees import Forest, GrowRequest, TreeSize, pack_forest, unpack_forest
from ..engines import Engine, Fitted, Job, Trainer
from ..inputs import TableEncoder
from ..models import DeepForestPlan
from . import fingerprint, model_file
from .atomic import replacing
from .plan_state import plan_from_state, plan_to_state

logger = logging.getLogger(__name__)

MANIFEST, PLAN = "checkpoint.json", "plan.safetensors"
FORMAT, VERSION = "deepforest-gpu checkpoint", 3
DRAFTS = ".*.draft", ".tmp??????"  # what a kill leaves of our writing, and of safetensors'
UNFIT = ValueError, LookupError, TypeError, AttributeError  # what reading a bad file raises

Planner: TypeAlias = Callable[[BaseEstimator, TrainingData], DeepForestPlan]
Content = TypeVar("Content")


def drafts(folder: Path) -> set[Path]:
    return {path for pattern in DRAFTS for path in folder.glob(pattern)}


def member_files(folder: Path) -> list[Path]:
    """Lists the members' files, in the order in which they were written."""
    return sorted(folder.glob("forest-*.safetensors"), key=lambda path: (len(path.name), path))


class NoCheckpoint(FittedParts):
    """Stands in for a `Checkpoint` in a fit that has none."""

    seed = None

    def table_for(self, X: Any) -> None:
        return None

    def plan(
        self, estimator: BaseEstimator, data: TrainingData, table: object, planner: Planner
    ) -> DeepForestPlan:
        return planner(estimator, data)

    def start(self, plan: DeepForestPlan, data: TrainingData) -> None:
        pass

    def start_unplanned(
        self, estimator: BaseEstimator, inputs: fingerprint.Inputs, seed: Seed
    ) -> None:
        pass

    def attach(self, engine: Engine) -> None:
        pass


class Checkpoint(FittedParts):
    """A fit calls `table_for`, `plan`, `start` and `attach`. A new folder has no manifest."""

    def __init__(self, folder: Path, manifest: State | None) -> None:
        self.folder, self.manifest = folder, manifest
        self.seed = manifest and Seed(manifest["seed"])
        self._lineage = _manifest_digest(manifest)
        self._is_reading = manifest is not None
        self._stored = self.read(PLAN, dict)
        self._n_members = 0
        self._on_write: Callable[[Path], None] | None = None

    def table_for(self, X: Any) -> TableEncoder | None:
        """How the first run read the columns of X, if that is a DataFrame like its own."""
        state = self._stored and self._stored["table"]
        if not state or len(getattr(X, "columns", ())) != len(state["types"]):
            return None
        # So that other text shows as other data, and not as missing values.
        return TableEncoder.from_state(state | {"marks_unseen": True})

    def plan(
        self,
        estimator: BaseEstimator,
        data: TrainingData,
        table: TableEncoder | None,
        planner: Planner,
    ) -> DeepForestPlan:
        """The stored plan, or else a new one. Raises a ValueError if this is another fit."""
        plan = planner(estimator, data)
        self._entries = fingerprint.entries(estimator, data, table, plan)
        given = _given_objects(estimator, plan)
        if self._stored is not None:
            self.refuse(fingerprint.differences(estimator, self._entries, self._stored["fit"]))
            return plan_from_state(self._stored["plan"], given)
        if self.manifest is not None:
            plan = self.plan_again(self.manifest["fit"], estimator, data, table, planner)
        self._new = {"table": table and table.to_state(), "plan": plan_to_state(plan, given)}
        return plan

    def start(self, plan: DeepForestPlan, data: TrainingData) -> None:
        """Claims the folder for this fit."""
        name = fingerprint.VALIDATION
        entries = self._entries | {name: fingerprint.validation_digest(plan, data)}
        if self._stored is not None:
            self.refuse({name} if self._stored["fit"][name] != entries[name] else set())
        elif self.manifest and self.manifest["fit"].get(name) != self.validation_digest(plan, data):
            self.refuse({name})
        self._claim(plan.seed, entries)
        if self._stored is None:
            self.write(PLAN, self._new | {"fit": entries})

    def start_unplanned(
        self, estimator: BaseEstimator, inputs: fingerprint.Inputs, seed: Seed
    ) -> None:
        """Stands for the first three calls, if the plan follows from the seed and the inputs."""
        entries = fingerprint.entries_of(estimator, inputs)
        if self.manifest is not None:
            self.refuse(fingerprint.differences(estimator, entries, self.manifest["fit"]))
        self._claim(seed, entries)

    def _claim(self, seed: Seed, entries: dict[str, str]) -> None:
        if self.manifest is None:
            manifest = {"format": FORMAT, "version": VERSION, "seed": seed.root, "fit": entries}
            with replacing(self.folder / MANIFEST) as draft:
                draft.write_text(json.dumps(manifest, indent=1), encoding="utf-8")
            self._lineage = _manifest_digest(manifest)
        for draft in drafts(self.folder):
            draft.unlink(missing_ok=True)

    def attach(self, engine: Engine) -> None:
        """Makes the engine read and save its members in the folder."""
        self._engine, self._trainer = engine, engine.trainer
        engine.trainer = _CheckpointTrainer(self._trainer, self)

    def saved_files(self) -> dict[str, bytes]:
        """Returns the files that the fit has yet to read, by name, for a cluster's workers."""
        paths = self.folder.glob("*.safetensors") if self._is_reading else ()
        return {path.name: path.read_bytes() for path in paths if path.name != PLAN}

    def save_file(self, name: str, content: bytes) -> None:
        """Keeps a file that a worker's copy of this checkpoint has written."""
        with replacing(self.folder / name) as draft:
            draft.write_bytes(content)

    def move(self, folder: Path, on_write: Callable[[Path], None]) -> None:
        """Makes a worker's copy of this checkpoint use a folder that holds the `saved_files`."""
        self.folder, self._is_reading, self._on_write = folder, True, on_write

    def plan_again(
        self,
        saved: dict[str, str],
        estimator: BaseEstimator,
        data: TrainingData,
        table: TableEncoder | None,
        planner: Planner,
    ) -> DeepForestPlan:
        """Plans the fit of a folder that has no plan. `saved` is its manifest's account of it."""
        self.refuse(fingerprint.differences(estimator, self._entries, saved))
        return planner(estimator, data)

    def validation_digest(self, plan: DeepForestPlan, data: TrainingData) -> str:
        """Returns the digest of the validation data, as the manifest would hold it."""
        return fingerprint.validation_digest(plan, data)

    def refuse(self, changed: set[str]) -> None:
        if changed:
            raise ValueError(
                f"The checkpoint in {self.folder} is of a fit that differs in"
                f" {', '.join(sorted(changed))}. Use another folder, or delete that one."
            )

    def restore_or_fit(
        self, name: str, fit: Callable[[], Part], from_state: Callable[[State], Part]
    ) -> Part:
        part = self.read(f"{name}.safetensors", lambda saved: from_state(saved["part"]))
        if part is None:
            saving, self._engine.trainer = self._engine.trainer, self._trainer
            try:
                part = fit()  # any forests in it are saved with it, and not as members
            finally:  # a fit goes on if a scan that it only tried runs out of memory
                self._engine.trainer = saving
            self.write(f"{name}.safetensors", {"part": part.to_state()})
        return part

    def members(
        self,
        wanted: Sequence[Any],
        fit: Callable[[Sequence[Any]], Iterator[Content]],
        to_state: Callable[[Any, Content], State],
        from_state: Callable[[Any, State], Content],
    ) -> Iterator[Content]:
        """Yields what each of the `wanted` requests or jobs gives: from its file, or from `fit`."""
        fitting = None
        for index, one in enumerate(wanted):
            self._n_members += 1
            name, seed = f"forest-{self._n_members:04}.safetensors", [one.seed.root, *one.seed.path]
            member = self.read(name, partial(from_state, one), seed)
            if member is None:
                fitting = fitting or fit(wanted[index:])
                member = next(fitting)
                self.write(name, {"seed": seed} | to_state(one, member))
            yield member

    def read(
        self, name: str, unpack: Callable[[State], Content], seed: list[int] | None = None
    ) -> Content | None:
        """Unpacks a file. Returns None if it is missing or unfit, or if any before it was."""
        path = self.folder / name
        if not (self._is_reading and path.exists()):
            return None
        try:
            saved, checksum = self.read_file(path)
            if (saved.get("lineage"), saved.get("seed")) != (self._lineage, seed):
                raise ValueError("it is of another fit")
            content = unpack(saved)
        except UNFIT as error:
            message = f"{path} cannot be used: {error}. The fit goes on from there."
            warnings.warn(message, stacklevel=2)
            return None
        logger.info("Read %s", path)
        self.extend_lineage(name, checksum, is_new=False)
        return content

    def read_file(self, path: Path) -> tuple[State, str]:
        saved, _, checksum = model_file.read(path)
        return saved, checksum

    def write(self, name: str, content: State) -> None:
        checksum = model_file.write(self.folder / name, {"lineage": self._lineage} | content)
        self.extend_lineage(name, checksum, is_new=True)
        if self._on_write:
            self._on_write(self.folder / name)

    def extend_lineage(self, name: str, checksum: str, is_new: bool) -> None:
        self._lineage = fingerprint.digest([self._lineage, checksum])
        self._is_reading &= not is_new


class _CheckpointTrainer(Trainer):
    def __init__(self, wrapped: Trainer, checkpoint: Checkpoint) -> None:
        self._wrapped, self._checkpoint = wrapped, checkpoint

    def tree_bytes(self, size: TreeSize) -> int:
        return self._wrapped.tree_bytes(size)

    def grow(self, requests: Sequence[GrowRequest]) -> Iterator[Forest]:
        return self._checkpoint.members(
            requests,
            self._wrapped.grow,
            lambda _, one: {"forest": pack_forest(one)},
            _unpack_forest,
        )

    def run(self, jobs: Sequence[Job[Fitted]]) -> Iterator[Fitted]:
        return self._checkpoint.members(
            jobs,
            self._wrapped.run,
            lambda job, fitted: {"result": job.to_state(fitted)},
            lambda job, saved: job.from_state(saved["result"]),
        )


def _unpack_forest(request: GrowRequest, saved: State) -> Forest:
    meta = request.meta
    forest = unpack_forest(saved["forest"], meta.n_features, meta.n_classes, meta.n_targets)
    require(len(forest.arrays.fold_starts) == len(request.fold_starts), "folds")
    return forest


def _manifest_digest(manifest: State | None) -> str:
    return fingerprint.digest([json.dumps(manifest, sort_keys=True)])


def _given_objects(estimator: BaseEstimator, plan: DeepForestPlan) -> dict[str, object]:
    """The parts of a plan that are code, which every run of the fit is given anew."""
    given = {"task": plan.task, "scoring": plan.scoring, "final": plan.config.final_estimator}
    if not isinstance(estimator.forests, str):
        given |= {f"forests__{index}": one for index, one in enumerate(estimator.forests)}
    return {name: one for name, one in given.items() if not isinstance(one, str | None)}
