"""From placed labels to bags: their pixels are read from each raster that they lie on."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import shapely
from geopandas import GeoSeries
from numpy.typing import ArrayLike

from ... import log
from ...data.arrays import Flags, Floats
from ...data.bags import (
    FALSE_ALARM,
    NEGATIVE,
    NONE,
    RASTERS_APART,
    UNLABELLED,
    Bags,
    cells_of,
    rows_for,
)
from ...data.patches import ROW, Rim
from ...errors import BagsightError
from ...progress import step, steps
from ..raster.regions import Region, in_reading_order
from ..raster.sample import Sample
from ..raster.sampling import sample_pixels
from ..raster.scene import Scene
from ..raster.shapes import roughly_within
from ..raster.small_shapes import are_small, sample_each
from .geometry import describe_extents
from .large_bags import with_oddest
from .placing import Placement

# The most that is read: so many pixels, and so many values (pixels x bands).
POSITIVE_PIXELS, POSITIVE_VALUES = 200_000, 20_000_000
NEGATIVE_PIXELS, NEGATIVE_VALUES = 100_000, 8_000_000
MIN_SAMPLE = 16
MANY = 200  # features, from which on the small ones are read together
GUARD_RING_PIXELS = 1.0
Part = tuple[Floats, np.ndarray]  # pixels, and their rows of the table
OTHER_LINE = "If they lie on another flight line or tile, add it to MORE_INPUTS."


@dataclass(frozen=True, eq=False)
class _Raster:
    """A scene, and the labels as they lie on its grid."""

    scene: Scene
    placed: Placement

    def holds(self, shapes: GeoSeries) -> Flags:
        frame = shapely.box(0, 0, self.scene.grid.width, self.scene.grid.height)
        return np.asarray(shapely.intersects(shapes.to_numpy(), frame))


def read_bags(
    scenes: Sequence[Scene],
    placed: Placement,
    seed: int,
    margin: int = 0,
    foreign: Sequence[Collection[object]] = (),
) -> Bags:
    """Read the pixels of labels from every scene. The labels are placed on the first one's grid.

    A feature in an overlap is one bag, with the pixels of both rasters. A sample of the rest of
    the scene is read too, which stands for the negative pixels if there are none.

    Args:
        seed: Draws the sample of a bag that is too large to read whole.
        margin: How far round each pixel its neighbours are kept.
        foreign: For each scene, the names of any features that say nothing of it, even if they lie
            on it, since they were made on another day's raster.
    """
    read = partial(sample_pixels, rng=np.random.default_rng(seed), margin=margin)
    rasters = [_Raster(scene, placed.moved(scenes[0], scene)) for scene in scenes]
    if foreign:
        pairs = zip(rasters, foreign)
        rasters = [replace(one, placed=one.placed.without(names)) for one, names in pairs]
    bands = scenes[0].band_count
    most = min(POSITIVE_PIXELS, POSITIVE_VALUES // bands)
    budget = min(NEGATIVE_PIXELS, NEGATIVE_VALUES // bands)

    with step(0.4):
        found, rims = _read_role(rasters, "positive", most, read)
    _require_pixels(rasters, found)
    _warn_of_losses("positive", rasters, found)
    parts = _parts(found, placed.classes, 0, scenes)

    with step(0.3):
        found, more = _read_role(rasters, "negative", budget, read)
    _warn_of_losses("negative", rasters, found)
    background = _parts(found, NEGATIVE, len(placed.positive), scenes)
    rims += more
    labelled = sum(len(part[0]) for part in background)

    with step(0.28):
        rest = _read_rest(rasters, budget, read)
    is_filled_by_classes = len(placed.names) > 1 and sum(len(one.pixels) for one in rest) <= bands
    if is_filled_by_classes:
        with step(0):
            rest = [read(scene, budget // len(scenes)) for scene in scenes]
    if max(labelled, sum(len(one.pixels) for one in rest)) < 2:
        raise BagsightError(
            "The positive bags cover the whole raster, which leaves no background to learn from. "
            "Draw them smaller, or lower the position error."
        )
    if not labelled:
        log.assume(
            "No pixel is negative, so the scene away from the positive bags serves as background."
        )
        background += _parts([rest], NEGATIVE, NONE, scenes)
    for number, sample in enumerate(rest):
        rims += _on_raster([sample.rim], number)
    parts.append(_distinct(background, placed.negative, len(placed.positive)))
    del background

    with step(0.02):
        found, more = _read_role(rasters, "rejected", budget, read)
    _warn_of_losses("rejected", rasters, found)
    parts += _parts(found, FALSE_ALARM, len(placed.positive) + len(placed.negative), scenes)
    rims += more
    # The rest takes in the negative bags, unless the positive ones leave hardly any of it.
    if labelled and 2 * sum(len(one.pixels) for one in rest) > labelled:
        parts += _parts([rest], UNLABELLED, NONE, scenes)
    pixels, table = map(np.concatenate, zip(*parts))
    del parts
    rim = Rim.around(cells_of(table), rims) if margin else Rim.none(bands)
    return Bags.numbered(pixels, table, placed.features.index, rim)


def _on_raster(rims: Iterable[Rim], number: int) -> list[Rim]:
    """Return the distinct ones of some rims, moved to the cells of their raster."""
    shift = number * RASTERS_APART * ROW
    return [replace(rim, cells=rim.cells + shift) for rim in dict.fromkeys(rims)]


def _read_role(
    rasters: list[_Raster], role: str, budget: int, read: Callable[..., Sample]
) -> tuple[list[Sequence[Sample]], list[Rim]]:
    """Return, for each feature of a role, its sample of each raster, and then all their rims."""
    each, rims = [], []
    for number, raster in enumerate(steps(rasters)):
        shapes, is_grown = getattr(raster.placed, role), raster.placed.is_grown
        taken = None
        touching = is_grown if role == "positive" else np.zeros(len(shapes), bool)
        if role == "negative" and len(shapes):
            taken = Region(raster.placed.positive, is_grown)
        own = partial(read, outside=taken)
        with step(0.5):
            found = _read_each(raster.scene, shapes, budget // len(rasters), own, touching)
        if role == "positive":
            found, more = with_oddest(found, raster.scene, shapes.to_numpy(), touching)
            rims += _on_raster(more, number)
        rims += _on_raster((sample.rim for sample in found), number)
        each.append(found)
    return [*zip(*each)], rims


def _read_rest(rasters: list[_Raster], budget: int, read: Callable[..., Sample]) -> list[Sample]:
    """Sample each raster away from the positive bags."""
    rest = []
    for raster in steps(rasters):
        margin = GUARD_RING_PIXELS + (1 if raster.placed.is_grown.any() else 0)
        guard = Region(raster.placed.positive, margin=margin)
        rest.append(read(raster.scene, budget // len(rasters), outside=guard))
    return rest


def _parts(
    found: Sequence[Sequence[Sample]], kinds: ArrayLike, first: int, scenes: Sequence[Scene]
) -> list[Part]:
    """Pair each sample's pixels with their rows of the table. Features count from `first`."""
    parts: list[Part] = []
    for at, (samples, kind) in enumerate(zip(found, np.broadcast_to(kinds, len(found)))):
        for raster, one in enumerate(samples):
            places = np.column_stack(np.divmod(one.places, scenes[raster].grid.width))
            parts.append((one.pixels, rows_for(kind, first + at, places, raster)))
    return parts


