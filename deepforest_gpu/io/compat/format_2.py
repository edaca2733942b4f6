"""Turns a document of format 2 into one of format 3, which names the blocks of a level's input.

A document that came from format 1 lacks the keys that format 2 added, so those are filled in too.
"""

import numpy as np

from ...core import State, read_array, read_list

CODES = ["scan", "table", "vectors"]


def upgrade(document: State) -> State:
    model = {"multilabel": None, "ranges": None} | document["model"]
    if model.get("decoder"):
        model["decoder"] = {"release_points": None} | model["decoder"]
    if "axes" in model:
        model = _scan(document["model"])
    if "block_widths" in model:
        model = _encoder(model)
    return document | {"input": _input(document["input"]), "model": model}


def _input(schema: State) -> State:
    schema = {"free_axes": [], "source": None, "channels": None} | schema
    if table := schema["table"]:
        added: State = {"marks_unseen": False, "lone_shares": None, "labels": None, "formats": {}}
        schema["table"] = added | {"vocabularies": []} | table
    if source := schema["source"]:
        # The file had one decimal mark and one order of dates, which stay in "style".
        names, units = read_list(source, "names", str), read_list(source, "units", str)
        columns = zip(names, units, read_list(source, "tops", float), strict=True)
        formats = {name: {"unit": unit, "largest": top} for name, unit, top in columns}
        schema["source"] = source | {"formats": formats, "sample_rate": 0}
        schema["source"] |= {"masks": None, "unlabelled": ""}
    return schema


def _scan(scan: State) -> State:
    scan = {"common_shape": None, "leaf_counts": None, "has_padding": True} | scan
    scan["stages"] = {"summaries": None, "filters": None, "shapelets": None, "mirrored": False}
    scan["stages"]["bands"] = scan["spectrogram"] = None
    if counts := scan["leaf_counts"]:
        old = counts["quantizer"]
        units = read_array(old, "spans", np.float64, None) / (2**14 - 1)
        quantizer = {"origins": old["lows"], "units": units, "is_even": True, "brightness": 0.0}
        scan["leaf_counts"] = counts | {"quantizer": quantizer}
    if "grains" in scan:
        scan["grains"] = [{"dilation": 1} | grain for grain in scan["grains"]]
    return scan


def _encoder(model: State) -> State:
    has_counts, has_values = model.get("reads_counts"), model["value_dtype"] is not None
    new = {
        "static": model.get("static", []),
        "scan_widths": list(filter(None, model["block_widths"])) if "scan" in model else [],
        "n_entries": model["n_augmented"],
        "value_dtype": model["value_dtype"] or "float32",
    }
    if "scan" in model:
        new["scan"] = _scan(model["scan"])
    blocks = {*CODES, *["leaf_counts"] * bool(has_counts), *["values"] * has_values}
    if cascade := model.get("cascade"):
        linear = ["leaf_counts"] if has_counts else [*CODES, "numbers"]
        levels = [_level(level, linear) for level in cascade["levels"]]
        final = cascade["final"] and {"reads_frames": False} | cascade["final"]
        new["cascade"] = cascade | {"levels": levels, "final": final}
        blocks.update(*(member["reads"] for level in levels for member in level["members"]))
    return model | new | {"blocks": sorted(blocks)}


def _level(level: State, linear_reads: list[str]) -> State:
    added: dict[str, State] = {
        "linear": {"reads": linear_reads},
        "sklearn": {"reads": [*CODES, "values"], "reads_frames": False, "reads_features": True},
    }
    members = [added.get(one["type"], {"reads": CODES}) | one for one in level["members"]]
    return {"weights": [1] * len(members), "floor": 0} | level | {"members": members}
