"""Runs us beside our peers, and writes the tables and plots in docs/."""

import argparse
import math
from pathlib import Path

import calibration
import cluster_fits
import explaining
import one_row
import reading
import reviews
import scaling
import scan_quality
import sections
import segmenting
import sound
import suites
from report import fill_in
from trials import Trials

from deepforest_gpu.engines.cuda.driver import NoGpuError, find_driver

SUITES = "series", "catboost", "validation"
EXPLAINING = "explain_times", "explain_exact", "explain_causes", "explain_likeness"
UNTIMED = "intervals", "multilabel", "depth", "untidy"
ON_CPU = (
    *SUITES,
    *UNTIMED,
    *EXPLAINING,
    "tables",
    "boosting",
    "diamonds",
    "scans",
    "sound",
    "text",
    "positions",
    "encodings",
    "forests",
    "level",
    "scanning",
    "growth",
    "tenfold",
    "reading",
    "one_row",
    "workers",
    "large_fit",
)
# Last, since the emulator takes the place of any GPU for the rest of the process.
EMULATED = ("host_fits", "host", "counts", "kernels")
MODULES = (
    reviews,
    sections,
    suites,
    calibration,
    cluster_fits,
    explaining,
    reading,
    one_row,
    scaling,
    scan_quality,
    segmenting,
    sound,
)
ON_GPU = ("gpu", "gpu_positions")
SCALING = ("limits", "repeats")


def gpu_name() -> str | None:
    try:
        return find_driver().gpus[0].name
    except NoGpuError:
        return None


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__)
    known = *ON_CPU, *SCALING, *EMULATED, *ON_GPU, "quick"
    arguments.add_argument("sections", nargs="*", help=f"of {', '.join(known)}; by default all")
    arguments.add_argument("--data", type=Path, default=Path(), help="the folder of .npz files")
    arguments.add_argument(
        "--row-seconds",
        type=float,
        default=math.inf,
        help="a row that took this long gets no more seeds",
    )
    options = arguments.parse_args()
    if unknown := set(options.sections) - set(known):
        arguments.error(f"unknown sections: {', '.join(unknown)}")
    trials, card = Trials(options.data, options.row_seconds), gpu_name()
    for name in options.sections or (*ON_GPU * bool(card), *ON_CPU, *SCALING, *EMULATED):
        module = next(one for one in MODULES if hasattr(one, name))
        text = getattr(scaling, name)() if name in SCALING else getattr(module, name)(trials)
        text = f"On one {card}:\n\n{text}" if name in (*ON_GPU, "quick") else text
        print(text, end="\n\n", flush=True)
        if name != "quick":
            fill_in(name, text)


if __name__ == "__main__":
    main()
