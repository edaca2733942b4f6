"""The ranges of sequences and images.

Values alone would miss most changes of unit, since 0 to 1 lies within 0 to 255. So a sample is
judged by each channel's centre and spread, and a sequence also by its length.
"""

import math
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ... import defaults
from ...core import Floats, Seed, State, read_array, require
from ...core.data import Targets
from ...defaults.ranges import N_REFERENCES
from ...encoders.scan import SampleLayout, ScannerModel
from ...engines import CpuEngine
from .columns import span_text
from .extremes import Extremes
from .limits import Limits, MarginRule
from .measures import Measures
from .references import reference_rows

# Of a recording of an unknown length: its rate is more often the same than its duration.
N_AT_OWN_RATE = N_REFERENCES * 5 // 8


class Findings(NamedTuple):
    """What is far out in each sample. All but the last have shape (n_samples, n_channels)."""

    blanks: NDArray[np.bool_]
    centres: NDArray[np.bool_]
    spreads: NDArray[np.bool_]
    lengths: NDArray[np.bool_]  # (n_samples,)

    @property
    def rows(self) -> NDArray[np.bool_]:
        return np.asarray((self.blanks | self.centres | self.spreads).any(axis=1) | self.lengths)


class SignalCopies(NamedTuple):
    images: list[Floats]  # for each sample, (N_REFERENCES, height, width, n_channels)
    doubts: Floats
    places: list[NDArray[np.intp] | None]  # if the length was changed: each step's in the sample

    @property
    def changed(self) -> list[bool]:
        return [places is not None for places in self.places]

    def traced(self, values: Floats, layout: SampleLayout) -> Floats:
        """Adds values (n_copies, n_outputs, 1, length, n_channels) up by their steps' places."""
        traced = np.zeros((*values.shape[:2], *layout.size, layout.n_channels))
        for index, (own, total) in enumerate(zip(values, traced, strict=True)):
            places = self.places[index // N_REFERENCES]
            steps = np.arange(min(own.shape[2], total.shape[2]))
            steps = steps if places is None else places[index % N_REFERENCES]
            np.add.at(np.moveaxis(total, 2, 0), steps, np.moveaxis(own, 2, 0)[: len(steps)])
        return traced


@dataclass(frozen=True)
class SignalRanges:
    layout: SampleLayout
    length: int  # to which a sequence is brought if its own is far out
    limits: Limits  # of the columns of `Measures.table`
    known_blanks: NDArray[np.bool_]  # (2, n_channels + 1): the `Measures.blanks` of training
    ends: Floats  # (2, n_channels): the lowest and highest training values
    references: Floats  # (2, N_REFERENCES, n_channels): centres and spreads

    @classmethod
    def fit(cls, scanner: ScannerModel, measures: Measures, targets: Targets, seed: Seed) -> Self:
        layout = scanner.layout
        levels = np.array([measures.centres, np.where(measures.spreads, measures.spreads, np.nan)])
        median = np.nanmedian if np.isnan(levels).any() else np.median  # which is far quicker
        with warnings.catch_warnings(action="ignore"):  # of channels that have no value
            usual = np.nan_to_num(median(levels, axis=1, keepdims=True))
        references = levels[:, reference_rows(targets, 1, seed)[:, 0]]
        references = np.where(np.isnan(references), usual, references)
        counts = layout.n_channels, layout.n_channels, 1
        least = np.log([np.nan, defaults.ranges.FAR_GAIN, defaults.ranges.FAR_STRETCH]).repeat(
            counts
        )
        least[: layout.n_channels] = np.where(
            usual[1, 0], defaults.ranges.FAR_SHIFT * usual[1, 0], np.nan
        )
        rule = MarginRule(np.repeat(defaults.ranges.LEVEL_MARGINS, counts), least)
        limits = Limits.fit(Extremes.of(CpuEngine(1), measures.table()), len(targets), rule)
        # A spectrogram ignores a recording's level, and any silence that lengthens it.
        is_free = np.full(limits.usual.shape, scanner.spectrogram is not None)
        has_length = layout.is_sequence and layout.has_padding  # an image is only resized
        is_free[:, -1] |= not (has_length and scanner.common)
        ends = np.array([np.fmin.reduce(measures.lows), np.fmax.reduce(measures.highs)])
        blanks = np.asarray(measures.blanks().any(axis=0))
        return cls(layout, _length(scanner), limits.lifted(is_free), blanks, ends, references)

    def findings(self, measures: Measures) -> Findings:
        new = np.asarray((measures.blanks() > self.known_blanks).any(axis=1))
        blanks, count = new[:, :-1] | new[:, -1:], self.layout.n_channels
        far = self.limits.are_far(measures.table())
        centres, spreads = far[:, :count] > blanks, far[:, count:-1] > blanks
        return Findings(blanks, centres, spreads, far[:, -1] > np.isnan(measures.centres).all(1))

    def copies(self, images: Floats, channel_shares: Callable[[], Floats]) -> SignalCopies:
        """`channel_shares` says how much the model relies on each channel."""
        measures = Measures.of_block(CpuEngine(1), SampleLayout("HWC", images.shape[1:]), images)
        found, copies = self.findings(measures), SignalCopies([], np.zeros(len(images)), [])
        for row, (height, width) in enumerate(measures.sizes.tolist()):
            own, places, trust = images[row, :height, :width].astype(np.float64), None, 1.0
            if found.lengths[row]:
                own, places = _at_length(own, self.length)
                ratio = min(width, self.length) / max(width, self.length)
                trust = max(ratio, 1 - defaults.ranges.LENGTH_DOUBT)
            centres, spreads = self.references[:, :, None, None]
            with np.errstate(all="ignore"):
                gains = np.where(found.spreads[row], spreads / measures.spreads[row], 1)
                moved = (own - measures.centres[row]) * gains + centres
            own = np.where(found.centres[row] | found.spreads[row], moved, own)
            if (blanks := found.blanks[row]).any():
                own = np.where(blanks, centres + spreads * _noise(*own.shape[1:3]), own)
                trust *= 1 - channel_shares()[blanks].sum()
            copies.images.append(own)
            copies.doubts[row] = min(1 - trust, 1)
            copies.places.append(places)
        return copies

    def remarks(self, measures: Measures, names: list[str] | None) -> Iterator[str]:
        """Says what is far out in these samples, and what training had."""
        found = self.findings(measures)
        if found.lengths.any():
            lengths = measures.sizes[found.lengths, 1]
            yield (
                f"The length is {span_text(np.array([lengths.min(), lengths.max()]))}, where"
                f" training had {span_text(np.rint(np.exp(self.limits.usual[:, -1])))}."
            )
        for channel in range(self.layout.n_channels):
            name = f"Channel {names[channel] if names else channel!r}"
            name = name if self.layout.n_channels > 1 else "The signal"
            training = f"where training had values from {span_text(self.ends[:, channel])}."
            is_missing, blanks = np.isnan(measures.centres[:, channel]), found.blanks[:, channel]
            if (blanks & is_missing).any():
                yield f"{name} has no value at all, {training}"
            moved = found.centres[:, channel] | found.spreads[:, channel]
            for rows, what in ((blanks > is_missing, "is constant at"), (moved, "has values from")):
                if rows.any():
                    ends = measures.lows[rows, channel].min(), measures.highs[rows, channel].max()
                    yield f"{name} {what} {span_text(np.array(ends))}, {training}"
            if len(centres := measures.centres[found.centres[:, channel], channel]):
                now, before = (
                    np.array([centres.min(), centres.max()]),
                    self.limits.usual[:, channel],
                )
                yield f"Its median is {span_text(now)}, and was {span_text(before)}."

    def to_state(self) -> State:
        arrays = {"ends": self.ends, "references": self.references}
        return self.limits.to_state() | arrays | {"blanks": self.known_blanks.astype(np.uint8)}

    @classmethod
    def from_state(cls, state: State, scanner: ScannerModel) -> Self:
        count = scanner.layout.n_channels
        limits = Limits.from_state(state, 2 * count + 1)
        is_resized = scanner.layout.is_sequence and scanner.common
        require(is_resized or np.isinf(limits.spans[0, :, -1]).all(), "ranges")
        return cls(
            scanner.layout,
            _length(scanner),
            limits,
            read_array(state, "blanks", np.uint8, 2, count + 1) > 0,
            read_array(state, "ends", np.float64, 2, count),
            read_array(state, "references", np.float64, 2, N_REFERENCES, count),
        )


def _length(scanner: ScannerModel) -> int:
    return (scanner.common or scanner.layout).size[1]


def _at_length(sequence: Floats, length: int) -> tuple[Floats, NDArray[np.intp]]:
    """Returns copies of that length, and for each of their steps the nearest in the sequence.

    The first copies keep the sequence's rate: they are cut from it, or repeat it. The others are
    the whole of it, stretched.
    """
    own = sequence.shape[1]
    starts = np.linspace(0, own - length if own > length else own - 1, N_AT_OWN_RATE).astype(int)
    places = np.tile(np.linspace(0, own - 1, length), (N_REFERENCES, 1))
    steps = starts[:, None] + np.arange(length)
    # Mirrored repeats have no jumps, but run backwards. So half of the copies are of each kind.
    is_mirrored = steps // own * np.arange(N_AT_OWN_RATE)[:, None] % 2
    places[:N_AT_OWN_RATE] = np.where(is_mirrored, ~steps, steps) % own
    before, after = (sequence[0, side(places).astype(np.intp)] for side in (np.floor, np.ceil))
    with np.errstate(all="ignore"):
        copies = np.where(
            before == after, before, before + (after - before) * (places % 1)[..., None]
        )
    return copies[:, None], np.rint(places).astype(np.intp)


def _noise(height: int, width: int) -> Floats:
    """Fills for a blank channel, from rough to smooth. Their centres are 0 and their spreads 1."""
    keys = Seed(0).keys(N_REFERENCES * height * width) >> np.uint64(40)
    fills = keys.reshape(N_REFERENCES, height, width, 1) / 2.0**24
    for index, fill in enumerate(fills):
        for axis, size in enumerate((height, width)):
            for power in range(index * int(math.log2(size)) // N_REFERENCES):
                fill += np.roll(fill, 2**power, axis)
        fill -= np.median(fill)
        fill /= np.ptp(fill) or 1
    return fills
