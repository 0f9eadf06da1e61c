"""Stratified random points on a class map or on a map of scores, for someone to check."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

import numpy as np
import shapely
from geopandas import GeoDataFrame, GeoSeries
from pandas import DataFrame

from .. import log
from ..data.arrays import Floats, Indices
from ..data.sample import ANSWER, POINT, STRATUM, Ranks
from ..data.style import NO_CLASS
from ..errors import BagsightError
from ..io.labels.geometry import describe_length, to_map
from ..io.labels.words import spelling
from ..io.maps.census import MAX_VALUES, Census, draw_pixels, take_census
from ..io.maps.legend import Legend, legend_of
from ..io.maps.map_file import EXEMPLARS_TAG, JOB_TAG
from ..io.maps.score_map import ScoreMap
from ..io.raster.scene import Scene
from ..solvers.percent.detector import PERCENT_COVER
from ..solvers.sample_design import (
    LEAST_POINTS,
    allocate,
    checking_order,
    rank_claims,
    rank_strata,
)
from .peak_cells import Peaks

SURELY_CLASSES = 50  # whole numbers with no legend; CORINE has 44, and a score in percent 101
FEW_POINTS = 10  # in a class


@dataclass(frozen=True, eq=False)
class Sample:
    """What `draw_sample` returns.

    Args:
        points: The points in the order in which to check them, each with an empty `answer`.
        cells: The ground that each point's answer is about.
    """

    points: GeoDataFrame
    cells: GeoDataFrame


@dataclass(frozen=True, eq=False)
class ClassMap:
    """A map's census, and the name of each value that it holds or that its legend has."""

    scene: Scene
    census: Census
    names: dict[int, str]


def as_class_map(scene: Scene, kind: str) -> ClassMap | None:
    """Count a map's classes, or return `None` if it holds scores. The file has the first word."""
    if kind == "auto" and [*scene.band_names] == [PERCENT_COVER]:
        raise BagsightError(
            f"'{scene.name}' is a map of percent cover, which has no classes and nothing to count. "
            "Its total has an interval already. To check ranges of cover, reclassify it first."
        )
    legend = legend_of(scene)
    is_ours = EXEMPLARS_TAG in scene.tags or JOB_TAG in scene.tags
    if kind == "scores" or (kind == "auto" and is_ours and not legend.is_thematic):
        return None
    if kind == "classes" or legend.names:
        return read_class_map(scene, legend)
    if (census := take_census(scene)) is None:
        log.assume("The map's values are too many, or not whole, so they are taken as scores.")
        return None
    if len(census.values) > SURELY_CLASSES:
        raise BagsightError(
            f"'{scene.name}' has {len(census.values)} different whole numbers, and names none, so "
            "they may be classes or scores. Say which, as KIND (in Python, kind)."
        )
    return _named(scene, census, legend)


def read_class_map(scene: Scene, legend: Legend) -> ClassMap:
    """Count the classes of a map that must have some."""
    if (census := take_census(scene)) is None:
        raise BagsightError(
            f"'{scene.name}' is no class map, which has up to {MAX_VALUES} whole numbers. "
            "Give the class map itself, or resample it only by nearest neighbour."
        )
    return _named(scene, census, legend)


def _named(scene: Scene, census: Census, legend: Legend) -> ClassMap:
    if scene.bands.total > 1:
        log.warn(f"Band {scene.bands.numbers[0]} of {scene.bands.total} is taken as the classes.")
    if not legend.names:
        log.assume("The map names no classes, so each value is a class, called by its number.")
    return ClassMap(scene, census, _names(legend, census))


def _names(legend: Legend, census: Census) -> dict[int, str]:
    """Give every value a name of its own. In a plain mask, 0 is no class."""
    values = census.values.tolist()
    is_mask = not legend.names and set(values) <= {0, 1}
    names = {0: NO_CLASS, 1: "1"} if is_mask else {one: str(one) for one in values} | legend.names
    uses = Counter(map(spelling, names.values()))
    return {
        value: name if uses[spelling(name)] == 1 else f"{name} ({value})"
        for value, name in sorted(names.items())
    }


