"""The command predicts each row of a file as it would alone, and leaves none out."""

from functools import cache
from pathlib import Path

import pandas as pd
import pytest
from command_line import LABELS, TABLE, fit, run
from hypothesis import given, settings
from hypothesis import strategies as st

LINES = st.builds(
    "{},{},{}\n".format,
    st.sampled_from(["0", "1", "2", "-1.5", ""]),
    st.sampled_from(["a", "b", "Max", "Sum of parts", ""]),
    st.sampled_from(["3%", "9.5%", "0%", ""]),
)


@pytest.mark.slow
def test_a_line_is_predicted_alone_as_in_any_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shares = pd.Series(range(len(TABLE))).map(lambda row: f"{row % 11}%")
    TABLE.assign(share=shares, y=LABELS).to_csv("train.csv", index=False)
    fit("train.csv -t y")

    @cache
    def predictions(*lines):
        Path("new.csv").write_text("".join(["size,town,share\n", *lines]))
        return run("predict model new.csv --probabilities").stdout.splitlines()[1:]

    @settings(max_examples=25, derandomize=True, deadline=None, database=None)
    @given(st.lists(LINES, min_size=2, max_size=5))
    def check(lines):
        alone = [own for line in lines for own in predictions(line)]
        assert len(alone) == len(lines) and predictions(*lines) == alone

    check()
