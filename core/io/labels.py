"""Which features are positive and which negative, and where they lie on the grid."""

import unicodedata
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

import numpy as np
import shapely
from geopandas import GeoDataFrame, GeoSeries

from ..data.arrays import Flags
from ..data.sources import CONFIRMED, REJECTED, REVIEW, Labels, Reviewed, SecondLayer
from ..errors import BagsightError
from ..progress import Progress
from .placement import grow, to_grid
from .scene import Scene

POSITIVE_WORDS = ("1", "yes", "positive", "target", CONFIRMED)
NEGATIVE_WORDS = ("0", "-1", "no", "negative", "background", REJECTED)
MAX_LISTED = 12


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
    labels = _heeding_review(labels, progress)
    positive, negative = read_signs(labels)
    features = labels.features
    warn_features(
        progress, "Bags with no label are left out", features.index[~positive & ~negative]
    )
    positives = locate(features[positive], scene, progress)
    if positives.empty:
        raise BagsightError(
            f"None of the {len(features)} features in the bags is positive and has a geometry. "
            "Label at least one place that holds the target."
        )
    _report_reading(labels, progress)
    if labels.metres:
        positives = grow(positives, labels.metres, scene, progress)

    is_rejected = negative & (verdicts(features) == REJECTED)
    negatives, rejected = [features[negative & ~is_rejected]], [features[is_rejected]]
    if labels.negatives is not None:
        plain, judged = _sort_negatives(labels.negatives.rename(index=SecondLayer), progress)
        negatives, rejected = [*negatives, plain], [*rejected, judged]
    if labels.reviewed is not None:
        confirmed, judged = _sort_reviewed(labels.reviewed.rename(index=Reviewed), progress)
        positives = _joined([positives, locate(confirmed, scene, progress)])
        rejected.append(judged)
    negative_shapes, rejected_shapes = (
        _joined([locate(part, scene, progress) for part in some]) for some in (negatives, rejected)
    )
    return Placed(positives, negative_shapes, rejected_shapes, labels.metres > 0)


def verdicts(features: GeoDataFrame) -> np.ndarray:
    """Return each feature's review, or "" if it has none or the layer is not one of detections."""
    if REVIEW not in features.columns:
        return np.full(len(features), "")
    words = _words(Labels(features, REVIEW))
    return np.where(np.isin(words, [CONFIRMED, REJECTED]), words, "")


def _heeding_review(labels: Labels, progress: Progress) -> Labels:
    """With no label field, even a rejected detection would count as positive."""
    if labels.label_field or not (verdicts(labels.features) != "").any():
        return labels
    progress.assume(f"The bags are reviewed detections, so '{REVIEW}' is their label field.")
    return replace(labels, label_field=REVIEW)


def _sort_negatives(features: GeoDataFrame, progress: Progress) -> tuple[GeoDataFrame, ...]:
    """Return the plain negatives and the rejected detections of a layer given as negative."""
    words, none = verdicts(features), features.iloc[:0]
    if (words == "").all():
        return (none, features) if REVIEW in features.columns else (features, none)
    progress.assume("The negative layer is of reviewed detections: only the rejected ones count.")
    return none, features[words == REJECTED]


def _sort_reviewed(features: GeoDataFrame, progress: Progress) -> tuple[GeoDataFrame, ...]:
    words = verdicts(features)
    if (words == "").all():
        raise BagsightError(
            f"None of the reviewed detections is '{CONFIRMED}' or '{REJECTED}' in a field named "
            f"'{REVIEW}'. Set that field on those that you have checked, or leave the layer out."
        )
    confirmed, rejected = features[words == CONFIRMED], features[words == REJECTED]
    progress.assume(
        f"Of the reviewed detections, {len(confirmed)} confirmed ones join the positive bags, and "
        f"{len(rejected)} rejected ones the negative."
    )
    return confirmed, rejected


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


def read_signs(labels: Labels) -> tuple[Flags, Flags]:
    """Flag the positive and the negative features. One with an empty label is neither."""
    if not labels.label_field:
        if labels.positive_value:
            raise BagsightError("A positive value needs a label field to be looked for in.")
        positive = np.ones(len(labels.features), bool)
        return positive, ~positive
    words = _words(labels)
    labelled = words != ""
    if labels.positive_value:
        positive = labelled & (words == _canonical(labels.positive_value))
        if not positive.any():
            raise BagsightError(
                f"No feature has '{labels.positive_value}' in the field '{labels.label_field}'. "
                f"Its values are: {list_some(np.unique(words[labelled]))}."
            )
        return positive, labelled & ~positive
    positive, negative = np.isin(words, POSITIVE_WORDS), np.isin(words, NEGATIVE_WORDS)
    if (unknown := words[labelled & ~positive & ~negative]).size:
        raise BagsightError(
            f"The field '{labels.label_field}' has values that mean neither positive nor "
            f"negative: {list_some(np.unique(unknown))}. Name the target's class as the positive "
            "value, or label with 1 and 0."
        )
    return positive, negative


def _words(labels: Labels) -> np.ndarray:
    features = labels.features
    if labels.label_field not in features.columns:
        fields = [name for name in features.columns if name != features.geometry.name]
        raise BagsightError(
            f"The bags have no field '{labels.label_field}'. They have: {list_some(fields)}."
        )
    column = features[labels.label_field]
    pairs = zip(column, column.isna(), strict=True)
    return np.array(["" if null else _canonical(value) for value, null in pairs], dtype=str)


def _canonical(value: object) -> str:
    """Spell a label so that case, spacing, accents' encoding and 1, 1.0 or true all read alike."""
    text = " ".join(unicodedata.normalize("NFKC", str(value)).casefold().split())
    try:
        number = float({"true": "1", "false": "0"}.get(text, text))
    except ValueError:
        return text
    # A long code has more digits than a float can tell apart.
    return str(number + 0.0).removesuffix(".0") if abs(number) < 2**53 else text


def warn_features(progress: Progress, problem: str, names: Collection[object]) -> None:
    if len(names):
        progress.warn(f"{problem}: feature {list_some(names)}.")


def list_some(items: Iterable[object]) -> str:
    """List the first few items for a message."""
    names = [str(item) for item in items]
    more = f" and {len(names) - MAX_LISTED} more" if len(names) > MAX_LISTED else ""
    return (", ".join(names[:MAX_LISTED]) or "none") + more
