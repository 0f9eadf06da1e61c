"""The classes of any raster of whole numbers: how much there is of each, and random pixels."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from pandas import DataFrame, concat, factorize
from rasterio.windows import Window

from ...data.arrays import Floats, Indices
from ...errors import BagsightError
from ...progress import steps
from ..raster.masked import tiles
from ..raster.sample import read_squares
from ..raster.scene import Scene
from .score_map import M2_PER_HA

MAX_VALUES, LARGEST_VALUE = 256, 2**53


@dataclass(frozen=True, eq=False)
class Census:
    """The `values` of a class map in ascending order, with the `pixels` and `hectares` of each."""

    values: Indices
    pixels: Indices
    hectares: Floats


def take_census(scene: Scene) -> Census | None:
    """Count a map's classes. Return `None` if its values are not whole, or too many to be any."""
    totals = DataFrame({"pixels": [], "area": []})
    for _, _, values, areas in _valid_pixels(scene):
        numbers, distinct = factorize(values)
        own = {"pixels": np.bincount(numbers), "area": np.bincount(numbers, areas)}
        totals = totals.add(DataFrame(own, distinct), fill_value=0)
        if len(totals) > MAX_VALUES or not all(map(float.is_integer, distinct.tolist())):
            return None
    if totals.empty:
        raise BagsightError(f"The raster '{scene.name}' holds nothing but nodata.")
    totals = totals.sort_index()
    if len(vast := totals.index[np.abs(totals.index) > LARGEST_VALUE]):
        raise BagsightError(f"'{scene.name}' holds {vast[0]:g}. Set that as its nodata value.")
    hectares = totals["area"].to_numpy() / M2_PER_HA
    return Census(totals.index.to_numpy(np.intp), totals["pixels"].to_numpy(np.intp), hectares)


def draw_pixels(
    scene: Scene, census: Census, wanted: Indices, rng: np.random.Generator
) -> DataFrame:
    """Return the `row`, `column` and `stratum` of the `wanted` number of pixels of each class.

    None comes twice, and each one's chance goes by its area: every pixel gets an exponential
    waiting time at that rate, and the first to arrive are drawn (Efraimidis and Spirakis 2006).
    """
    parts: list[DataFrame] = []
    latest = np.full(len(wanted), np.inf)  # of each class that has enough already
    for window, places, values, areas in _valid_pixels(scene):
        strata = np.searchsorted(census.values, values)
        times = rng.standard_exponential(len(places)) / areas
        is_early = times < latest[strata]
        rows, columns = np.divmod(places[is_early], window.width)
        new = {"row": rows + window.row_off, "column": columns + window.col_off}
        new |= {"stratum": strata[is_early], "time": times[is_early]}
        drawn = concat([*parts, DataFrame(new)], ignore_index=True).sort_values("time")
        turns, shares = drawn.groupby("stratum").cumcount() + 1, wanted[drawn["stratum"]]
        last = drawn[turns == shares]
        latest[last["stratum"]] = last["time"]
        parts = [drawn[turns <= shares]]
    return parts[0].drop(columns="time")


def values_at(scene: Scene, rows: Indices, columns: Indices) -> Floats:
    """Read some pixels of a map. One that has no data, or lies beyond its edge, is NaN."""
    values, is_on = np.full(len(rows), np.nan), scene.grid.holds(np.column_stack([columns, rows]))
    values[is_on] = read_squares(scene, rows[is_on], columns[is_on], 0).ravel()
    return values


def _valid_pixels(scene: Scene) -> Iterator[tuple[Window, Indices, Floats, Floats]]:
    """Yield each tile that has data, with those pixels' places in it, their values and areas."""
    for window in steps([*tiles(scene.grid)]):
        values = scene.read_image(window).ravel()
        if len(places := np.flatnonzero(~np.isnan(values))):
            yield window, places, values[places], scene.grid.areas_in(window).ravel()[places]
