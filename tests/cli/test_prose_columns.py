"""The command reads a table's columns of prose."""

import pandas as pd
import pytest
from command_line import fit, output, run
from made_up_text import reviews

pytestmark = [pytest.mark.usefixtures("empty_folder"), pytest.mark.slow]


def test_sentences_are_prose_and_short_texts_can_be_named(rng):
    texts, y = reviews(rng, 80)
    texts[2], texts[3] = "", f'{texts[3]}, "really"\nand again'
    table = pd.DataFrame({"review": texts, "tag": rng.choice(["a b", "c"], 80), "y": y})
    table.to_csv("train.csv", index=False)
    assert "review  prose\n  tag     text" in fit("train.csv --target y").output
    assert "review  prose\n  tag     prose" in fit("train.csv --target y --prose tag").output
    assert output("predict model train.csv").prediction[3:].tolist() == y[3:].tolist()
    assert output("explain model train.csv --class 1")["contribution_review: superb"][1] > 0
    assert "'review: superb'" in run("inspect model").output
    assert "review  text" in fit("train.csv --target y --text review").output
    assert "--prose names 'y'" in fit("train.csv --target y --prose y", code=1).output
