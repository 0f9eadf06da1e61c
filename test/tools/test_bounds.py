"""A benchmark fails, and says why, exactly when a figure is worse than its bound."""

import math

import pandas as pd
import pytest
from bagsight.tools.bench.bounds import at_least, at_most, cells


def test_figures_within_their_margins_pass_in_silence(capsys):
    assert at_least("NAUC", {"areas": 0.595, "objects": 1}, {"areas": 0.6, "objects": 0.9}, 0.01)
    assert at_most("Seconds", {"map": 3.4}, {"map": 2}, margin=0.5, factor=1.5)
    assert capsys.readouterr().out == ""


def test_each_worse_figure_is_named_with_its_bound(capsys):
    table = pd.DataFrame({"areas": [0.5], "objects": [0.9]}, index=["auto"])
    recorded = cells({"auto": (0.6, 0.9)}, ("areas", "objects"))
    assert not at_least("NAUC", table.stack(), recorded, 0.01)
    assert not at_most("Seconds", {"map": 3.6}, {"map": 2}, margin=0.5, factor=1.5)
    assert capsys.readouterr().out.splitlines() == [
        "WORSE: NAUC, ('auto', 'areas'): 0.5. It must be at least 0.59, and was 0.6.",
        "WORSE: Seconds, map: 3.6. It must be at most 3.5, and was 2.",
    ]


@pytest.mark.parametrize("check", [at_least, at_most])
@pytest.mark.parametrize("figures", [{}, {"areas": math.nan}])
def test_a_figure_that_was_not_measured_fails(check, figures):
    assert not check("NAUC", figures, {"areas": 0.6})
