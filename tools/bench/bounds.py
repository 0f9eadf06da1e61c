"""Bounds that make a benchmark fail if one of its figures gets worse.

A benchmark records the figures that it last measured, and allows each a margin for noise. When a
figure improves, record the new one in the benchmark and in docs/benchmarks.md. Seconds are the
exception: they are recorded on the slowest machine in use, which takes up to twice as long.
"""

import math
from collections.abc import Mapping
from typing import Any, Union

import pandas as pd

Figures = Union[Mapping[Any, float], pd.Series]

NAUC_NOISE = 0.01  # rounding on another machine can lead a learner to another local minimum
TIME_NOISE = 1.5  # a factor, since times vary by a fifth between runs, and more between machines


def at_least(title: str, figures: Figures, recorded: Figures, margin: float = 0) -> bool:
    """Return whether no figure is more than a margin under its record. Print any that is."""
    passed = True
    for name, record in recorded.items():
        figure = figures.get(name, math.nan)
        bound = record - margin
        if math.isnan(figure) or figure < bound:
            _print_failure(title, name, figure, f"at least {bound:.4g}", record)
            passed = False
    return passed


def at_most(
    title: str, figures: Figures, recorded: Figures, margin: float = 0, factor: float = 1
) -> bool:
    """Return whether no figure is over its record times a factor, plus a margin. Print any."""
    passed = True
    for name, record in recorded.items():
        figure = figures.get(name, math.nan)
        bound = record * factor + margin
        if math.isnan(figure) or figure > bound:
            _print_failure(title, name, figure, f"at most {bound:.4g}", record)
            passed = False
    return passed


def cells(rows: Mapping[str, tuple[float, ...]], columns: tuple[object, ...]) -> Figures:
    """Name each figure of a table by its row and column, as `DataFrame.stack` does."""
    return pd.DataFrame.from_dict(dict(rows), orient="index", columns=list(columns)).stack()


def _print_failure(title: str, name: object, figure: float, bound: str, record: float) -> None:
    print(f"WORSE: {title}, {name}: {figure:.4g}. It must be {bound}, and was {record:.4g}.")
