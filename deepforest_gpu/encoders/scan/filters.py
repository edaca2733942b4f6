"""Describes an image by how strongly its windows respond to filters that were learned from them.

Each stage whitens the windows of a map, multiplies them by its filters, and pools the responses in
a few cells. Pooled more finely, the same responses are the map that the next stage scans.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ... import defaults
from ...core import Array, Floats, Seed, State, abi, read, read_array, read_list, require, slices
from ...engines import Engine, take_rows
from .filter_learning import learn_filters, learn_reduction, learn_whitening, take_windows
from .filter_maps import cell_shares, first_maps, next_maps, write_cell_codes
from .filter_plan import TOP_RESPONSE, FilterPlan, FilterSpec
from .filter_windows import Projection, apply_filters, window_view
from .geometry import Pair

TILE_BYTES = {"cpu": 2**23, "cuda": 2**28}  # for each thread's cache, or to fill a GPU


@dataclass(frozen=True)
class FilterStage:
    spec: FilterSpec
    reduction: Projection | None  # of the map's channels, if the windows read fewer
    whitening: Projection
    filters: NDArray[np.int8]  # (n_filters, n_components)
    threshold: int

    @classmethod
    def fit(cls, engine: Engine, spec: FilterSpec, maps: Array, seed: Seed) -> Self:
        reduction = None
        if spec.n_channels < spec.n_inputs:
            pixels = window_view(engine, maps, 1)
            reduction = learn_reduction(engine, take_windows(engine, pixels), spec.n_channels)
        taken = take_windows(engine, _windows(engine, spec, reduction, maps))
        whitening = learn_whitening(engine, taken, spec.n_components)
        rows = whitening.apply(engine, taken[:, None, None, None, :-1])
        filters = learn_filters(engine, rows, spec.n_filters, seed)
        threshold = round(defaults.images.FILTER_THRESHOLD * spec.deviation)
        return cls(spec, reduction, whitening, filters, threshold)

    def respond(self, engine: Engine, maps: Array) -> Array:
        """Returns the spec's `responses` to the maps."""
        view = _windows(engine, self.spec, self.reduction, maps)
        rows = self.whitening.apply(engine, view, side=2)
        responses = self.spec.responses(len(maps)).empty(engine.arrays)
        apply_filters(engine, rows, engine.resident(self.filters), self.threshold, responses)
        return responses

    def to_state(self) -> State:
        spec = self.spec
        return {
            "size": list(spec.size),
            "n_inputs": spec.n_inputs,
            "n_channels": spec.n_channels,
            "window": spec.window,
            "cells": list(spec.cells),
            "reduction": None if self.reduction is None else self.reduction.to_state(),
            "whitening": self.whitening.to_state(),
            "filters": self.filters,
            "threshold": self.threshold,
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        """The caller must check its spec, by `FilterPlan.is_sound`."""
        filters = read_array(state, "filters", np.int8, None, None)
        n_inputs, n_channels, window, threshold = (
            read(state, key, int) for key in ("n_inputs", "n_channels", "window", "threshold")
        )
        size, cells = _read_pair(state, "size"), _read_pair(state, "cells")
        spec = FilterSpec(size, n_inputs, n_channels, window, filters.shape[1], len(filters), cells)
        is_short = (np.abs(filters, dtype=np.int16) <= abi.FILTER_LENGTH).all()
        require(is_short and 0 <= threshold <= TOP_RESPONSE, "filters")
        whitening = Projection.from_state(
            state["whitening"], spec.n_components, spec.n_window_values
        )
        reduction = None
        if n_channels != n_inputs:
            reduction = Projection.from_state(read(state, "reduction", dict), n_channels, n_inputs)
        return cls(spec, reduction, whitening, filters, threshold)


@dataclass(frozen=True)
class FilterBank:
    """Turns an image into codes, in the order of stage, cell, sign and filter.

    A code is the square root of a cell's mean response, from 0 to 254. Images are int16 of shape
    (n_samples, n_planes, height, width), in C order on the device, as `Signals.resized` is. Only
    the first `plan.n_channels` planes are read.
    """

    plan: FilterPlan
    stages: list[FilterStage]

    @classmethod
    def fit(cls, engine: Engine, plan: FilterPlan, images: Array, seed: Seed) -> Self:
        # All the first maps are smaller than a copy of some of the images.
        maps = first_maps(engine, images, plan, 1)
        maps = take_rows(
            engine, maps, seed.child("images").choice(len(maps), plan.n_learned(len(maps)))
        )
        stages: list[FilterStage] = []
        for index, spec in enumerate(plan.stages):
            if stages:
                maps = next_maps(engine, spec, stages[-1].respond(engine, maps))
            stages.append(FilterStage.fit(engine, spec, maps, seed.child("filters", index)))
        return cls(plan, stages)

    def write_codes(
        self, engine: Engine, images: Array, out: Array, mirrored: bool = False
    ) -> None:
        """Fills `out`, uint8 (n_samples, n_codes), which may be some columns of a wider matrix.

        If `mirrored`, an image's responses are averaged with those of its left-right mirror image.
        """
        n_views, kind = 1 + mirrored, engine.device.partition(":")[0]
        n_bytes = TILE_BYTES[kind] * (engine.n_threads if kind == "cpu" else 1)
        n_bytes = int(min(n_bytes, engine.memory_budget / 4))
        for tile in slices(len(images), max(1, n_bytes // (n_views * self.plan.working_bytes))):
            maps = first_maps(engine, images[tile], self.plan, n_views)
            responses = None
            for stage, columns in zip(self.stages, self.plan.code_slices, strict=True):
                if responses is not None:
                    maps = next_maps(engine, stage.spec, responses)
                responses = stage.respond(engine, maps)
                write_cell_codes(engine, stage.spec, responses, out[tile, columns])

    def spread(self, values: Floats, mirrored: bool = False) -> Floats:
        """Shares a value for each code, (..., n_codes), among the pixels of that code's cell.

        The result is (..., height, width, n_channels), and has the same sum.
        """
        (height, width), n_channels = self.plan.size, self.plan.n_channels
        pixels = np.zeros((*values.shape[:-1], height, width))
        for spec, columns in zip(self.plan.stages, self.plan.code_slices, strict=True):
            by_cell = values[..., columns].reshape(*values.shape[:-1], *spec.cells, -1).sum(axis=-1)
            downs, acrosses = cell_shares(height, spec.cells[0]), cell_shares(width, spec.cells[1])
            pixels += downs.T @ by_cell @ acrosses
        if mirrored:
            pixels = (pixels + pixels[..., ::-1]) / 2
        return np.repeat(pixels[..., None] / n_channels, n_channels, axis=-1)

    def to_state(self) -> State:
        return {"stages": [stage.to_state() for stage in self.stages]}

    @classmethod
    def from_state(cls, state: State, size: Pair, n_channels: int) -> Self:
        stages = [FilterStage.from_state(one) for one in read_list(state, "stages", dict)]
        plan = FilterPlan(size, n_channels, tuple(stage.spec for stage in stages))
        require(plan.is_sound(), "filters")
        return cls(plan, stages)


def _windows(engine: Engine, spec: FilterSpec, reduction: Projection | None, maps: Array) -> Array:
    if reduction is not None:
        maps = reduction.apply(engine, window_view(engine, maps, 1)).reshape(*maps.shape[:3], -1)
    return window_view(engine, maps, spec.window)


def _read_pair(state: State, key: str) -> Pair:
    down, across = read_list(state, key, int)
    return down, across
