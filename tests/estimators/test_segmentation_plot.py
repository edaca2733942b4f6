"""`plot_segmentation` colours each labelled position by its class, and leaves the others clear."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from deepforest_gpu import DeepForestSegmenter, plot_segmentation


def legend_of(ax):
    legend = ax.get_legend()
    pairs = zip(legend.get_texts(), legend.get_patches(), strict=True)
    return {text.get_text(): patch.get_facecolor()[:3] for text, patch in pairs}


@pytest.mark.parametrize("shape", [(4, 6), (4, 6, 3), (4, 6, 200)])
def test_strokes_are_drawn_over_an_image_in_the_colours_of_the_classes(shape, rng):
    strokes = np.full((4, 6), -1)
    strokes[0], strokes[3] = 7, 2
    ax = plot_segmentation(rng.random(shape), strokes, classes=[1, 2, 7], ax=Figure().subplots())
    overlay, colours = ax.images[1].get_array(), legend_of(ax)
    assert list(colours) == ["1", "2", "7"]
    np.testing.assert_allclose(overlay[[0, 3], 0, :3], [colours["7"], colours["2"]])
    np.testing.assert_array_equal(overlay[..., 3] > 0, strokes >= 0)


def test_a_recording_gets_a_line_for_each_channel_over_its_labels():
    frame = pd.DataFrame({"pulse": [60, 90, np.nan, 120], "flat": 1.0})
    ax = plot_segmentation(frame, ["rest", None, "run", "run"], ax=Figure().subplots())
    assert [label.get_text() for label in ax.get_yticklabels()] == ["pulse", "flat"]
    np.testing.assert_allclose(ax.lines[0].get_ydata(), [-0.45, 0, np.nan, 0.45], atol=1e-6)
    overlay = ax.images[0].get_array()[0]
    np.testing.assert_allclose(overlay[3, :3], legend_of(ax)["run"])
    assert (overlay[:, 3] > 0).tolist() == [True, False, True, True]


def test_a_model_or_several_images_are_refused():
    image, mask = np.zeros((4, 6)), np.zeros((4, 6), int)
    with pytest.raises(ValueError, match="Pass X and its labels"):
        plot_segmentation(DeepForestSegmenter(), image)
    with pytest.raises(ValueError, match="Choose one"):
        plot_segmentation([image] * 2, [mask] * 2)