def _distinct(background: list[Part], negatives: GeoSeries, first: int) -> Part:
    """Keep each negative pixel once, for the first feature that holds it."""
    pixels, table = map(np.concatenate, zip(*background))
    kept = np.unique(table[["raster", "row", "column"]], return_index=True)[1]
    hidden = np.setdiff1d(table["feature"], np.r_[NONE, table["feature"][kept]])
    log.warn_features(
        "Negative bags that lie within earlier ones add nothing", negatives.index[hidden - first]
    )
    return pixels[kept], table[kept]


def _read_each(
    scene: Scene,
    geometries: GeoSeries,
    budget: int,
    read: partial[Sample],
    touching: Flags,
) -> list[Sample]:
    limit = _fair_share(geometries, scene, budget)
    shapes = geometries.to_numpy()
    samples: dict[int, Sample] = {}
    is_small = are_small(shapes) & (len(shapes) >= MANY)
    small, others = np.flatnonzero(is_small), np.flatnonzero(~is_small)
    with scene.caching():
        for is_touching in (False, True):
            some = small[touching[small] == is_touching]
            if len(some):
                with step(len(some) / len(shapes)):
                    found = sample_each(
                        scene, shapes[some], limit, touching=is_touching, **read.keywords
                    )
                samples.update(zip(some, found))
        for at in steps(others[in_reading_order(shapes[others])]):
            inside = Region([shapes[at]], touching[at])
            samples[at] = read(scene, limit, inside=inside)
    return [samples[at] for at in sorted(samples)]


