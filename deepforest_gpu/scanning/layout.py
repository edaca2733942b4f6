"""Reads the axes of a sample. Inside, every sample is (height, width, channels).

A sequence is an image of height 1.
"""

from ..trees.records import Array

LAYOUTS = ("T", "TC", "CT", "HW", "HWC", "CHW")
# Two axes are an image's unless one is more than this many times the other.
IMAGE_ASPECT = 3


def choose_layout(layout: str, shape: tuple[int, ...]) -> str:
    if layout != "auto":
        if len(layout) != len(shape):
            raise ValueError(
                f"layout={layout!r} has {len(layout)} axes, but a sample has shape {shape}."
                " Flattened samples need sample_shape."
            )
        return layout
    match shape:
        case (_,):
            return "T"
        case (first, last) if max(shape) <= IMAGE_ASPECT * min(shape):
            return "HW"
        case (first, last):
            return "CT" if first < last else "TC"
        case (first, _, last):
            return "CHW" if first < last and first <= shape[1] else "HWC"
    raise ValueError(f"A sample has shape {shape}, but at most 3 axes can be scanned.")


def is_sequence(layout: str) -> bool:
    return "T" in layout


def image_shape(shape: tuple[int, ...], layout: str) -> tuple[int, int, int]:
    lengths = dict(zip(layout.replace("T", "W"), shape, strict=True))
    return lengths.get("H", 1), lengths["W"], lengths.get("C", 1)


def from_image(image: Array, layout: str) -> Array:
    """One sample, from (height, width, channels) back to its own axes."""
    axes = layout.replace("T", "W")
    absent = "".join(axis for axis in "HWC" if axis not in axes)
    return image.transpose(["HWC".index(axis) for axis in axes + absent])[(..., *[0] * len(absent))]


def as_images(samples: Array, layout: str) -> Array:
    """A view of shape (n_samples, height, width, channels)."""
    axes = layout.replace("T", "W")
    absent = "".join(axis for axis in "HWC" if axis not in axes)
    samples = samples[(..., *[None] * len(absent))]
    return samples.transpose(0, *(1 + (axes + absent).index(axis) for axis in "HWC"))


def by_position(shape: tuple[int, ...], layout: str, samples: Array) -> Array:
    """Samples of this shape, perhaps flattened, as (n_samples, height x width, channels)."""
    images = as_images(samples.reshape(len(samples), *shape), layout)
    return images.reshape(len(images), -1, images.shape[3])