def draw_on_classes(mapped: ClassMap, size: int, rng: np.random.Generator) -> Sample:
    """Draw pixels, with the classes as strata. A point's weight is the hectares it stands for."""
    census = mapped.census
    wanted = _allocated(size, census.hectares, census.pixels)
    drawn = draw_pixels(mapped.scene, census, wanted, rng)
    names = np.array([mapped.names[value] for value in census.values], object)
    strata = DataFrame({STRATUM: names, "weight": census.hectares / wanted})
    strata = strata.assign(value=census.values, pixels=census.pixels)
    for name, points, hectares in zip(names, wanted, census.hectares):
        log.info(f"{name}: {points:,} points for {log.figure(hectares)} ha.")
    if (is_scant := (wanted < FEW_POINTS) & (wanted < census.pixels)).any():
        log.warn(
            f"These classes get under {FEW_POINTS} points, so the intervals will be wide: "
            f"{log.list_some(names[is_scant])}. Draw a larger sample."
        )
    log.info(f"For each point, write in '{ANSWER}' the class that its pixel truly is.")
    left, top = drawn["column"].to_numpy(), drawn["row"].to_numpy()
    drawn = drawn.assign(cell=shapely.box(left, top, left + 1, top + 1))
    return _as_sample(drawn, strata, mapped.scene, rng)


def draw_on_peaks(surface: ScoreMap, peaks: Peaks, size: int, rng: np.random.Generator) -> Sample:
    """Draw peaks, with ranges of rank as strata. A point's weight is the peaks it stands for."""
    scene, total = surface.scene, len(peaks.places)
    edges = rank_strata(peaks.listed, total, size)
    units = np.diff(edges)
    wanted = _allocated(size, rank_claims(peaks.confidences, edges), units)
    ranges = [Ranks(first + 1, last, total) for first, last in zip(edges, edges[1:])]
    chosen = np.concatenate(
        [first + rng.choice(many, some, False) for first, many, some in zip(edges, units, wanted)]
    )
    rows, columns = peaks.places[chosen].T
    drawn = DataFrame({"row": rows, "column": columns})
    drawn["stratum"] = np.repeat(np.arange(len(units)), wanted)
    drawn["score"] = surface.values_at(surface.places_of(rows, columns))
    drawn["cell"] = peaks.cells(chosen, scene.grid.height, scene.grid.width)
    log.info(f"The sample reaches {total:,} peaks, of which the default list has {peaks.listed:,}.")
    for ranks, points in zip(ranges, wanted):
        log.info(f"{str(ranks).capitalize()}: {points:,} points.")
    metres = float(f"{peaks.reach * scene.grid.pixel_size.mean():.2g}")
    log.info(
        f"For each point, write in '{ANSWER}' how many targets have their middle in its cell, "
        f"such as 0 or 1. A cell reaches up to {describe_length(metres, scene)} from its point."
    )
    strata = DataFrame({STRATUM: [*map(str, ranges)], "weight": units / wanted})
    return _as_sample(drawn, strata, scene, rng)


def _allocated(size: int, claims: Floats, units: Indices) -> Indices:
    if size < (least := np.minimum(units, LEAST_POINTS).sum()):
        raise BagsightError(
            f"A sample of {size} is too small for this map's {len(units)} strata. It needs at "
            f"least {least} points, and about {30 * len(units)} to be of use."
        )
    return allocate(size, claims, units)


def _as_sample(
    drawn: DataFrame, strata: DataFrame, scene: Scene, rng: np.random.Generator
) -> Sample:
    """Shuffle what was drawn, and give each point the fields of its stratum."""
    drawn = drawn.iloc[checking_order(drawn["stratum"].to_numpy(), rng)].reset_index(drop=True)
    numbers = DataFrame({POINT: drawn.index + 1})
    x, y = scene.grid.to_map(drawn[["column", "row"]].to_numpy() + 0.5).T
    fields = numbers.assign(**{ANSWER: None}).join(
        [
            strata.iloc[drawn["stratum"]].reset_index(drop=True),
            drawn.drop(columns=["stratum", "cell"]).assign(x=x, y=y),
        ]
    )
    log.info("Check the points in their order. If you stop early, the sample is still random.")
    cells = GeoSeries(to_map(drawn["cell"].to_numpy(), scene))
    points = GeoSeries(shapely.points(x, y))
    return Sample(GeoDataFrame(fields, geometry=points), GeoDataFrame(numbers, geometry=cells))
