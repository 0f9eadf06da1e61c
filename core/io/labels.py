"""The positive and the negative features, laid on the grid."""

from dataclasses import dataclass

import shapely
from geopandas import GeoDataFrame, GeoSeries

from ..data.sources import REJECTED, Labels, Reviewed, SecondLayer
from ..errors import BagsightError
from ..progress import Progress
from .listing import list_some, warn_features
from .placement import describe_loss, grow, to_grid
from .regions import overlaps
from .reviews import heeding_review, sort_negatives, sort_reviewed, verdicts
from .scene import Scene
from .signs import read_signs


@dataclass(frozen=True, eq=False)
class Placed:
    """Geometries on the grid, indexed by the features' names. The positive ones are grown.

    `rejected` detections are kept apart from the other negatives: they are picked for looking like
    the target, so they do not describe the background. The target may be anywhere in a grown
    feature, so in any pixel that the feature touches.
    """

    positive: GeoSeries
    negative: GeoSeries
    rejected: GeoSeries
    is_grown: bool


def place_labels(labels: Labels, scene: Scene, progress: Progress) -> Placed:
    labels = heeding_review(labels, progress)
    positive, negative = read_signs(labels, progress)
    features = labels.features
    warn_features(
        progress, "Bags with no label are left out", features.index[~positive & ~negative]
    )
    if not positive.any():
        raise BagsightError(
            f"None of the {len(features)} features in the bags is positive. Label at least one "
            "place that holds the target, or name its class as the positive value."
        )
    positives = locate(features[positive], scene, progress)
    if positives.empty:
        raise BagsightError(
            "No positive bag has a geometry that can be brought into the raster's CRS. "
            + describe_loss(features[positive], scene)
        )
    _report_reading(labels, progress)
    if labels.metres:
        positives = grow(positives, labels.metres, scene, progress)

    is_rejected = negative & (verdicts(features) == REJECTED)
    negatives, rejected = [features[negative & ~is_rejected]], [features[is_rejected]]
    if labels.negatives is not None:
        second = labels.negatives.rename(index=SecondLayer)
        plain, judged = sort_negatives(second, positives, scene, progress)
        negatives, rejected = [*negatives, plain], [*rejected, judged]
    if labels.reviewed is not None:
        confirmed, judged = sort_reviewed(labels.reviewed.rename(index=Reviewed), progress)
        positives = _joined([positives, locate(confirmed, scene, progress)])
        rejected.append(judged)
    negative_shapes, rejected_shapes = (
        _joined([locate(part, scene, progress) for part in some]) for some in (negatives, rejected)
    )
    if len(shared := negative_shapes.index[overlaps(negative_shapes, positives)]):
        progress.assume(
            "Where negative bags overlap positive ones, the pixels are not negative: feature "
            f"{list_some(shared)}."
        )
    warn_features(
        progress,
        "Rejected detections lie in positive bags; any that is the target will sink its like",
        rejected_shapes.index[overlaps(rejected_shapes, positives)],
    )
    return Placed(positives, negative_shapes, rejected_shapes, labels.metres > 0)


def _report_reading(labels: Labels, progress: Progress) -> None:
    field, value = labels.label_field, labels.positive_value
    if not field:
        progress.assume("There is no label field, so every feature of the bags is positive.")
    elif value:
        progress.assume(f"Bags with '{value}' in '{field}' are positive, and the others negative.")
    if labels.position_error is None and labels.metres:
        progress.assume(
            f"No position error is given, so the target is sought within {labels.metres:g} m of "
            "each point. Give 0 for points that are exact."
        )


def _joined(parts: list[GeoSeries]) -> GeoSeries:
    names = [name for part in parts for name in part.index]
    return GeoSeries([shape for part in parts for shape in part], index=names)


def locate(
    features: GeoDataFrame, scene: Scene, progress: Progress, what: str = "Bags"
) -> GeoSeries:
    """Lay features on the grid, and name those that cannot be."""
    geometries, given = to_grid(features, scene), features.geometry.to_numpy()
    if len(invalid := features.index[~shapely.is_valid(given) & geometries.notna().to_numpy()]):
        progress.assume(f"{what} with invalid geometry are repaired: feature {list_some(invalid)}.")
    lost = geometries.isna().to_numpy()
    warn_features(
        progress, f"{what} with no geometry in the raster's CRS are left out", features.index[lost]
    )
    return geometries[~lost]
