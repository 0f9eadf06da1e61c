"""Which features a label field makes positive, and which negative."""

import unicodedata

import numpy as np

from ..data.arrays import Flags
from ..data.sources import CONFIRMED, REJECTED, Labels
from ..errors import BagsightError
from .listing import list_some

POSITIVE_WORDS = ("1", "yes", "positive", "target", CONFIRMED)
NEGATIVE_WORDS = ("0", "-1", "no", "negative", "background", REJECTED)


def read_signs(labels: Labels) -> tuple[Flags, Flags]:
    """Flag the positive and the negative features. One with an empty label is neither."""
    if not labels.label_field:
        if labels.positive_value:
            raise BagsightError("A positive value needs a label field to be looked for in.")
        positive = np.ones(len(labels.features), bool)
        return positive, ~positive
    words = label_words(labels)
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


def label_words(labels: Labels) -> np.ndarray:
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
