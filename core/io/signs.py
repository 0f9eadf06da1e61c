"""Which features a label field makes positive, and which negative."""

import re
import unicodedata

import numpy as np

from ..data.arrays import Flags
from ..data.sources import CONFIRMED, REJECTED, Labels
from ..errors import BagsightError
from ..progress import NO_PROGRESS, Progress
from .listing import list_some

POSITIVE_WORDS = ("1", "t", "y", "yes", "positive", "target", CONFIRMED)
NEGATIVE_WORDS = ("0", "-1", "f", "n", "no", "negative", "background", REJECTED)

_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u2060\ufeff]")  # as pasted text often holds
_DECIMAL_COMMA = re.compile(r",(?!\d{3}$)")  # 1,000 may be a thousand
_ACCENTS = re.compile("[\u0300-\u036f]")
_STROKED = str.maketrans("øłđħı", "oldhi")


def read_signs(labels: Labels, progress: Progress = NO_PROGRESS) -> tuple[Flags, Flags]:
    """Flag the positive and the negative features. One with an empty label is neither."""
    if not labels.label_field:
        if labels.positive_value:
            raise BagsightError("A positive value needs a label field to be looked for in.")
        positive = np.ones(len(labels.features), bool)
        return positive, ~positive
    words = label_words(labels)
    labelled = words != ""
    if labels.positive_value:
        found = np.unique(words[labelled]).tolist()
        positive = words == _match(labels.positive_value, found, labels.label_field, progress)
        return positive, labelled & ~positive
    bare = np.array([_unaccented(word) for word in words], dtype=str)
    positive, negative = np.isin(bare, POSITIVE_WORDS), np.isin(bare, NEGATIVE_WORDS)
    if (unknown := words[labelled & ~positive & ~negative]).size:
        raise BagsightError(
            f"The field '{labels.label_field}' has values that mean neither positive nor "
            f"negative: {list_some(np.unique(unknown))}. Name the target's class as the positive "
            "value, or label with 1 and 0."
        )
    return positive, negative


def _match(value: str, found: list[str], field: str, progress: Progress) -> str:
    """Return the label that is meant by a value. Accents are ignored only if they must be."""
    wanted = _canonical(value)
    alike = [word for word in found if word != wanted and _unaccented(word) == _unaccented(wanted)]
    if wanted in found:
        if alike:
            progress.warn(
                f"Labels that differ from '{value}' only in accents are negative: "
                f"{list_some(alike)}. If they mean the same, spell them alike."
            )
        return wanted
    if len(alike) != 1:
        raise BagsightError(
            f"No feature has '{value}' in the field '{field}'. Its "
            f"{'nearest ' * bool(alike)}values are: {list_some(alike or found)}. Give one of them."
        )
    progress.assume(f"'{value}' is taken to mean '{alike[0]}', which differs only in accents.")
    return alike[0]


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
    text = unicodedata.normalize("NFKC", _INVISIBLE.sub("", str(value)))
    text = " ".join(text.casefold().split())
    digits = _DECIMAL_COMMA.sub(".", text).replace("−", "-")
    try:
        number = float({"true": "1", "false": "0"}.get(text, digits))
    except ValueError:
        return text
    # A long code has more digits than a float can tell apart.
    return str(number + 0.0).removesuffix(".0") if abs(number) < 2**53 else text


def _unaccented(word: str) -> str:
    return _ACCENTS.sub("", unicodedata.normalize("NFD", word)).translate(_STROKED)
