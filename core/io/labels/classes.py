"""Which class each feature has, or whether it is negative, by a label field or a review."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
from geopandas import GeoDataFrame, GeoSeries
from pandas import DataFrame, Index, isna

from ... import log
from ...data.arrays import Flags, Indices
from ...data.bags import NEGATIVE, UNLABELLED
from ...data.model import TARGET
from ...data.sources import (
    BACKGROUND,
    CLASS,
    CONFIRMED,
    MAX_CLASSES,
    REJECTED,
    REVIEW,
    Labels,
    Named,
    Reviewed,
    SecondLayer,
    name_field,
)
from ...data.style import NO_CLASS
from ...errors import BagsightError
from ..raster.regions import overlaps
from ..raster.scene import Scene
from .geometry import to_grid

POSITIVE_WORDS = ("1", "t", "y", "yes", "positive", TARGET, CONFIRMED)
NEGATIVE_WORDS = ("0", "-1", "f", "n", "no", "negative", BACKGROUND, REJECTED)
REFUSALS = ("false", "no", "negative", REJECTED)  # which are no names of classes

_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u2060\ufeff]")  # as pasted text often holds
_DECIMAL_COMMA = re.compile(r",(?!\d{3}$)")  # 1,000 may be a thousand
_ACCENTS = re.compile("[\u0300-\u036f]")
_STROKED = str.maketrans("øłđħı", "oldhi")


Table = TypeVar("Table", bound=DataFrame)


@dataclass(frozen=True, eq=False)
class Classes:
    """The sorted `names` of the classes, and the `numbers` that give each feature's.

    A feature with no class is `NEGATIVE`, or `UNLABELLED` if its label is empty.
    """

    names: tuple[str, ...]
    numbers: Indices

    @classmethod
    def of_target(cls, positive: Flags, negative: Flags) -> Classes:
        """Return the one unnamed class of features that are `positive`, `negative` or neither."""
        return cls((TARGET,), np.where(positive, 0, np.where(negative, NEGATIVE, UNLABELLED)))


def read_classes(labels: Labels) -> Classes:
    """Return the class of each feature of some `labels`."""
    if not labels.label_field:
        if labels.positive_value:
            raise BagsightError("A positive value needs a label field to be looked for in.")
        return Classes((TARGET,), np.zeros(len(labels.features), np.intp))
    words = _spelled(labels.features, labels.label_field)
    labelled = words != ""
    if labels.positive_value:
        found = np.unique(words[labelled]).tolist()
        positive = words == _match(str(labels.positive_value), found, labels.label_field)
        return Classes.of_target(positive, labelled)
    bare = np.array([_unaccented(_as_number(word)) for word in words], dtype=str)
    positive, negative = np.isin(bare, POSITIVE_WORDS), np.isin(bare, NEGATIVE_WORDS)
    if not (unknown := words[labelled & ~positive & ~negative]).size:
        return Classes.of_target(positive, negative)
    if np.isin(words, REFUSALS).any():
        raise BagsightError(
            f"The field '{labels.label_field}' has values that mean neither positive nor "
            f"negative: {log.list_some(np.unique(unknown))}. Name the target's class as the "
            "positive value, or label with 1 and 0."
        )
    return _by_name(labels.features, labels.label_field, words)


def check_class_name(name: str) -> None:
    """Refuse a `name` for a new class that a label field would read as a yes or a no."""
    word = _unaccented(_as_number(_spelling(name)))
    if word != TARGET and word in (*POSITIVE_WORDS, *NEGATIVE_WORDS, *REFUSALS, NO_CLASS):
        raise BagsightError(f"In labels, '{name}' means yes or no. Give the class another name.")


def _by_name(features: GeoDataFrame, field: str, words: np.ndarray) -> Classes:
    """A class is called as its first feature spells it. Of detections, the confirmed ones count."""
    is_negative = np.isin(words, [BACKGROUND, NO_CLASS])
    is_named = (words != "") & ~is_negative
    if has_verdicts(features[~is_negative]):
        log.assume("The features are reviewed detections, so only those with a verdict count.")
        is_named &= verdicts(features) == CONFIRMED
        is_negative |= verdicts(features) == REJECTED
    spellings, firsts = np.unique(words[is_named], return_index=True)
    values = features[field].to_numpy()[is_named][firsts]
    if len(values) > MAX_CLASSES:
        raise BagsightError(
            f"The field '{field}' has {len(values)} different values, and a model holds at most "
            f"{MAX_CLASSES} classes. Choose a field that names kinds of thing, and not features."
        )
    pairs = zip(values, spellings.tolist())
    names = [" ".join(value.split()) if isinstance(value, str) else word for value, word in pairs]
    are_numbers = all(isinstance(value, (int, float, np.number)) for value in values)
    names = sorted(names, key=float if are_numbers else str)
    for name in {"0", "-1"}.intersection(names):
        log.warn(
            f"In '{field}', '{name}' is learned as a class like the others. If it means that there "
            f"is no target, write '{BACKGROUND}' instead, or give a positive value."
        )
    numbers = np.where(is_negative, NEGATIVE, UNLABELLED)
    numbers[is_named] = numbers_among(names, features[is_named], field)
    return Classes(tuple(names), numbers)


def numbers_among(names: Sequence[str], features: GeoDataFrame, field: str) -> Indices:
    """Return where each of the `features`' value in a `field` comes among some `names`.

    It is `NEGATIVE` if it is none of them, and `UNLABELLED` if it is empty.
    """
    exact = {_spelling(name): number for number, name in enumerate(names)} | {"": UNLABELLED}
    loose = {_unaccented(_as_number(word)): number for word, number in exact.items()}
    found = (
        exact.get(word, loose.get(_unaccented(_as_number(word)), NEGATIVE))
        for word in _spelled(features, field)
    )
    return np.fromiter(found, np.intp)


def confirmed_classes(confirmed: GeoDataFrame, names: Sequence[str], labels: Labels) -> Indices:
    """Return the class among `names` that each `confirmed` detection joins, or a negative number.

    With a positive value in the `labels`, the detections of other classes join none.
    """
    if len(names) > 1 and CLASS not in confirmed.columns and len(confirmed):
        raise BagsightError(
            f"The labels have several classes, so the reviewed detections need a field '{CLASS}'. "
            f"Add it, and name the class of each confirmed one: {log.list_some(names)}."
        )
    if CLASS not in confirmed.columns or (names[0] == TARGET and not labels.positive_value):
        return np.zeros(len(confirmed), np.intp)
    wanted = [str(labels.positive_value)] if labels.positive_value else names
    numbers = numbers_among(wanted, confirmed, CLASS)
    numbers[(numbers == UNLABELLED) & (len(names) == 1)] = 0
    log.warn_features(
        "Confirmed detections of no class that is learned are left out",
        confirmed.index[numbers < 0],
    )
    return numbers


def named(features: GeoDataFrame, label_field: str | None = None) -> GeoDataFrame:
    """Index `features` so that messages give their names, unless those are the `label_field`."""
    if (field := name_field(one for one in features.columns if one != label_field)) is None:
        return features
    names = ("" if isna(value) else " ".join(str(value).split()) for value in features[field])
    pairs = zip(features.index, names)
    index = [Named(feature, name) if name else feature for feature, name in pairs]
    return features.set_axis(Index(index, dtype=object, tupleize_cols=False))


def unnamed(table: Table) -> Table:
    """Give a `table` of `named` features the index that they came with."""

    def plain(one: object) -> object:
        if isinstance(one, (SecondLayer, Reviewed)):
            return type(one)(plain(one.feature))
        return one.feature if isinstance(one, Named) else one

    index = [*map(plain, table.index)]
    is_same = index == [*table.index]
    return table if is_same else table.set_axis(Index(index, dtype=object, tupleize_cols=False))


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
    pairs = zip(features[field], features[field].isna())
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
