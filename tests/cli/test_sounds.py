"""A folder of sounds gives the model that the same arrays give in Python."""

from pathlib import Path

import numpy as np
import pytest
import soundfile
from command_line import figure, fit, in_python, output, run

from deepforest_gpu import MultiGrainedScanner

pytestmark = pytest.mark.usefixtures("empty_folder")

PITCHES = {"high": 1200, "low": 600}
KINDS = [("wav", "PCM_U8"), ("WAV", "PCM_24"), ("flac", "PCM_16"), ("Flac", "PCM_24")]


def save_tone(rng, path, rate=8000, n_channels=1, subtype="PCM_16"):
    seconds = np.arange(int(rate * rng.uniform(0.08, 0.12)))[:, None] / rate
    tone = np.sin(2 * np.pi * PITCHES[Path(path).parent.name] * seconds)
    values = (tone + rng.normal(0, 0.2, (len(tone), n_channels))) * rng.uniform(0.1, 0.5)
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, values, rate, subtype)
    return soundfile.read(path, dtype="float32")[0]


@pytest.mark.slow
def test_a_folder_of_sounds_gives_pythons_model_and_reads_any_rate(rng):
    labels = np.repeat(list(PITCHES), 10)
    clips = [save_tone(rng, f"train/{one}/{index:02}.wav") for index, one in enumerate(labels)]
    Path("train/low/._10.wav").touch()
    Path("train/low/cover.jpg").touch()
    for label in PITCHES:  # unless they are resampled, the high tones pass for low ones
        for index, (suffix, subtype) in enumerate(KINDS):
            rate = 44_100 if index else 16_000
            save_tone(rng, f"test/{label}/{index}.{suffix}", rate, 1 + index % 2, subtype)
    result = fit("train --validation test")
    assert "Left out 1 file of train as no sound: 'low/cover.jpg'" in result.stderr
    assert "Read 20 clips, at 8,000 Hz" in result.stdout
    assert figure(run("evaluate model test").stdout, "  accuracy") == 1
    assert output("predict model test/high/0.wav").to_numpy().tolist() == [["0.wav", "high"]]
    assert "Sample rate: 8,000 Hz" in run("inspect model").stdout
    model = in_python().fit(clips, labels)
    found = output("predict model train --probabilities").iloc[:, 2:]
    np.testing.assert_array_equal(found, model.predict_proba(clips))


@pytest.mark.parametrize("layout", ["T", "CT"])
def test_a_model_from_python_reads_sounds_too(rng, layout):
    labels, count = np.repeat(list(PITCHES), 5), len(layout)
    paths = [f"all/{label}/{index}.wav" for index, label in enumerate(labels)]
    clips = [save_tone(rng, path, n_channels=count).T * 32768 for path in paths]
    model = in_python(scanner=MultiGrainedScanner(n_ferns=9, layout=layout)).fit(clips, labels)
    model.save("model")
    found = output("predict model all --probabilities").iloc[:, 2:]
    np.testing.assert_array_equal(found, model.predict_proba(clips))


def test_a_bad_clip_is_named(rng):
    for label in PITCHES:
        save_tone(rng, f"train/{label}/good.wav")
    bad = Path("train/low/bad.wav")
    for content, cause in (b"", "it is empty"), (b"RIFF and no more", ""):
        bad.write_bytes(content)
        assert f"{bad} cannot be read as sound: {cause}" in fit("train", 1).stderr
    soundfile.write(bad, np.zeros(0), 8000)
    assert f"{bad} is empty" in fit("train", 1).stderr
    assert "Give a folder" in fit("train/low/good.wav", 1).stderr
