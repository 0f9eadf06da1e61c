"""A model of land cover's map of classes, with its smallest patch and its map of certainty."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import cast

import numpy as np
from pandas import DataFrame
from rasterio.windows import Window

from .. import log
from ..data.accuracy import Confusion
from ..data.arrays import Floats
from ..data.model import Model
from ..data.sources import CLASS
from ..errors import BagsightError
from ..io.draft import Draft
from ..io.maps.class_patches import without_small_patches
from ..io.maps.map_file import Pieces, write_map
from ..io.maps.precision import as_fast_as_safe
from ..io.maps.score_map import M2_PER_HA
from ..io.maps.stream import Stream
from ..io.output import scratch_draft
from ..io.raster.scene import Scene, open_scene
from ..progress import step, steps
from ..solvers.cover.detector import Cover, chance_scorer, number_scorer
from ..transfer import Transfer
from .expectations import Outlook

CERTAINTY = "certainty"


@dataclass(frozen=True, eq=False)
class ClassMaps:
    """The finished maps of a run, and what they hold.

    Args:
        names: The classes, whose numbers count from 1.
        classes, certainties: Each raster's map of classes, and of certainty if that was asked for.
        areas, confusion: The table of areas, and the count against any truth.
        outlook: How right they should be, if the model knows.
    """

    names: list[str]
    classes: list[Scene]
    certainties: list[Scene]
    areas: DataFrame
    confusion: Confusion | None
    outlook: Outlook | None


def covers_of(model: Model) -> list[Cover]:
    if not isinstance(model.detector, Cover):
        raise BagsightError(
            f"This is not a model of classes, since it was learned with '{model.method}'. Save one "
            "from 'Map classes from rough labels' (bagsight:classify), or give this one to "
            f"bagsight:{model.detector.TOOL}."
        )
    return cast("list[Cover]", [*model.detectors.values()])


def covers_on(moved: Transfer) -> list[Cover]:
    """Return a model's classes for another raster, whose dates may differ in other ways."""
    covers = covers_of(moved.model)
    if moved.is_unlike:
        log.warn(
            f"'{moved.scene.name}' is unlike the raster that was learned on, so the classes may "
            "be far off. Check a sample, or learn from labels on this raster."
        )
    if not (change := covers[0].change):
        return covers
    change = change.refitted(moved.pixels, moved.model.bands.dates)
    return [replace(one, change=change) for one in covers]


def check_min_area(hectares: float | None) -> None:
    if hectares is not None and not (hectares >= 0 and math.isfinite(hectares)):
        raise BagsightError(f"The smallest patch is {hectares:g} ha. Give 0 or more.")


def least_pixels(hectares: float | None, scene: Scene) -> int:
    """Return how many pixels a patch must have, to be so large anywhere on a scene."""
    if not hectares:
        return 1
    grid = scene.grid
    rows, columns = np.meshgrid(
        np.linspace(0, grid.height - 1, 9), np.linspace(0, grid.width - 1, 9)
    )
    pixel = grid.areas_at(rows.ravel(), columns.ravel()).min() / M2_PER_HA
    least = math.ceil(hectares / pixel - 1e-6)
    if least >= grid.width * grid.height:
        raise BagsightError(
            f"The smallest patch is {hectares:g} ha, but all of '{scene.name}' has only "
            f"{pixel * grid.width * grid.height:.4g} ha. Give it in hectares, of 10,000 m² each."
        )
    return least


def map_classes(
    stream: Stream,
    covers: list[Cover],
    names: list[str],
    sample: Floats,
    least: int,
    draft: Draft,
    certainty_draft: Draft | None,
) -> None:
    """Write a scene's map of classes, with no patch under the `least` pixels, and any of certainty.

    The classes are on the scene's bands. Single precision is tried on the `sample` of its pixels.
    """
    stream = as_fast_as_safe(stream, sample, chance_scorer(covers))
    scorer = number_scorer(covers, with_certainty=certainty_draft is not None)
    if least <= 1 and not certainty_draft:
        stream.write_map(draft, scorer, CLASS, classes=names)
        return
    with scratch_draft("map.tif") as first:
        with step(0.8):
            stream.write_map(first, scorer, CLASS, [CLASS, CERTAINTY] if certainty_draft else [])
        with (
            open_scene(first.path, holds_spectra=False) as drawn,
            without_small_patches(drawn, least) as sieved,
        ):

            def classes_in(window: Window) -> Floats:
                is_missing = np.isnan(drawn.read_image(window)[..., 0])
                return np.where(is_missing, np.nan, sieved.read_image(window)[..., 0])

            def certainty_in(window: Window) -> Floats:
                """A pixel that took its neighbour's class can be right only if its own was not."""
                classes, own = np.moveaxis(drawn.read_image(window), -1, 0)
                is_kept = classes == sieved.read_image(window)[..., 0]
                return np.where(is_kept, own, np.minimum(own, 1 - own))

            with step(0.1):
                write_map(draft, stream.scene, [CLASS], _pieces(drawn, classes_in), {}, names)
            if certainty_draft:
                pieces = _pieces(drawn, certainty_in)
                write_map(certainty_draft, stream.scene, [CERTAINTY], pieces, {})
    if least > 1:
        log.assume(f"Each patch of under {least:,} pixels took the class of its largest neighbour.")


def _pieces(scene: Scene, image_of: Callable[[Window], Floats]) -> Pieces:
    for window in steps(scene.windows()):
        yield window, image_of(window)[None].astype(np.float32)
