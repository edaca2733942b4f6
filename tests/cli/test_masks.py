"""Masks are read as painting tools save them, and predicted masks are written in the same way."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
from command_line import figure, fit, run
from PIL import Image

from deepforest_gpu import DeepForestSegmenter
from deepforest_gpu.cli.files.images import read_whole
from deepforest_gpu.cli.files.mask_pairs import pair_with_masks
from deepforest_gpu.cli.files.masks import read_mask, read_training_masks, write_mask

pytestmark = pytest.mark.usefixtures("empty_folder")

TRUTH = np.repeat([1, 2], 12)[None].repeat(20, axis=0).astype(np.uint8)
STROKES = TRUTH * np.isin(np.arange(20), [3, 4, 5, 14, 15, 16])[:, None].astype(np.uint8)
COLOURS = np.array([[0, 0, 0, 0], [0, 0, 255, 255], [255, 0, 0, 255]], np.uint8)


def paletted(labels, order=(0, 1, 2)):
    image = Image.fromarray(np.argsort(order).astype(np.uint8)[labels])
    image.putpalette(COLOURS[list(order), :3].tobytes())
    return image


PAINTED = {  # the files, the value without a label, the kind of coding, and its two classes
    "grey": ([Image.fromarray(STROKES * 100)], "0", "grey", [100, 200]),
    "16 bits": ([Image.fromarray(STROKES.astype(np.uint16) * 300)], "0", "grey", [300, 600]),
    "palette": ([paletted(STROKES)] * 2, "0", "palette", [1, 2]),
    "two palettes": ([paletted(STROKES), paletted(STROKES, (2, 0, 1))], "black", "colour", [0, 1]),
    "colour": ([Image.fromarray(COLOURS[STROKES, :3])], "#000", "colour", [0, 1]),
    "layer": ([Image.fromarray(COLOURS[STROKES] // np.uint8([1, 1, 1, 3]))], "", "colour", [0, 1]),
}


@pytest.mark.parametrize("name", PAINTED)
def test_a_mask_is_read_and_written_in_its_own_coding(name):
    images, unlabelled, kind, classes = PAINTED[name]
    paths = [Path(f"{index}.png") for index in range(len(images))]
    for image, path in zip(images, paths, strict=True):
        image.save(path)
    coding, labels = read_training_masks(paths, unlabelled)
    assert coding.kind == kind
    np.testing.assert_array_equal(labels, [np.array([-1, *classes])[STROKES]] * len(paths))
    write_mask(wanted := np.array(classes)[TRUTH - 1], coding, Path("out.png"))
    np.testing.assert_array_equal(read_mask(Path("out.png"), coding, unlabelled), wanted)
    with Image.open("out.png") as written:
        assert written.mode == ("RGB" if kind == "colour" else images[0].mode)
        assert (
            np.asarray(written.convert("RGB"))[3].tolist()
            == np.asarray(images[0].convert("RGB"))[3].tolist()
        )


def test_the_edges_of_a_smooth_brush_get_no_label():
    down, across = np.indices((40, 40))
    cover = (9.5 - np.hypot(down - 20, across - 20)).clip(0, 1)[..., None]
    Image.fromarray((cover * [255, 0, 0] + (1 - cover) * [0, 0, 255]).astype("u1")).save("a.png")
    coding, (labels,) = read_training_masks([Path("a.png")], "")
    assert coding.colours == [0x0000FF, 0xFF0000]
    np.testing.assert_array_equal(labels, np.where(cover % 1, -1, cover)[..., 0])


@pytest.mark.parametrize("bands_first", [False, True])
def test_the_bands_of_a_tiff_may_be_its_pages(rng, bands_first):
    values = rng.random((20, 24, 7), np.float32)
    tifffile.imwrite("a.tif", np.moveaxis(values, 2, 0) if bands_first else values)
    np.testing.assert_array_equal(read_whole(Path("a.tif"), None, (20, 24)), values)
    np.testing.assert_array_equal(read_whole(Path("a.tif"), 7), values)
    with pytest.raises(ValueError, match="but its mask"):
        read_whole(Path("a.tif"), None, (20, 25), Path("mask.png"))


def test_masks_are_found_by_their_names():
    Path("all/masks").mkdir(parents=True)
    for name in "a.JPG", "a_mask.png", "b.tif", "masks/B.png":
        Path("all", name).touch()
    assert pair_with_masks(Path("all"), Path("all")) == {Path("all/a.JPG"): Path("all/a_mask.png")}
    assert pair_with_masks(Path("all"), Path("all/masks")) == {
        Path("all/b.tif"): Path("all/masks/B.png")
    }
    Path("all/masks/c.png").touch()
    with pytest.raises(ValueError, match=r"c\.png has no image"):
        pair_with_masks(Path("all"), Path("all/masks"))


@pytest.mark.slow
def test_strokes_give_whole_masks(rng):
    for folder in "images", "strokes", "truth":
        Path(folder).mkdir()
    for name, mode in ("a", "L"), ("b", "RGB"):
        image = TRUTH * 80 + rng.integers(30, size=TRUTH.shape, dtype=np.uint8)
        Image.fromarray(image).convert(mode).save(f"images/{name}.png")
        Image.fromarray(COLOURS[STROKES]).save(f"strokes/{name}_mask.png")
        paletted(TRUTH).save(f"truth/{name}.png")
    assert "2 classes: '#0000ff', '#ff0000'" in fit("images --masks strokes").stdout
    run("predict model images -o found --probabilities")
    np.testing.assert_array_equal(Image.open("found/a.png"), COLOURS[TRUTH, :3])
    np.testing.assert_array_equal(tifffile.imread("found/b_probabilities.tif").argmax(2), TRUTH - 1)
    assert figure(run("evaluate model images --masks truth").stdout, "  accuracy") == 1
    assert "Labels each pixel" in run("inspect model").stdout
    for line, message in [
        ("explain model images", "no explanation"),
        ("evaluate model images", "with --masks"),
        ("predict model images", "Give --output a folder"),
        ("predict model images -o images", "is an input"),
    ]:
        assert message in run(line, 1).stderr
    model = DeepForestSegmenter(n_trees=6, max_levels=1, device="cpu")
    model.fit(image, np.array(["sea", "wood"])[TRUTH - 1]).save("model")
    run("predict model images/b.png -o one.tif")
    np.testing.assert_array_equal(tifffile.imread("one.tif"), TRUTH - 1)