def _fair_share(geometries: GeoSeries, scene: Scene, budget: int) -> int:
    """Return the highest cap on a bag's size that keeps all the bags within the budget."""
    shapes = roughly_within(
        geometries.to_numpy(), shapely.box(0, 0, scene.grid.width, scene.grid.height)
    )
    sizes = np.sort(shapely.area(shapes) + shapely.length(shapes) + 1)
    # If the k smallest bags are read whole, the others share what is left.
    shares = (budget - (np.cumsum(sizes) - sizes)) / np.arange(len(sizes), 0, -1)
    return max(int(shares.max(initial=0)), MIN_SAMPLE)


def _require_pixels(rasters: list[_Raster], found: list[Sequence[Sample]]) -> None:
    """Refuse positive bags that leave a class with nothing to learn from."""
    scene, placed = rasters[0].scene, rasters[0].placed
    has_pixels = np.array([any(len(one.pixels) for one in samples) for samples in found], bool)
    is_on = np.any([raster.holds(raster.placed.positive) for raster in rasters], axis=0)
    for number, name in enumerate(placed.names):
        own = placed.classes == number
        bag = f"bag of the class '{name}'" if len(placed.names) > 1 else "positive bag"
        if not is_on[own].any():
            where = describe_extents(placed.positive[own], scene) if own.any() else ""
            raise BagsightError(f"No {bag} lies on the raster. {where} {OTHER_LINE}")
        if not has_pixels[own].any():
            raise BagsightError(
                f"No {bag} holds a valid pixel: they lie on nodata, or on pixels that are excluded."
            )


def _warn_of_losses(role: str, rasters: list[_Raster], found: list[Sequence[Sample]]) -> None:
    names = getattr(rasters[0].placed, role).index
    kind = role.capitalize()
    is_on = np.any([raster.holds(getattr(raster.placed, role)) for raster in rasters], axis=0)
    empty = np.array([not any(len(one.pixels) for one in each) for each in found], bool)
    clipped = np.array([all(one.is_clipped for one in each) for each in found], bool)
    sampled = np.array([any(one.is_partial for one in each) for each in found], bool)
    if not is_on.all():
        log.warn(
            f"{kind} bags that lie off the raster are left out: feature "
            f"{log.list_some(names[~is_on])}. {OTHER_LINE}"
        )
    log.warn_features(
        f"{kind} bags with no valid pixel of their own are left out", names[empty & is_on]
    )
    log.warn_features(
        f"{kind} bags lie partly on nodata or off the raster", names[clipped & ~empty], log.assume
    )
    log.warn_features(
        f"{kind} bags too large to read whole are sampled with the seed", names[sampled], log.assume
    )
