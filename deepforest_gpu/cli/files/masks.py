"""Reads masks as maps of labels, and writes predicted labels in the coding that the masks had."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageColor, ImageOps
from scipy import ndimage

from ...io.atomic import replacing
from ..messages import counted, listed, warn
from .images import DEEP_MODES, GREY_MODES, opened
from .paths import MASK_SUFFIXES
from .source import MaskCoding

NO_LABEL = -1
GREY = 0x010101  # the colour of the grey value 1
MAX_PLAIN_VALUES = 8  # a mask that has more may have been painted with a smooth brush
MAX_COLOURS = 256
BACKGROUND_SHARE = 0.8


class _Mask(NamedTuple):
    """A file's distinct values, and which of them each pixel has."""

    path: Path
    kind: str  # as in MaskCoding
    numbers: NDArray[np.int64]  # its grey values, its places in the palette, or its colours
    colours: NDArray[np.int64]  # of each of those, as 0xRRGGBB
    places: NDArray[np.int32]  # (height, width), with NO_LABEL where a pixel has none


def read_training_masks(paths: list[Path], unlabelled: str) -> tuple[MaskCoding, list[Any]]:
    """Returns the coding that suits all the masks, and their labels in it."""
    masks = [_read(path, unlabelled) for path in paths]
    kinds = {mask.kind for mask in masks}
    suffix = own if (own := paths[0].suffix.lower()) in MASK_SUFFIXES else ".png"
    pairs = {pair for one in masks for pair in zip(*map(np.ndarray.tolist, one[2:4]), strict=True)}
    palette, colours = dict(pairs), sorted({colour for _, colour in pairs})
    if kinds == {"grey"}:
        coding = MaskCoding("grey", suffix, [])
    # Painting tools give each file a palette of its own, and then only the colours agree.
    elif kinds == {"palette"} and len(pairs) == len(palette) == len(colours):
        places = range(max(palette, default=0) + 1)
        coding = MaskCoding("palette", suffix, [palette.get(one, NO_LABEL) for one in places])
    elif len(colours) <= MAX_COLOURS:
        coding = MaskCoding("colour", suffix, colours)
    else:
        raise ValueError(
            f"The masks, such as {paths[0]}, have {len(colours):,} colours. Paint each class in"
            " one plain colour, on a layer of its own, and save that layer without the image."
        )
    labels = [_labels(mask, coding) for mask in masks]
    _warn_of_background(labels, coding, unlabelled)
    return coding, labels


def read_mask(path: Path, coding: MaskCoding, unlabelled: str) -> NDArray[np.int32]:
    return _labels(_read(path, unlabelled), coding)


def write_mask(labels: NDArray[Any], coding: MaskCoding, path: Path) -> None:
    if coding.kind == "grey":
        image = Image.fromarray(labels.astype(np.min_scalar_type(max(labels.max(), 1))))
    else:
        image = Image.fromarray(labels.astype(np.uint8))
        image.putpalette(_channels(np.maximum(coding.colours, 0)).tobytes())
    with replacing(path) as draft:
        image = image.convert("RGB") if coding.kind == "colour" else image
        image.save(draft, Image.registered_extensions()[path.suffix.lower()])


def _read(path: Path, unlabelled: str) -> _Mask:
    with opened(path) as file:
        image, is_jpeg = ImageOps.exif_transpose(file), file.format == "JPEG"
        if image.mode in DEEP_MODES or not image.has_transparency_data:
            is_painted = np.ones(image.size[::-1], bool)
        else:  # a layer may be half transparent throughout
            opacity = np.asarray(image.convert("RGBA").getchannel("A"))
            is_painted = opacity > opacity.max() // 2
        kind, numbers, palette = _numbers(image)
    if is_jpeg:
        raise ValueError(f"{path} is a JPEG file, which blurs a mask's values. Save it as PNG.")
    is_painted &= numbers >= 0  # which NaN is not
    distinct, places = np.unique(numbers[is_painted], return_inverse=True)
    if (distinct % 1).any():
        raise ValueError(f"{path} holds fractions, but a mask needs a whole number for each class.")
    distinct = distinct.astype(np.int64)
    colours = palette[distinct] if kind == "palette" else distinct * (GREY if kind == "grey" else 1)
    if len(set(colours.tolist())) < len(colours):  # its palette was never meant to be seen
        kind, colours = "grey", distinct * GREY
    mask = _Mask(path, kind, distinct, colours, np.full(numbers.shape, NO_LABEL, np.int32))
    mask.places[is_painted] = places
    is_kept = ~_are_blends(mask)
    if unlabelled.isdigit():
        is_kept &= (
            colours != int(unlabelled) * GREY if kind == "colour" else distinct != int(unlabelled)
        )
    elif unlabelled:
        is_kept &= colours != _colour(unlabelled)
    places = np.append(np.where(is_kept, is_kept.cumsum() - 1, NO_LABEL), NO_LABEL)
    return _Mask(
        path, kind, distinct[is_kept], colours[is_kept], places.astype(np.int32)[mask.places]
    )


