"""Reads image files into one array."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps

from ... import defaults
from ...encoders.scan import Pair
from ..messages import counted

MAX_SIDE = 256  # of the size that training images are brought to
GREY_MODES, DEEP_MODES = ("1", "L", "LA"), ("I", "F", "I;16", "I;16B", "I;16L")


def common_shape(images: list[Path]) -> tuple[int, ...]:
    """The shape to read images at. Unless all are grey, it ends with the number of channels."""
    sizes, channels = _sizes_and_channels(images)
    size = np.quantile(sizes, defaults.scans.SIZE_QUANTILE, axis=0, method="higher")
    height, width = np.rint(size * min(1, MAX_SIDE / size.max())).clip(1).astype(int).tolist()
    return height, width, *channels


def _sizes_and_channels(images: list[Path]) -> tuple[list[Pair], tuple[int, ...]]:
    """Each image's upright size; and the number of channels that suits all, unless all are grey."""
    bands = {_count_bands(path) for path in images}
    n_bands = bands.pop() if len(bands) == 1 else 0
    sizes, modes = [], set()
    for path in images:
        if n_bands:
            sizes.append(_read_bands(path)[0].size[::-1])
            continue
        with opened(path) as image:
            is_turned = image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
            # Pillow gives a TIFF's size as it is after turning.
            sizes.append(image.size if is_turned and image.format != "TIFF" else image.size[::-1])
            modes.add(image.mode)
    is_grey = not n_bands and modes <= {*GREY_MODES, *DEEP_MODES}
    return sizes, () if is_grey else (n_bands or 3,)


def read_whole(
    path: Path,
    n_channels: int | None,
    size: tuple[int, ...] | None = None,
    mask: Path | None = None,
) -> NDArray[Any]:
    """Reads an image at its own size, as (height, width, channels).

    Without `n_channels` it keeps its own. A `size` is that of its `mask`, which it must have too.
    """
    values = _read_stack(path)
    if values is None:
        (own_size,), own = _sizes_and_channels([path])
        values = _read((*own_size, n_channels or (*own, 1)[0]), path)
    elif values.shape[1:] == size or (not size and len(values) == n_channels):
        values = np.moveaxis(values, 0, 2) if values.shape[:2] != size else values
    if size and values.shape[:2] != size:
        raise ValueError(f"{path} has the size {values.shape[:2]}, but its mask {mask} has {size}.")
    if n_channels and values.shape[2] != n_channels:
        raise ValueError(f"{path} has {counted(values.shape[2], 'band')}, but needs {n_channels}.")
    return values


def _read_stack(path: Path) -> NDArray[Any] | None:
    """The values of a TIFF file that has several pages, or numbers that Pillow cannot read.

    They have three axes, of which the first or the last is the bands. Other images give None.
    """
    if path.suffix.lower() not in (".tif", ".tiff"):
        return None
    with opened(path, tifffile.TiffFile) as file:
        pages, first = [page for page in file.pages if not page.is_reduced], file.pages.first
        pages = [page for page in pages if page.shape == first.shape]
        if first.samplesperpixel > 1 or (len(pages) == 1 and first.bitspersample <= 32):
            return None
        values = np.stack([page.asarray() for page in pages])
    return _on_byte_scale(values)


def read_images(images: list[Path], shape: tuple[int, ...]) -> NDArray[Any]:
    """`shape` is (height, width), or that and the number of channels."""
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return np.array(list(pool.map(partial(_read, shape), images)))


def _read(shape: tuple[int, ...], path: Path) -> NDArray[Any]:
    if shape[2:] == (_count_bands(path),):
        return np.dstack(
            [np.asarray(band.resize((shape[1], shape[0]))) for band in _read_bands(path)]
        )
    if not (mode := {(): "L", (1,): "L", (3,): "RGB", (4,): "RGBA"}.get(shape[2:])):
        raise ValueError(f"{path} is no TIFF file with the {shape[2]} bands that the model reads.")
    with opened(path) as file:
        file.draft(None, (2 * max(shape[:2]),) * 2)  # a large JPEG is quicker to decode small
        image = ImageOps.exif_transpose(file)
        if image.mode in DEEP_MODES:  # on the scale of bytes, but with all their bits
            image = image.convert("F").point(lambda value: value / (1 if file.mode == "F" else 257))
        elif image.has_transparency_data and mode != "RGBA":
            white = Image.new("RGBA", image.size, "white")
            image = Image.alpha_composite(white, image.convert("RGBA"))
        image = image if (image.mode, mode) == ("F", "L") else image.convert(mode)
        return np.asarray(image.resize((shape[1], shape[0]))).reshape(shape)


def _count_bands(path: Path) -> int:
    """The bands of a TIFF file that Pillow would not read in full, and 0 for any other image."""
    if path.suffix.lower() not in (".tif", ".tiff"):
        return 0
    with opened(path, tifffile.TiffFile) as file:
        page = file.pages.first
    is_plain = page.samplesperpixel == 1 or (page.samplesperpixel, page.bitspersample) == (3, 8)
    # Pillow knows more compressions, but only for pictures in colour or with transparency.
    is_picture = page.photometric == tifffile.PHOTOMETRIC.RGB and 0 not in page.extrasamples
    needs_pillow = is_picture and page.compression not in tifffile.TIFF.DECOMPRESSORS
    are_bands = page.photometric in (tifffile.PHOTOMETRIC.MINISBLACK, tifffile.PHOTOMETRIC.RGB)
    return 0 if is_plain or needs_pillow or not are_bands else int(page.samplesperpixel)


def _read_bands(path: Path) -> list[Image.Image]:
    """Each band of a TIFF file as an upright image, on the scale of bytes but with all its bits."""
    with opened(path, tifffile.TiffFile) as file:
        page = file.pages.first
        values = np.moveaxis(page.asarray(), page.axes.index("S"), 0)
        orientation = int(page.tags.valueof("Orientation", 1))
    bands = list(map(Image.fromarray, _on_byte_scale(values)))
    for band in bands:
        band.getexif()[ExifTags.Base.Orientation] = orientation
    return list(map(ImageOps.exif_transpose, bands))


def _on_byte_scale(values: NDArray[Any]) -> NDArray[np.float32]:
    scale = 257 if values.dtype.kind in "iu" and values.itemsize > 1 else 1
    return values.astype(np.float32) / np.float32(scale)


@contextmanager
def opened(path: Path, open_file: Callable[[Path], Any] = Image.open) -> Iterator[Any]:
    try:
        with open_file(path) as image:
            yield image
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise ValueError(f"{path} cannot be read as an image: {error}. Remove it.") from None
