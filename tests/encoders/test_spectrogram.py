"""Both engines make the spectrogram that NumPy's transform gives, whatever the level or padding."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import dct

from deepforest_gpu.core.data import Ragged, dense
from deepforest_gpu.encoders.scan import SampleLayout
from deepforest_gpu.encoders.scan.lazy_spectrograms import kept_frames, spectrograms
from deepforest_gpu.encoders.scan.spectrogram_plan import TABLE_ONE, Spectrogram
from deepforest_gpu.engines import CpuEngine

RNG = np.random.default_rng(0)
SMALL = Spectrogram(frame=32, hop=10, n_bands=6, gate=1e-4)


def maps_of(X, spectrogram=SMALL, axes="T", engine=None):
    layout = SampleLayout(axes, X.shape[1:])
    return dense(spectrograms(engine or CpuEngine(1), spectrogram, X, layout))


def textbook(spectrogram, line):
    frame, centred = spectrogram.frame, line - np.sort(line)[len(line) // 2]
    frames = sliding_window_view(np.pad(centred, frame // 2), frame)[: len(line) : spectrogram.hop]
    powers = np.abs(np.fft.rfft(frames * np.hanning(frame + 1)[:-1])[:, :-1]) ** 2
    bands = powers @ (spectrogram.tables.bands.weights.T / TABLE_ONE)
    levels = np.arcsinh(bands / bands.max() * 5e5) / np.log(2)
    return dct(levels)[:, : spectrogram.n_cepstra] / 2 if spectrogram.n_cepstra else levels


@pytest.mark.parametrize(
    "spectrogram", [Spectrogram(8, 3, 2), Spectrogram(32, 10, 6, 3), Spectrogram.for_length(4000)]
)
def test_maps_are_the_logarithms_of_the_bands_powers(engine, spectrogram):
    # The tone is 50 decibels above the noise.
    X = 300 * np.sin(np.arange(301) * RNG.uniform(0.2, 2, (2, 2, 1))) + RNG.normal(
        5, 1, (2, 2, 301)
    )
    found = maps_of(X, spectrogram, "CT", engine)
    wanted = [np.hstack([textbook(spectrogram, line) for line in sample]) for sample in X]
    np.testing.assert_allclose(found, wanted, atol=0.01)
    np.testing.assert_array_equal(found, maps_of(X, spectrogram, "CT"))


@pytest.mark.parametrize("length", [512, 3000, 16_000, 661_500])
def test_bands_cover_all_frequencies_and_widen(length):
    weights, runs = Spectrogram.for_length(length).tables.bands
    assert (weights[:, 1:].sum(axis=0) > 0).all()
    assert (weights.max(axis=1) > TABLE_ONE / 2).all()
    assert np.diff(runs[-1]) > np.diff(runs[0])


def test_level_padding_and_other_clips_change_no_bit():
    clips = [RNG.integers(1, 9999, length).astype(np.float32) for length in (200, 3, 90)]
    wanted = maps_of(Ragged.of(clips, np.dtype(np.float32)))
    for filler, gain in (np.nan, 1), (0, 2.0**-15), (0, 2.0**300):
        X = np.array([np.r_[clip, np.full(230 - len(clip), filler)] for clip in clips]) * gain
        np.testing.assert_array_equal(maps_of(X)[:, :20], wanted)
    np.testing.assert_array_equal(maps_of(clips[2][None])[0], wanted[2, :9])


def test_quiet_ends_are_dropped_and_silence_is_one_frame():
    X = RNG.normal(size=(3, 400)) * 1e-4
    X[0, 100:200], X[1], X[2] = RNG.normal(size=100), 0, np.nan
    kept = kept_frames(CpuEngine(1), SMALL, X, SampleLayout("T", (400,)))
    assert kept.tolist() == [[9, 13], [0, 1], [0, 1]]
    maps, whole = maps_of(X), maps_of(X, replace(SMALL, gate=0.0))
    np.testing.assert_array_equal(maps[0, :13], whole[0, 9:22])
    assert np.isnan(maps[0, 13:]).all()
    assert (maps[1:, 0] == 0).all()


@pytest.mark.parametrize("mark", [-9999, np.nan, np.inf])
def test_a_stray_mark_is_a_missing_value(mark):
    X = np.sin(np.arange(400) * 0.7)[None]
    X[0, [50, 222]] = 0
    np.testing.assert_allclose(maps_of(np.where(X, X, mark)), maps_of(X), atol=1.5)
