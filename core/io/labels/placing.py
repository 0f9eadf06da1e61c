"""Labels sorted by their class, and placed on a raster's grid."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import shapely
from geopandas import GeoDataFrame, GeoSeries

from ... import log
from ...data.arrays import Flags, Floats, Indices
from ...data.bags import NEGATIVE
from ...data.model import TARGET
from ...data.sources import REJECTED, Labels, ReviewedFeature, SecondLayer
from ...errors import BagsightError
from ..raster.regions import overlaps
from ..raster.scene import Scene
from ..raster.shapes import need_repair
from .classes import (
    confirmed_classes,
    named,
    read_classes,
    split_negatives,
    split_reviewed,
    unnamed,
    verdicts,
)
from .geometry import describe_lengths, describe_loss, grow, regrid, to_grid
from .label_field import with_label_field
from .position_errors import position_errors


@dataclass(frozen=True, eq=False)
class Placement:
    """The labels' geometries on the grid, indexed by the features' names.

    Args:
        positive: Each is grown by any position error, and then holds every pixel that it touches.
        negative: The plain negatives.
        rejected: False detections. They look like the target, so do not describe the background.
        metres: The position error of each positive feature.
        names, classes: The names of the classes, and the number of each positive feature's.
        labels: What they were read from, with any label field that was found.
    """

    positive: GeoSeries
    negative: GeoSeries
    rejected: GeoSeries
    metres: Floats
    names: tuple[str, ...]
    classes: Indices
    labels: Labels

    def moved(self, scene: Scene, other: Scene) -> "Placement":
        """Take the shapes from one raster's grid to another's."""
        positive, negative, rejected = (
            GeoSeries(regrid(part.to_numpy(), scene, other), index=part.index)
            for part in (self.positive, self.negative, self.rejected)
        )
        return replace(self, positive=positive, negative=negative, rejected=rejected)

    def without(self, names: Collection[object]) -> "Placement":
        """Move the named features far off the raster, so that they keep their numbers."""
        nowhere = shapely.box(-1001, -1001, -1000, -1000)
        positive, negative, rejected = (
            GeoSeries(
                [nowhere if name in names else shape for name, shape in unnamed(part).items()],
                index=part.index,
            )
            for part in (self.positive, self.negative, self.rejected)
        )
        return replace(self, positive=positive, negative=negative, rejected=rejected)

    @property
    def features(self) -> GeoSeries:
        """All of them, in the order in which `Bags` numbers the features."""
        return _joined([self.positive, self.negative, self.rejected])

    @property
    def is_grown(self) -> Flags:
        """Which of the positive features have a position error."""
        return self.metres > 0

    @property
    def record(self) -> dict[str, object]:
        """How the features were read, for the model file. It has the largest position error."""
        labels = self.labels
        return {
            "label_field": labels.label_field,
            "positive_value": labels.positive_value,
            "position_error": float(self.metres.max()),
            **({"error_field": labels.error_field} if labels.error_field else {}),
        }


def place_labels(
    labels: Labels, scene: Scene, of_cover: bool = False, to_learn: bool = True
) -> Placement:
    """Sort the labels by their class, and place them on the raster's grid.

    In labels `of_cover`, the opposite of a class is a class too. Each part of a feature is then a
    bag, since a layer of fields is often dissolved by class. Labels that are not `to_learn` from
    may all be negative.
    """
    labels = with_label_field(labels)
    classes = read_classes(labels, of_cover)
    features = named(labels.features, labels.label_field)
    positive, negative = classes.numbers >= 0, classes.numbers == NEGATIVE
    log.warn_features("Bags with no label are left out", features.index[~positive & ~negative])
    if not positive.any() and (to_learn or not negative.any()):
        by_field = f" by the field '{labels.label_field}'" if labels.label_field else ""
        raise BagsightError(
            f"None of the {len(features)} features in the bags is positive{by_field}. Label at "
            "least one place that holds the target, or name its class as the positive value."
        )
    positives, kept = locate_some(features, positive, scene)
    numbers, metres = classes.numbers[kept], position_errors(labels, kept)[kept]
    if positives.empty and positive.any():
        raise BagsightError(
            "No positive bag has a geometry that can be brought into the raster's CRS. "
            + describe_loss(features[positive], scene)
        )
    if positive.any():
        _log_reading(labels, classes.names, metres, scene)
    if of_cover:
        parts, owners = shapely.get_parts(positives.to_numpy(), return_index=True)
        positives = GeoSeries(parts, index=positives.index[owners])
        numbers, metres = numbers[owners], metres[owners]
    positives = grow(positives, metres, scene)

    is_rejected = negative & (verdicts(features) == REJECTED)
    negatives, rejected = [features[negative & ~is_rejected]], [features[is_rejected]]
    if labels.negatives is not None:
        second = named(labels.negatives).rename(index=SecondLayer)
        plain, judged = split_negatives(second, positives, scene)
        negatives.append(plain)
        rejected.append(judged)
    if labels.reviewed is not None:
        confirmed, judged = split_reviewed(named(labels.reviewed).rename(index=ReviewedFeature))
        joins = confirmed_classes(confirmed, classes.names, labels)
        more, kept = locate_some(confirmed, joins >= 0, scene)
        positives = _joined([positives, more])
        numbers = np.r_[numbers, joins[kept]]
        metres = np.r_[metres, np.zeros(len(more))]
        rejected.append(judged)
    negative_shapes = _joined([locate(part, scene) for part in negatives])
    rejected_shapes = _joined([locate(part, scene) for part in rejected])
    if len(shared := negative_shapes.index[overlaps(negative_shapes, positives)]):
        log.assume(
            "Where negative bags overlap positive ones, the pixels are not negative: feature "
            f"{log.list_some(shared)}."
        )
    log.warn_features(
        "Rejected detections lie in positive bags; any that is the target will sink its like",
        rejected_shapes.index[overlaps(rejected_shapes, positives)],
    )
    return Placement(
        positives, negative_shapes, rejected_shapes, metres, classes.names, numbers, labels
    )


def locate_some(
    features: GeoDataFrame, wanted: Flags, scene: Scene, what: str = "Bags"
) -> tuple[GeoSeries, Flags]:
    """Place the wanted features on the grid. Also flag, among all, those that have a place.

    `what` names them in a warning.
    """
    shapes = _shapes_on_grid(features[wanted], scene, what)
    kept = wanted.copy()
    kept[wanted] = shapes.notna().to_numpy()
    return shapes.dropna(), kept


def locate(features: GeoDataFrame, scene: Scene, what: str = "Bags") -> GeoSeries:
    """Place features on the grid, and warn of those that are lost. `what` names them there."""
    return _shapes_on_grid(features, scene, what).dropna()


def _shapes_on_grid(features: GeoDataFrame, scene: Scene, what: str) -> GeoSeries:
    geometries, given = to_grid(features, scene), features.geometry.to_numpy()
    if len(invalid := features.index[need_repair(given) & geometries.notna().to_numpy()]):
        log.assume(f"{what} with invalid geometry are repaired: feature {log.list_some(invalid)}.")
    lost = geometries.isna().to_numpy()
    log.warn_features(
        f"{what} with no geometry in the raster's CRS are left out", features.index[lost]
    )
    return geometries


def _log_reading(labels: Labels, names: Sequence[str], metres: Floats, scene: Scene) -> None:
    field, value = labels.label_field, labels.positive_value
    if not field:
        log.assume("There is no label field, so every feature of the bags is positive.")
    elif value:
        log.assume(f"Bags with '{value}' in '{field}' are positive, and the others negative.")
    elif names != (TARGET,):
        log.assume(f"The field '{field}' names the classes: {log.list_some(names)}.")
    reach = describe_lengths(metres, scene)
    if labels.error_field:
        log.assume(f"By the field '{labels.error_field}', the position error is {reach}.")
    elif labels.position_error is None and metres.any():
        log.assume(
            "No position error is given, so the target is sought within "
            f"{describe_lengths(metres[metres > 0], scene)} of each point. Give 0 for points that "
            "are exact."
        )
    else:
        log.assume(f"The position error is {reach}.")


def _joined(parts: list[GeoSeries]) -> GeoSeries:
    names = [name for part in parts for name in part.index]
    return GeoSeries([shape for part in parts for shape in part], index=names)
