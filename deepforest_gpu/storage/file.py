"""One safetensors file: arrays, and a JSON document about them."""

import json
import os
import zlib
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..trees.limits import MOST_FILE_BYTES, check_limit
from .replacing import replacing

FORMAT, VERSION = "deepforest-gpu", 1

Tensors = dict[str, NDArray[Any]]


def write(path: str | PathLike[str], document: Any, tensors: Tensors) -> None:
    from safetensors import SafetensorError
    from safetensors.numpy import save_file

    check_limit(sum(own.nbytes for own in tensors.values()), MOST_FILE_BYTES, "bytes in the model")
    text = json.dumps(document, separators=(",", ":"))
    metadata = {"format": FORMAT, "version": str(VERSION), "model": text}
    metadata["checksum"] = _checksum(text, tensors)
    try:
        with replacing(path) as draft:
            save_file(tensors, draft, metadata)
    except SafetensorError as error:
        raise OSError(f"{path} could not be written: {error}") from None


def read(path: str | PathLike[str]) -> tuple[Any, Tensors]:
    from safetensors import SafetensorError, safe_open

    with Path(path).open("rb") as file:  # raises the usual errors, which name the path
        check_limit(os.fstat(file.fileno()).st_size, MOST_FILE_BYTES, "bytes in the file")
    try:
        with safe_open(path, framework="numpy") as opened:
            metadata = opened.metadata() or {}
            if metadata.get("format") != FORMAT:
                raise ValueError("it holds no model of ours")
            if metadata["version"] != str(VERSION):
                raise ValueError(
                    f"it has format version {metadata['version']}, and this release reads"
                    f" {VERSION}. Upgrade deepforest-gpu"
                )
            names = opened.keys()
            tensors = {
                name: np.require(opened.get_tensor(name), None, ["A", "C"]) for name in names
            }
    except SafetensorError as error:
        raise ValueError(f"it is not a whole safetensors file ({error})") from None
    if metadata["checksum"] != _checksum(metadata["model"], tensors):
        raise ValueError("it is damaged, since its checksum does not match")
    return json.loads(metadata["model"]), tensors


def _checksum(text: str, tensors: Tensors) -> str:
    running = zlib.crc32(text.encode())
    for name in sorted(tensors):
        running = zlib.crc32(tensors[name].reshape(-1).view(np.uint8).data, running)
    return f"{running:08x}"
