"""From labels to bags: the features are placed on a raster's grid, and their pixels are read."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import shapely
from geopandas import GeoDataFrame, GeoSeries

from ... import log
from ...data.bags import FALSE_ALARM, NEGATIVE, NONE, UNLABELLED, Bags, rows_for
from ...data.sources import REJECTED, Labels, Reviewed, SecondLayer
from ...errors import BagsightError
from ...progress import Progress
from ..raster.regions import Region, in_reading_order, overlaps
from ..raster.sampling import Sample, sample_pixels
from ..raster.scene import Scene
from .classes import labelled_by_review, split_labels, split_negatives, split_reviewed, verdicts
from .geometry import describe_extents, describe_length, describe_loss, grow, to_grid

# The most that is read: so many pixels, and so many values (pixels x bands).
POSITIVE_BUDGET = 200_000, 20_000_000
NEGATIVE_BUDGET = 100_000, 8_000_000
MIN_SAMPLE = 16
NEGATIVES_PER_BAND = 10
GUARD_RING_PIXELS = 1.0
Part = tuple[np.ndarray, ...]  # pixels, their rows of the table, and their contrasts


@dataclass(frozen=True, eq=False)
class Placed:
    """The labels' geometries on the grid, indexed by the features' names.

    Args:
        positive: Grown by the position error, and then holding every pixel that they touch.
        negative: The plain negatives.
        rejected: False detections. They look like the target, so do not describe the background.
        metres: The position error.
    """

    positive: GeoSeries
    negative: GeoSeries
    rejected: GeoSeries
    metres: float

    @property
    def features(self) -> GeoSeries:
        """All of them, in the order in which `Bags` numbers the features."""
        return _joined([self.positive, self.negative, self.rejected])


def place_labels(labels: Labels, scene: Scene) -> Placed:
    """Sort `labels` by their class, and place them on the grid of a `scene`."""
    labels = labelled_by_review(labels)
    positive, negative = split_labels(labels)
    features = labels.features
    log.warn_features("Bags with no label are left out", features.index[~positive & ~negative])
    if not positive.any():
        raise BagsightError(
            f"None of the {len(features)} features in the bags is positive. Label at least one "
            "place that holds the target, or name its class as the positive value."
        )
    positives = locate(features[positive], scene)
    if positives.empty:
        raise BagsightError(
            "No positive bag has a geometry that can be brought into the raster's CRS. "
            + describe_loss(features[positive], scene)
        )
    _log_reading(labels, scene)
    if labels.metres:
        positives = grow(positives, labels.metres, scene)

    is_rejected = negative & (verdicts(features) == REJECTED)
    negatives, rejected = [features[negative & ~is_rejected]], [features[is_rejected]]
    if labels.negatives is not None:
        second = labels.negatives.rename(index=SecondLayer)
        plain, judged = split_negatives(second, positives, scene)
        negatives, rejected = [*negatives, plain], [*rejected, judged]
    if labels.reviewed is not None:
        confirmed, judged = split_reviewed(labels.reviewed.rename(index=Reviewed))
        positives = _joined([positives, locate(confirmed, scene)])
        rejected.append(judged)
    negative_shapes, rejected_shapes = (
        _joined([locate(part, scene) for part in some]) for some in (negatives, rejected)
    )
    if len(shared := negative_shapes.index[overlaps(negative_shapes, positives)]):
        log.assume(
            "Where negative bags overlap positive ones, the pixels are not negative: feature "
            f"{log.list_some(shared)}."
        )
    log.warn_features(
        "Rejected detections lie in positive bags; any that is the target will sink its like",
        rejected_shapes.index[overlaps(rejected_shapes, positives)],
    )
    return Placed(positives, negative_shapes, rejected_shapes, labels.metres)


def locate(features: GeoDataFrame, scene: Scene, what: str = "Bags") -> GeoSeries:
    """Place `features` on a `scene`, and warn of those that are lost. `what` names them."""
    geometries, given = to_grid(features, scene), features.geometry.to_numpy()
    if len(invalid := features.index[~shapely.is_valid(given) & geometries.notna().to_numpy()]):
        log.assume(f"{what} with invalid geometry are repaired: feature {log.list_some(invalid)}.")
    lost = geometries.isna().to_numpy()
    log.warn_features(
        f"{what} with no geometry in the raster's CRS are left out", features.index[lost]
    )
    return geometries[~lost]


def read_bags(
    scene: Scene, placed: Placed, seed: int, progress: Progress, with_contrasts: bool = False
) -> Bags:
    """Read the pixels of the `placed` labels from a `scene`. The `seed` samples large bags.

    `with_contrasts`, each pixel is also compared with its neighbours.
    """
    read = partial(sample_pixels, rng=np.random.default_rng(seed), with_contrasts=with_contrasts)
    positives, negatives, touching = placed.positive, placed.negative, placed.metres > 0

    budget = _pixel_budget(POSITIVE_BUDGET, scene)
    found = _read_each(scene, positives, budget, read, progress.part(0, 0.4), touching=touching)
    parts = _parts(found, 0, 0, scene)
    if not any(len(sample.pixels) for sample in found):
        raise BagsightError(
            f"No positive bag holds a valid pixel. {describe_extents(positives, scene)}"
        )
    _warn_of_losses("Positive", positives, found)

    budget = _pixel_budget(NEGATIVE_BUDGET, scene)
    taken = Region(positives, touching) if len(negatives) else None
    found = _read_each(scene, negatives, budget, read, progress.part(0.4, 0.7), outside=taken)
    _warn_of_losses("Negative", negatives, found)
    background = _parts(found, NEGATIVE, len(positives), scene)
    labelled = sum(len(sample.pixels) for sample in found)

    guard = Region(positives, margin=GUARD_RING_PIXELS + touching)
    rest = read(scene, budget, progress=progress.part(0.7, 0.98), outside=guard)
    enough = min(NEGATIVES_PER_BAND * len(scene.bands), budget // 2)
    if labelled < enough:
        cause = f"{labelled} negative pixels are too few" if labelled else "No pixel is negative"
        log.assume(f"{cause}, so the scene away from the positive bags serves as background.")
        background += _parts([rest], NEGATIVE, NONE, scene)
    parts.append(_distinct(background, negatives, len(positives)))
    del background

    found = _read_each(scene, placed.rejected, budget, read, progress.part(0.98, 1))
    _warn_of_losses("Rejected", placed.rejected, found)
    parts += _parts(found, FALSE_ALARM, len(positives) + len(negatives), scene)
    if min(labelled, len(rest.pixels)) >= enough:
        parts += _parts([rest], UNLABELLED, NONE, scene)
    return Bags.join(parts, placed.features.index)


def _log_reading(labels: Labels, scene: Scene) -> None:
    field, value = labels.label_field, labels.positive_value
    if not field:
        log.assume("There is no label field, so every feature of the bags is positive.")
    elif value:
        log.assume(f"Bags with '{value}' in '{field}' are positive, and the others negative.")
    reach = describe_length(labels.metres, scene)
    if labels.position_error is None and labels.metres:
        log.assume(
            f"No position error is given, so the target is sought within {reach} of each point. "
            "Give 0 for points that are exact."
        )
    else:
        log.assume(f"The position error is {reach}.")


def _joined(parts: list[GeoSeries]) -> GeoSeries:
    names = [name for part in parts for name in part.index]
    return GeoSeries([shape for part in parts for shape in part], index=names)


def _parts(samples: list[Sample], kind: int, first: int, scene: Scene) -> list[Part]:
    """Pair the pixels of each sample with rows of the table, for features from the `first` on."""
    places = (np.column_stack(np.divmod(one.places, scene.grid.width)) for one in samples)
    pairs = enumerate(zip(samples, places, strict=True), first)
    return [
        (one.pixels, rows_for(kind, feature, at), one.contrasts) for feature, (one, at) in pairs
    ]


def _distinct(background: list[Part], negatives: GeoSeries, first: int) -> Part:
    """Keep each negative pixel once, for the first feature that holds it."""
    pixels, table, contrasts = map(np.concatenate, zip(*background, strict=True))
    kept = np.unique(table[["row", "column"]], return_index=True)[1]
    if len(kept) < 2:
        raise BagsightError(
            "The positive bags cover the whole raster, which leaves no background to learn from. "
            "Draw them smaller, or lower the position error."
        )
    hidden = np.setdiff1d(table["feature"], np.r_[NONE, table["feature"][kept]])
    log.warn_features(
        "Negative bags that lie within earlier ones add nothing", negatives.index[hidden - first]
    )
    return pixels[kept], table[kept], contrasts[kept]


def _pixel_budget(budget: tuple[int, int], scene: Scene) -> int:
    return min(budget[0], budget[1] // len(scene.bands))


def _read_each(
    scene: Scene,
    geometries: GeoSeries,
    budget: int,
    read: Callable[..., Sample],
    progress: Progress,
    *,
    touching: bool = False,
    outside: Region | None = None,
) -> list[Sample]:
    limit = _fair_share(geometries, scene, budget)
    shapes, samples = geometries.to_numpy(), {}
    with scene.caching():
        for at, step in zip(in_reading_order(shapes), progress.split(len(shapes)), strict=True):
            inside = Region([shapes[at]], touching)
            samples[at] = read(scene, limit, progress=step, inside=inside, outside=outside)
    return [samples[at] for at in sorted(samples)]


def _fair_share(geometries: GeoSeries, scene: Scene, budget: int) -> int:
    """Return the highest cap on a bag's size that keeps all the bags within the budget."""
    shapes = shapely.intersection(
        geometries.to_numpy(), shapely.box(0, 0, scene.grid.width, scene.grid.height)
    )
    sizes = np.sort(shapely.area(shapes) + shapely.length(shapes) + 1)
    # If the k smallest bags are read whole, the others share what is left.
    shares = (budget - (np.cumsum(sizes) - sizes)) / np.arange(len(sizes), 0, -1)
    return max(int(shares.max(initial=0)), MIN_SAMPLE)


def _warn_of_losses(kind: str, geometries: GeoSeries, samples: Sequence[Sample]) -> None:
    names = geometries.index
    empty = np.array([not len(sample.pixels) for sample in samples], bool)
    clipped = np.array([sample.is_clipped for sample in samples], bool)
    sampled = np.array([sample.is_partial for sample in samples], bool)
    log.warn_features(f"{kind} bags with no valid pixel of their own are left out", names[empty])
    log.warn_features(
        f"{kind} bags lie partly on nodata or off the raster", names[clipped & ~empty]
    )
    log.warn_features(
        f"{kind} bags too large to read whole are sampled with the seed", names[sampled]
    )
