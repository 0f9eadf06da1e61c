"""Which features are positive and which negative, by a label field or an analyst's review."""

import re
import unicodedata
from dataclasses import replace

import numpy as np
from geopandas import GeoDataFrame, GeoSeries

from ... import log
from ...data.arrays import Flags
from ...data.sources import CONFIRMED, REJECTED, REVIEW, Labels
from ...errors import BagsightError
from ..raster.regions import overlaps
from ..raster.scene import Scene
from .geometry import to_grid

POSITIVE_WORDS = ("1", "t", "y", "yes", "positive", "target", CONFIRMED)
NEGATIVE_WORDS = ("0", "-1", "f", "n", "no", "negative", "background", REJECTED)

_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u2060\ufeff]")  # as pasted text often holds
_DECIMAL_COMMA = re.compile(r",(?!\d{3}$)")  # 1,000 may be a thousand
_ACCENTS = re.compile("[\u0300-\u036f]")
_STROKED = str.maketrans("øłđħı", "oldhi")


def split_labels(labels: Labels) -> tuple[Flags, Flags]:
    """Flag the positive and the negative features of `labels`. An empty label is neither."""
    if not labels.label_field:
        if labels.positive_value:
            raise BagsightError("A positive value needs a label field to be looked for in.")
        positive = np.ones(len(labels.features), bool)
        return positive, ~positive
    words = _spelled(labels.features, labels.label_field)
    labelled = words != ""
    if labels.positive_value:
        found = np.unique(words[labelled]).tolist()
        positive = words == _match(str(labels.positive_value), found, labels.label_field)
        return positive, labelled & ~positive
    bare = np.array([_unaccented(_as_number(word)) for word in words], dtype=str)
    positive, negative = np.isin(bare, POSITIVE_WORDS), np.isin(bare, NEGATIVE_WORDS)
    if (unknown := words[labelled & ~positive & ~negative]).size:
        raise BagsightError(
            f"The field '{labels.label_field}' has values that mean neither positive nor "
            f"negative: {log.list_some(np.unique(unknown))}. Name the target's class as the "
            "positive value, or label with 1 and 0."
        )
    return positive, negative


def _match(value: str, found: list[str], field: str) -> str:
    """Return the label that is meant by a value. Spelling is overlooked only if it must be."""
    wanted = _spelling(value)
    loose = _unaccented(_as_number(wanted))
    alike = [word for word in found if word != wanted and _unaccented(_as_number(word)) == loose]
    how = "accents" if loose.strip("-.0123456789e") else "how the number is written"
    if wanted in found:
        if alike:
            log.warn(
                f"Labels that differ from '{value}' only in {how} are negative: "
                f"{log.list_some(alike)}. If they mean the same, spell them alike."
            )
        return wanted
    if len(alike) != 1:
        raise BagsightError(
            f"No feature has '{value}' in the field '{field}'. Its {'nearest ' * bool(alike)}"
            f"values are: {log.list_some(alike or found)}. Give one of them."
        )
    log.assume(f"'{value}' is taken to mean '{alike[0]}', which differs only in {how}.")
    return alike[0]


def _spelled(features: GeoDataFrame, field: str) -> np.ndarray:
    if field not in features.columns:
        fields = [name for name in features.columns if name != features.geometry.name]
        raise BagsightError(
            f"The bags have no field '{field}'. They have: {log.list_some(fields)}."
        )
    pairs = zip(features[field], features[field].isna(), strict=True)
    return np.array(["" if null else _spelling(value) for value, null in pairs], dtype=str)


def _spelling(value: object) -> str:
    """Make case, spacing and the encoding of accents alike. As text, 1.1 and 1.10 still differ."""
    text = unicodedata.normalize("NFKC", _INVISIBLE.sub("", str(value)))
    text = " ".join(text.casefold().split())
    return text if isinstance(value, str) else _as_number(text)


def _as_number(text: str) -> str:
    """Spell 1, 1.0 and true alike."""
    digits = _DECIMAL_COMMA.sub(".", text).replace("−", "-")
    try:
        number = float({"true": "1", "false": "0"}.get(text, digits))
    except ValueError:
        return text
    # A long code has more digits than a float can tell apart.
    return str(number + 0.0).removesuffix(".0") if abs(number) < 2**53 else text


def _unaccented(word: str) -> str:
    return _ACCENTS.sub("", unicodedata.normalize("NFD", word)).translate(_STROKED)


def verdicts(features: GeoDataFrame) -> np.ndarray:
    """Return the review of each of the `features`: confirmed, rejected, or else ""."""
    words = _reviews(features)
    return np.where(np.isin(words, [CONFIRMED, REJECTED]), words, "")


def has_verdicts(features: GeoDataFrame) -> bool:
    """Return whether any of the `features` is a confirmed or a rejected detection."""
    return bool((verdicts(features) != "").any())


def labelled_by_review(labels: Labels, what: str = "bags") -> Labels:
    """Give `labels` of reviewed detections their label field. `what` names them in the log.

    With no label field, even a rejected detection would count as positive.
    """
    if labels.label_field or not has_verdicts(labels.features):
        return labels
    log.assume(f"The {what} are reviewed detections, so '{REVIEW}' is their label field.")
    return replace(labels, label_field=REVIEW)


def split_negatives(
    features: GeoDataFrame, positives: GeoSeries, scene: Scene
) -> tuple[GeoDataFrame, GeoDataFrame]:
    """Return the plain negatives and the rejected detections among the `features` of a layer.

    Detections with no verdict count as rejected, unless any meets the `positives` on the `scene`.
    """
    none = features.iloc[:0]
    if has_verdicts(features):
        log.assume("The negative layer is of reviewed detections: only the rejected ones count.")
        return none, _by_verdict(features)[1]
    if REVIEW not in features.columns or (_reviews(features) != "").any():
        return features, none
    if overlaps(to_grid(features, scene), positives).any():
        raise BagsightError(
            "The negative bags are detections with no verdict, and some lie in positive bags. Set "
            f"'{REVIEW}' to '{REJECTED}' on the false ones, or give only those."
        )
    log.assume("The negative bags are detections with no verdict, so all count as rejected.")
    return none, features


def split_reviewed(features: GeoDataFrame) -> tuple[GeoDataFrame, GeoDataFrame]:
    """Return the confirmed and the rejected detections among the `features`."""
    confirmed, rejected = _by_verdict(features)
    if confirmed.empty and rejected.empty:
        raise BagsightError(
            f"None of the reviewed detections is '{CONFIRMED}' or '{REJECTED}' in a field named "
            f"'{REVIEW}'. Set that field on those that you have checked, or leave the layer out."
        )
    log.assume(
        f"Of the reviewed detections, {len(confirmed)} confirmed ones join the positive bags, and "
        f"{len(rejected)} rejected ones the negative."
    )
    return confirmed, rejected


def _by_verdict(features: GeoDataFrame) -> tuple[GeoDataFrame, GeoDataFrame]:
    words = _reviews(features)
    log.warn_features(
        f"Reviews that are neither '{CONFIRMED}' nor '{REJECTED}' are ignored",
        features.index[words != verdicts(features)],
    )
    return features[words == CONFIRMED], features[words == REJECTED]


def _reviews(features: GeoDataFrame) -> np.ndarray:
    return _spelled(features, REVIEW) if REVIEW in features.columns else np.full(len(features), "")
