"""Which features are positive and which negative, and where they lie on the grid."""

import unicodedata
from collections.abc import Collection, Iterable

import numpy as np
from geopandas import GeoDataFrame, GeoSeries

from ..data.arrays import Flags
from ..data.sources import Labels, SecondLayer
from ..errors import BagsightError
from ..progress import Progress
from .placement import grow, to_grid
from .scene import Scene

POSITIVE_WORDS = ("1", "yes", "positive", "target")
NEGATIVE_WORDS = ("0", "-1", "no", "negative", "background")
MAX_LISTED = 12


def place_labels(labels: Labels, scene: Scene, progress: Progress) -> tuple[GeoSeries, GeoSeries]:
    """Return the positive geometries, grown by the position error, and the negative ones."""
    positive, negative = read_signs(labels)
    features = labels.features
    warn_features(
        progress, "Bags with no label are left out", features.index[~positive & ~negative]
    )
    positives = _located(features[positive], scene, progress)
    if positives.empty:
        raise BagsightError(
            f"None of the {len(features)} features in the bags is positive and has a geometry. "
            "Label at least one place that holds the target."
        )
    if labels.position_error:
        positives = grow(positives, labels.position_error, scene, progress)

    negatives = _located(features[negative], scene, progress)
    if labels.negatives is not None:
        more = _located(labels.negatives.rename(index=SecondLayer), scene, progress)
        negatives = GeoSeries([*negatives, *more], index=[*negatives.index, *more.index])
    return positives, negatives


def _located(features: GeoDataFrame, scene: Scene, progress: Progress) -> GeoSeries:
    geometries = to_grid(features, scene)
    lost = geometries.isna().to_numpy()
    warn_features(
        progress, "Bags with no geometry in the raster's CRS are left out", features.index[lost]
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
                f"Its values are: {_list_some(np.unique(words[labelled]))}."
            )
        return positive, labelled & ~positive
    positive, negative = np.isin(words, POSITIVE_WORDS), np.isin(words, NEGATIVE_WORDS)
    if (unknown := words[labelled & ~positive & ~negative]).size:
        raise BagsightError(
            f"The field '{labels.label_field}' has values that mean neither positive nor "
            f"negative: {_list_some(np.unique(unknown))}. Name the target's class as the positive "
            "value, or label with 1 and 0."
        )
    return positive, negative


def _words(labels: Labels) -> np.ndarray:
    features = labels.features
    if labels.label_field not in features.columns:
        fields = [name for name in features.columns if name != features.geometry.name]
        raise BagsightError(
            f"The bags have no field '{labels.label_field}'. They have: {_list_some(fields)}."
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
        progress.warn(f"{problem}: feature {_list_some(names)}.")


def _list_some(items: Iterable[object]) -> str:
    """List the first few items for a message."""
    names = [str(item) for item in items]
    more = f" and {len(names) - MAX_LISTED} more" if len(names) > MAX_LISTED else ""
    return (", ".join(names[:MAX_LISTED]) or "none") + more
