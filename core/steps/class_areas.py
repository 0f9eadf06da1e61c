"""The table of each class's area in a class map, and what the log says of it."""

from __future__ import annotations

import numpy as np
from pandas import DataFrame

from .. import log
from ..data.accuracy import Confusion
from ..data.arrays import Floats
from ..data.sources import CLASS
from ..data.style import NO_CLASS

MUCH_UNCLASSED = 0.1
FEW_SAMPLES = 20  # in a class, under which its interval is too wide to be of much use


def area_table(names: list[str], hectares: Floats, confusion: Confusion | None) -> DataFrame:
    """Return a row for each class, and last one for what has none."""
    columns = {
        CLASS: [NO_CLASS, *names],
        "value": np.arange(len(hectares)),
        "hectares": hectares,
        "percent": 100 * hectares / hectares.sum(),
    }
    if confusion:
        columns |= {
            "true_ha": confusion.areas,
            "low_ha": confusion.intervals[0],
            "high_ha": confusion.intervals[1],
            "users": confusion.users,
            "producers": confusion.producers,
            "samples": confusion.samples.round().astype(int),
        }
    return DataFrame(columns).iloc[np.roll(np.arange(len(hectares)), -1)].reset_index(drop=True)


def log_areas(areas: DataFrame, confusion: Confusion | None, is_whole: bool) -> None:
    """Log the areas and their doubts. `is_whole` if the classes seem meant for all the ground."""
    for row in areas.to_dict("records"):
        text = f"{row[CLASS]}: {log.figure(row['hectares'])} ha"
        if confusion:
            ends = log.figure(row["low_ha"]), log.figure(row["high_ha"])
            text += f" mapped, and truly {' to '.join(ends)} ha"
        log.info(f"{text}.")
    log.assume("Nodata and excluded pixels count towards no area.")
    if (share := areas["percent"].iloc[-1] / 100) > MUCH_UNCLASSED and is_whole:
        log.warn(
            f"{share:.0%} of the map is like none of the classes. If that is cloud or shadow, the "
            "areas are too small. Exclude it, or else label what it is."
        )
    if confusion:
        low, high = confusion.overall_interval
        log.info(f"Overall accuracy: {confusion.overall:.1%} ({low:.1%} to {high:.1%}).")
        log.assume("The intervals hold if the truth is a random sample within each mapped class.")
        is_scant = (areas["samples"] < FEW_SAMPLES) & (areas["percent"] > 1)
        if is_scant.any():
            log.warn(
                f"Fewer than {FEW_SAMPLES} places were checked in these mapped classes, so the "
                f"figures are rough: {log.list_some(areas[CLASS][is_scant])}."
            )
