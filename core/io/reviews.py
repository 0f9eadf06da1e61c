"""An analyst's verdicts on earlier detections, read as labels."""

from dataclasses import replace

import numpy as np
from geopandas import GeoDataFrame, GeoSeries

from ..data.sources import CONFIRMED, REJECTED, REVIEW, Labels
from ..errors import BagsightError
from ..progress import Progress
from .listing import warn_features
from .placement import to_grid
from .regions import overlaps
from .scene import Scene
from .signs import label_words


def verdicts(features: GeoDataFrame) -> np.ndarray:
    """Return each feature's review, or "" if it has none or the layer is not one of detections."""
    words = _reviews(features)
    return np.where(np.isin(words, [CONFIRMED, REJECTED]), words, "")


def has_verdicts(features: GeoDataFrame) -> bool:
    return bool((verdicts(features) != "").any())


def _reviews(features: GeoDataFrame) -> np.ndarray:
    has_field = REVIEW in features.columns
    return label_words(Labels(features, REVIEW)) if has_field else np.full(len(features), "")


def heeding_review(labels: Labels, progress: Progress, what: str = "bags") -> Labels:
    """With no label field, even a rejected detection would count as positive."""
    if labels.label_field or not has_verdicts(labels.features):
        return labels
    progress.assume(f"The {what} are reviewed detections, so '{REVIEW}' is their label field.")
    return replace(labels, label_field=REVIEW)


def sort_negatives(
    features: GeoDataFrame, positives: GeoSeries, scene: Scene, progress: Progress
) -> tuple[GeoDataFrame, GeoDataFrame]:
    """Return the plain negatives and the rejected detections of a layer given as negative."""
    none = features.iloc[:0]
    if has_verdicts(features):
        progress.assume(
            "The negative layer is of reviewed detections: only the rejected ones count."
        )
        return none, _by_verdict(features, progress)[1]
    if REVIEW not in features.columns or (_reviews(features) != "").any():
        return features, none
    if overlaps(to_grid(features, scene), positives).any():
        raise BagsightError(
            "The negative bags are detections with no verdict, and some lie in positive bags. Set "
            f"'{REVIEW}' to '{REJECTED}' on the false ones, or give only those."
        )
    progress.assume("The negative bags are detections with no verdict, so all count as rejected.")
    return none, features


def sort_reviewed(features: GeoDataFrame, progress: Progress) -> tuple[GeoDataFrame, GeoDataFrame]:
    confirmed, rejected = _by_verdict(features, progress)
    if confirmed.empty and rejected.empty:
        raise BagsightError(
            f"None of the reviewed detections is '{CONFIRMED}' or '{REJECTED}' in a field named "
            f"'{REVIEW}'. Set that field on those that you have checked, or leave the layer out."
        )
    progress.assume(
        f"Of the reviewed detections, {len(confirmed)} confirmed ones join the positive bags, and "
        f"{len(rejected)} rejected ones the negative."
    )
    return confirmed, rejected


def _by_verdict(features: GeoDataFrame, progress: Progress) -> tuple[GeoDataFrame, GeoDataFrame]:
    words = _reviews(features)
    warn_features(
        progress,
        f"Reviews that are neither '{CONFIRMED}' nor '{REJECTED}' are ignored",
        features.index[words != verdicts(features)],
    )
    return features[words == CONFIRMED], features[words == REJECTED]
