"""Labels and a scene in, bags of pixels out."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import shapely
from geopandas import GeoSeries

from ..data.arrays import Indices
from ..data.bags import PlacedBags
from ..errors import BagsightError
from ..progress import Progress
from .labels import Placed
from .listing import warn_features
from .placement import describe_extents
from .regions import Region, in_reading_order
from .sampling import Sample, sample_pixels
from .scene import Scene

# The most that is read: so many pixels, and so many values (pixels x bands).
POSITIVE_BUDGET = 200_000, 20_000_000
NEGATIVE_BUDGET = 100_000, 8_000_000
MIN_SAMPLE = 16
NEGATIVES_PER_BAND = 10
GUARD_RING_PIXELS = 1.0


def read_bags(scene: Scene, placed: Placed, seed: int, progress: Progress) -> PlacedBags:
    rng = np.random.default_rng(seed)
    positives, negatives, touching = placed.positive, placed.negative, placed.is_grown

    budget = _pixel_budget(POSITIVE_BUDGET, scene)
    found = _read_each(scene, positives, budget, rng, progress.part(0, 0.4), touching=touching)
    positive = tuple(sample.pixels for sample in found if len(sample.pixels))
    names = tuple(positives.index[[len(sample.pixels) > 0 for sample in found]])
    positive_places = np.concatenate([sample.places for sample in found])
    if not positive:
        raise BagsightError(
            f"No positive bag holds a valid pixel. {describe_extents(positives, scene)}"
        )
    _report("Positive", positives, found, progress)

    budget = _pixel_budget(NEGATIVE_BUDGET, scene)
    taken = Region(positives, progress.part(0.4, 0.45), touching) if len(negatives) else None
    found = _read_each(scene, negatives, budget, rng, progress.part(0.45, 0.7), outside=taken)
    _report("Negative", negatives, found, progress)
    labelled = sum(len(sample.pixels) for sample in found)
    guard = Region(positives, progress.part(0.7, 0.75), margin=GUARD_RING_PIXELS + touching)
    rest = sample_pixels(scene, budget, rng, progress.part(0.75, 0.98), outside=guard)
    enough = min(NEGATIVES_PER_BAND * len(scene.bands), budget // 2)
    is_whole_scene = labelled < enough
    if is_whole_scene:
        cause = f"{labelled} negative pixels are too few" if labelled else "No pixel is negative"
        progress.assume(f"{cause}, so the scene away from the positive bags serves as background.")
        found.append(rest)
    rejected = _read_each(scene, placed.rejected, budget, rng, progress.part(0.98, 1))
    _report("Rejected", placed.rejected, rejected, progress)
    progress.report(1)

    places, distinct = np.unique(np.concatenate([s.places for s in found]), return_index=True)
    if len(distinct) < 2:
        raise BagsightError(
            "The positive bags cover the whole raster, which leaves no background to learn from. "
            "Draw them smaller, or lower the position error."
        )
    negative = np.concatenate([sample.pixels for sample in found])[distinct]
    counts = np.array([len(sample.places) for sample in found])
    owners = np.repeat(range(len(found)), counts)[distinct]
    is_hidden = (counts > 0) & ~np.isin(range(len(found)), owners)
    warn_features(
        progress,
        "Negative bags that lie within earlier ones add nothing",
        negatives.index[is_hidden[: len(negatives)]],
    )
    if is_whole_scene or len(rest.pixels) < enough:
        rest = replace(rest, pixels=negative, places=places)
    return PlacedBags(
        positive,
        negative,
        is_whole_scene,
        positive_names=names,
        positive_places=_on_grid(positive_places, scene),
        negative_names=tuple(negatives.index),
        negative_owners=owners,
        negative_places=_on_grid(places, scene),
        scene=rest.pixels,
        scene_places=_on_grid(rest.places, scene),
        rejected={
            name: sample.pixels
            for name, sample in zip(placed.rejected.index, rejected, strict=True)
            if len(sample.pixels)
        },
    )


def _on_grid(places: Indices, scene: Scene) -> Indices:
    return np.column_stack(np.divmod(places, scene.dataset.width))


def _pixel_budget(budget: tuple[int, int], scene: Scene) -> int:
    return min(budget[0], budget[1] // len(scene.bands))


def _read_each(
    scene: Scene,
    geometries: GeoSeries,
    budget: int,
    rng: np.random.Generator,
    progress: Progress,
    *,
    touching: bool = False,
    outside: Region | None = None,
) -> list[Sample]:
    limit = _fair_share(geometries, scene, budget)
    shapes, samples = geometries.to_numpy(), {}
    with scene.caching():
        for at, step in zip(in_reading_order(shapes), progress.split(len(shapes)), strict=True):
            inside = Region([shapes[at]], step.part(0, 0), touching)
            samples[at] = sample_pixels(scene, limit, rng, step, inside=inside, outside=outside)
    return [samples[at] for at in sorted(samples)]


def _fair_share(geometries: GeoSeries, scene: Scene, budget: int) -> int:
    """Return the highest cap on a bag's size that keeps all the bags within the budget."""
    shapes = shapely.intersection(
        geometries.to_numpy(), shapely.box(0, 0, *scene.dataset.shape[::-1])
    )
    sizes = np.sort(shapely.area(shapes) + shapely.length(shapes) + 1)
    # If the k smallest bags are read whole, the others share what is left.
    shares = (budget - (np.cumsum(sizes) - sizes)) / np.arange(len(sizes), 0, -1)
    return max(int(shares.max(initial=0)), MIN_SAMPLE)


def _report(
    kind: str, geometries: GeoSeries, samples: Sequence[Sample], progress: Progress
) -> None:
    names = geometries.index
    empty = np.array([not len(sample.pixels) for sample in samples], bool)
    clipped = np.array([sample.is_clipped for sample in samples], bool)
    partial = np.array([sample.is_partial for sample in samples], bool)
    warn_features(
        progress, f"{kind} bags with no valid pixel of their own are left out", names[empty]
    )
    warn_features(
        progress, f"{kind} bags lie partly on nodata or off the raster", names[clipped & ~empty]
    )
    warn_features(
        progress, f"{kind} bags too large to read whole are sampled with the seed", names[partial]
    )
