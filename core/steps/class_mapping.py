"""A model of land cover's map of classes, with its smallest patch and its map of certainty."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial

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
from ..io.maps.map_file import Pieces, write_map
from ..io.maps.precision import as_fast_as_safe
from ..io.maps.score_map import M2_PER_HA
from ..io.maps.sieve import Sieve
from ..io.maps.stream import Stream
from ..io.output import scratch_draft
from ..io.raster.encoding import is_complete
from ..io.raster.layout import gdal_cache, within
from ..io.raster.masked import TILE_SIDE, tiles
from ..io.raster.scene import Scene, open_scene
from ..progress import step
from ..solvers.cover.detector import Cover, chance_scorer, number_scorer
from ..transfer import Transfer
from ..transfer.dates import as_seen, filled_share, sample_of
from .expectations import Losses, Outlook

CERTAINTY = "certainty"
PIXEL_BYTES = 12  # in the files at once. GDAL must keep a row of tiles of any that is in strips.
UNSEEN = 0.5  # of its certainty, which a pixel keeps if it cannot show whether it changed
ROUNDING = 1e-9  # so that a patch of just the smallest area stays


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
    return [Cover.required(one) for one in model.detectors.values()]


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
    with step(0):
        seen = sample_of(as_seen(moved.scene))
    change = change.refitted(seen[is_complete(seen)], moved.model.bands.dates)
    return [replace(one, change=change) for one in covers]


def check_min_area(hectares: float, scenes: list[Scene]) -> None:
    if not hectares >= 0:
        raise BagsightError(f"The smallest patch is {hectares:g} ha. Give 0 or more.")
    grids = [scene.grid for scene in scenes]
    largest = max(grid.width * grid.height * grid.pixel_size.prod() for grid in grids) / M2_PER_HA
    if hectares >= largest:
        raise BagsightError(
            f"The smallest patch is {hectares:g} ha, but the whole raster has only "
            f"{log.figure(largest)} ha. Give it in hectares, of 10,000 m² each."
        )


def map_classes(
    stream: Stream,
    covers: list[Cover],
    names: list[str],
    sample: Floats,
    min_area: float,
    draft: Draft,
    certainty_draft: Draft | None,
) -> Losses:
    """Write a scene's map of classes, with no patch under some hectares, and any of certainty.

    The classes are on the scene's bands. Single precision is tried on the `sample` of its pixels.
    """
    losses = Losses(hidden=filled_share(stream.scene) if covers[0].change else 0.0)
    stream = as_fast_as_safe(stream, sample, chance_scorer(covers))
    scorer = number_scorer(covers, with_certainty=certainty_draft is not None)
    if not (min_area or certainty_draft):
        stream.write_map(draft, scorer, CLASS, classes=names)
        return losses
    with scratch_draft("map.tif") as first:
        with step(0.85):
            stream.write_map(first, scorer, CLASS, [CLASS, CERTAINTY] if certainty_draft else [])
        with (
            open_scene(first.path, holds_spectra=False) as drawn,
            gdal_cache.claim(PIXEL_BYTES * TILE_SIDE * drawn.layout.columns),
        ):
            classes: Callable[[], Iterator[tuple[Window, Floats]]] = partial(_classes, drawn)
            if min_area:
                sieve = Sieve(drawn, min_area * M2_PER_HA * (1 - ROUNDING))
                classes, losses = sieve.tiles, replace(losses, sieved=sieve.areas(len(names)))
                log.assume(f"Each patch under {min_area:g} ha joined its largest neighbour.")
            pieces = ((window, values[None]) for window, values in classes())
            write_map(draft, stream.scene, [CLASS], pieces, {}, names)
            if certainty_draft:
                pieces = _certainties(
                    drawn, classes(), as_seen(stream.scene) if losses.hidden else None
                )
                write_map(certainty_draft, stream.scene, [CERTAINTY], pieces, {})
    return losses


def _classes(drawn: Scene) -> Iterator[tuple[Window, Floats]]:
    for window in tiles(drawn.grid):
        yield window, drawn.read_image(window)[..., 0]


def _certainties(
    drawn: Scene, classes: Iterable[tuple[Window, Floats]], seen: Scene | None
) -> Pieces:
    """A pixel that took its neighbour's class can be right only if its own class was not.

    `seen` is the stack of a map of change, if that has gaps.
    """
    for window, final in classes:
        own, certainty = np.moveaxis(drawn.read_image(window), -1, 0)
        certainty = np.where(own == final, certainty, np.minimum(certainty, 1 - certainty))
        if seen:
            for part in seen.windows(window):
                certainty[within(part, window)][~is_complete(seen.read_image(part))] *= UNSEEN
        yield window, certainty[None].astype(np.float32)
