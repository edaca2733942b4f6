"""A folder that holds a fit's finished forests, numbered in the order in which they grow.

Everything else in a fit follows from those and the input, and is quick to make again.
"""

import dataclasses
import json
import logging
import warnings
from collections.abc import Iterator, Sequence
from itertools import count
from os import PathLike
from pathlib import Path
from typing import Any

from ..engines.base import Grower
from ..trees.arrays import Trees
from ..trees.seeds import Seed
from ..trees.spec import ForestSpec
from ..trees.training import TrainingSet
from ..trees.view import View
from . import checks, file
from .codec import Codec
from .replacing import replacing

logger = logging.getLogger(__name__)

MANIFEST = "checkpoint.json"
FORMAT, VERSION = "deepforest-gpu checkpoint", 1
DRAFTS = ".*.draft", ".tmp??????"  # what a kill leaves of our writing, and of safetensors'


class Checkpoint:
    def __init__(self, folder: Any) -> None:
        if not isinstance(folder, str | PathLike) or not str(folder):
            raise ValueError(f"checkpoint must be None or the path of a folder, not {folder!r}.")
        self._folder = Path(folder)

    def seed(self) -> Seed | None:
        manifest = self._manifest()
        return None if manifest is None else Seed(manifest["seed"])

    def resuming(self, fit: dict[str, str], seed: Seed, grow: Grower) -> Grower:
        """Claims the folder for this fit. The result reads a forest, or else grows and saves it."""
        self._claim(fit, seed)
        numbers, has_grown = count(1), False

        def read_or_grow(
            view: View, training: TrainingSet, forests: Sequence[tuple[ForestSpec, Seed]]
        ) -> Iterator[Trees]:
            nonlocal has_grown  # later forests learned from those before them
            grown = None
            for index, (spec, seed) in enumerate(forests):
                path = self._folder / f"forest-{next(numbers):04}.safetensors"
                order = {"seed": [seed.root, *seed.path], "spec": dataclasses.asdict(spec)}
                if not has_grown and (trees := _read(path, order, view, training)) is not None:
                    logger.info("Read %s", path)
                else:
                    grown = grown or grow(view, training, forests[index:])
                    trees, codec, has_grown = next(grown), Codec({}), True
                    file.write(path, {"order": order, "trees": codec.encode(trees)}, codec.tensors)
                yield trees

        return read_or_grow

    def _manifest(self) -> dict[str, Any] | None:
        path = self._folder / MANIFEST
        if self._folder.exists() and not self._folder.is_dir():
            raise ValueError(f"checkpoint must be a folder, but {self._folder} is a file.")
        if not path.exists():
            return None
        try:
            manifest = json.loads(path.read_bytes())
        except ValueError:
            manifest = None
        match manifest:
            case {"format": kind, "version": int(version)} if kind == FORMAT and version > VERSION:
                raise ValueError(f"{self._folder} is from a later release. Upgrade deepforest-gpu.")
            case {"format": kind, "seed": int(seed), "fit": dict()} if kind == FORMAT and seed >= 0:
                return dict(manifest)
        raise ValueError(f"{path} is damaged, or is no checkpoint of ours. Use another folder.")

    def _claim(self, fit: dict[str, str], seed: Seed) -> None:
        manifest = self._manifest()
        drafts = {path for pattern in DRAFTS for path in self._folder.glob(pattern)}
        if manifest is None:
            if set(self._folder.glob("*")) - drafts:
                raise ValueError(f"{self._folder} holds other files. Use a new or empty folder.")
            self._folder.mkdir(parents=True, exist_ok=True)
            manifest = {"format": FORMAT, "version": VERSION, "seed": seed.root, "fit": fit}
            with replacing(self._folder / MANIFEST) as draft:
                draft.write_text(json.dumps(manifest, indent=1), encoding="utf-8")
        elif changed := {name for name, _ in fit.items() ^ manifest["fit"].items()}:
            raise ValueError(
                f"The checkpoint in {self._folder} is of a fit that differs in"
                f" {', '.join(sorted(changed))}. Use another folder, or delete that one."
            )
        for draft in drafts:
            draft.unlink(missing_ok=True)


def _read(path: Path, order: dict[str, Any], view: View, training: TrainingSet) -> Trees | None:
    if not path.exists():
        return None
    try:
        document, tensors = file.read(path)
        if document["order"] != order:
            raise ValueError("it is another forest")
        trees: Trees = Codec(tensors).decode(document["trees"], Trees)
        answers = training.answers
        checks.check_trees(trees, view.n_features, answers.n_classes, answers.n_targets)
        checks.require(len(trees.arrays.fold_starts) == len(training.fold_sizes) + 1, "folds")
    except (ValueError, LookupError, TypeError) as error:
        warnings.warn(f"{path} cannot be used: {error}. The fit goes on from there.", stacklevel=2)
        return None
    return trees
