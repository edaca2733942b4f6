"""Finds the mask that belongs to each image."""

import re
from pathlib import Path

from ..messages import counted, listed, warn
from .folders import find_samples
from .paths import check_data, format_of

MASK_ENDING = re.compile(r"[-_. ](mask|label|seg|gt)s?$", re.IGNORECASE)


def find_images(path: Path) -> dict[Path, Path]:
    """Returns the images of a folder, or one image, each with its path within the folder."""
    check_data(path)
    files = find_samples(path, "image") if path.is_dir() else [path]
    if format_of(files[0]) != "image":
        raise ValueError(f"{path} is neither an image nor a folder of images.")
    return {file: file.relative_to(path if path.is_dir() else path.parent) for file in files}


def pair_with_masks(data: Path, masks: Path) -> dict[Path, Path]:
    """Returns each image's mask, which has its name but for the suffix and any ending like _mask.

    Masks may lie among the images, or in a folder inside theirs.
    """
    images, found = find_images(data), find_images(masks)
    if data.samefile(masks):
        found = {file: name for file, name in found.items() if MASK_ENDING.search(file.stem)}
    taken = {file.resolve() for file in found}
    images = {file: name for file, name in images.items() if file.resolve() not in taken}
    if not (found and images):
        raise ValueError(f"No image in {data} has a mask in {masks}, such as a_mask.png for a.png.")
    if data.is_file() and masks.is_file():
        return {data: masks}
    by_name: dict[str, list[Path]] = {}
    for file, name in images.items():
        by_name.setdefault(_key(name), []).append(file)
    pairs: dict[Path, Path] = {}
    for mask, name in found.items():
        owners = by_name.get(_key(name)) or by_name.get(MASK_ENDING.sub("", _key(name)), [])
        if not owners and data.is_dir():
            raise ValueError(f"The mask {mask} has no image of the same name in {data}.")
        for image in owners:
            if len(owners) > 1 or pairs.setdefault(image, mask) != mask:
                rivals = owners if len(owners) > 1 else [pairs[image], mask]
                raise ValueError(f"{listed(list(map(str, rivals)))} have one name. Remove one.")
    if not pairs:
        raise ValueError(f"{data} has no mask of the same name in {masks}.")
    if alone := [str(name) for file, name in images.items() if file not in pairs]:
        warn(f"Left out {counted(len(alone), 'image')} with no mask: {listed(alone, 3)}.")
    return dict(sorted(pairs.items()))


def _key(name: Path) -> str:
    return name.with_suffix("").as_posix().lower()