def _numbers(image: Image.Image) -> tuple[str, NDArray[Any], NDArray[np.int64]]:
    """Returns the kind of coding, a number for each pixel, and the colours of any palette."""
    palette = np.zeros(MAX_COLOURS, np.int64)
    if image.mode in ("P", "PA"):
        given = _packed(np.reshape(image.getpalette() or [], (-1, 3)))
        palette[: len(given)] = given
        return "palette", np.asarray(image.getchannel(0)), palette
    if image.mode in (*DEEP_MODES, *GREY_MODES):
        return (
            "grey",
            np.asarray(image if image.mode in DEEP_MODES else image.convert("L")),
            palette,
        )
    return "colour", _packed(np.asarray(image.convert("RGB"))), palette


def _are_blends(mask: _Mask) -> NDArray[np.bool_]:
    """Which values only lie between others, as those at the edge of a smooth brush's stroke do."""
    count, most = len(mask.numbers), mask.numbers.max(initial=0)
    # Classes that are numbered in turn are no shades, and nor are values of more than a byte.
    if count <= MAX_PLAIN_VALUES or (mask.kind == "grey" and not count < most < MAX_COLOURS):
        return np.zeros(count, bool)
    is_painted, values = mask.places != NO_LABEL, _channels(np.append(mask.colours, 0))[mask.places]
    lows, highs = (
        ndimage.minimum_filter(values, (3, 3, 1)),
        ndimage.maximum_filter(values, (3, 3, 1)),
    )
    pixels = (lows < values) & (values < highs)
    n_between, n_solid, n_all = (
        np.bincount(mask.places[is_painted & chosen], minlength=count)
        for chosen in (pixels.any(axis=2), (lows == highs).all(axis=2), True)
    )
    are_blends = (n_solid == 0) & (2 * n_between > n_all)
    if n_blended := n_all[are_blends].sum():
        warn(f"Left {counted(n_blended, 'pixel')} of {mask.path} unlabelled, as blends of colours.")
    return np.asarray(are_blends)


def _labels(mask: _Mask, coding: MaskCoding) -> NDArray[np.int32]:
    """Reads a mask by its numbers where those mean the same as the coding's, or else by colour."""
    if "grey" in (mask.kind, coding.kind) and "colour" not in (mask.kind, coding.kind):
        labels = mask.numbers.tolist()
    else:
        known = coding.colours or [GREY * value for value in range(MAX_COLOURS)]
        if unknown := [f"#{one:06x}" for one in mask.colours.tolist() if one not in known]:
            raise ValueError(
                f"{mask.path} has the colour {listed(unknown, 3)}, which the model does not know."
                " If it marks pixels without a label, name it with --unlabelled."
            )
        labels = list(map(known.index, mask.colours.tolist()))
    return np.array([*labels, NO_LABEL], np.int32)[mask.places]


def _warn_of_background(labels: list[Any], coding: MaskCoding, unlabelled: str) -> None:
    """Strokes on a plain background would teach that nearly everything is that background."""
    values, counts = np.unique(np.concatenate([one.ravel() for one in labels]), return_counts=True)
    is_whole = not unlabelled and values[0] != NO_LABEL
    if is_whole and len(values) > 2 and (share := counts.max() / counts.sum()) > BACKGROUND_SHARE:
        name = coding.name(values[counts.argmax()])
        warn(
            f"{name} covers {share:.0%} of the masks, and counts as a class. If it marks pixels"
            f" without a label, give --unlabelled '{name}'."
        )


def _colour(name: str) -> int:
    try:
        return int(_packed(np.array(ImageColor.getrgb(name)[:3])))
    except ValueError:
        raise ValueError(
            f"--unlabelled is {name!r}, but needs a number or a colour: 0, white or '#ff0000'."
        ) from None


def _packed(channels: NDArray[Any]) -> NDArray[np.int64]:
    return np.asarray(channels @ np.array([2**16, 2**8, 1]), np.int64)


def _channels(colours: NDArray[Any]) -> NDArray[np.uint8]:
    return np.asarray(colours[:, None] >> [16, 8, 0]).astype(np.uint8)
