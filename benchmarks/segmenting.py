"""The section on a label for every step or pixel."""

import math
from dataclasses import replace

from measure_positions import LARGE_SIDE
from report import score, table
from trials import Trials

MEMBRANES, RECORDINGS = "positions/membranes", "positions/hapt"
PEERS = {RECORDINGS: "LightGBM", MEMBRANES: "scikit-image"}
PEERS |= {f"positions/indian_pines:{masks}": "scikit-image" for masks in ("points", "tiles")}


def positions(trials: Trials) -> str:
    trials, rows, found = replace(trials, script="measure_positions.py"), [], {}
    for name, peer in PEERS.items():
        entries = [("ours", "large" if name == MEMBRANES else "positions"), (peer, "positions")]
        ours, other = trials.compare(name, entries, 3 if "pines" in name else 1)
        levels = [
            score(one) for level in range(1, 5) if not math.isnan(one := ours[f"level {level}"])
        ]
        times = (own[key] for key in ("fit", "predict") for own in (ours, other))
        scores = score(ours["score"]), ", ".join(map(str, levels)), peer, score(other["score"])
        rows.append((name.removeprefix("positions/"), ours["seeds"], *scores, *times))
        found[name] = ours
    header = "data", "seeds", "accuracy", "by level", "peer", "its accuracy"
    header += "fit, s", "its fit, s", "predict, s", "its predict, s"
    (tenth,) = trials.compare(RECORDINGS, [("ours", "a tenth")], 1)
    whole, image = found[RECORDINGS], found[MEMBRANES]
    growth = [
        (
            "Fitting `hapt`",
            whole["fit"],
            whole["positions"] / tenth["positions"],
            whole["fit"] / tenth["fit"],
            "",
        ),
        (
            f"Labelling {LARGE_SIDE:,} pixels a side",
            image["large"],
            10,
            image["large"] / image["tenth"],
            image["memory"],
        ),
    ]
    sizes = "job", "s", "times the positions of a smaller job", "times its time", "memory, MB"
    return f"{table(header, rows)}\n\n{table(sizes, growth)}"


def gpu_positions(trials: Trials) -> str:
    trials = replace(trials, script="measure_positions.py")
    (ours,) = trials.compare(MEMBRANES, [("ours", "large")], 1, "cuda")
    row = "membranes", score(ours["score"]), ours["fit"], LARGE_SIDE**2 / 1e6 / ours["large"]
    return table(("data", "accuracy", "fit, s", "megapixels a second"), [row])
