"""How fields and their values are spelt, and which words mean yes or no."""

from __future__ import annotations

import re
import unicodedata

import numpy as np
from pandas import DataFrame, isna

from ... import log
from ...data.arrays import Flags
from ...data.model import TARGET
from ...data.sources import BACKGROUND, CONFIRMED, REJECTED
from ...data.style import NO_CLASS
from ...errors import BagsightError

POSITIVE_WORDS = (
    *("1", "+", "t", "y", "yes", "positive", "pos", TARGET, CONFIRMED),
    *("present", "presence", "detected", "detection", "found", "observed", "seen", "occupied"),
    *("ja", "oui", "si", "sim", "wahr", "vrai", "verdadero", "presente", "presencia"),
)
# These say that the target is missing, whatever their field is called.
ABSENCES = (
    *("negative", "neg", "absent", "absence", "pseudo absence", "pseudoabsence", "not present"),
    *("not detected", "undetected", "non detection", "nondetection", "no detection"),
    *("not found", "not observed", "not seen", "unoccupied", "ausente", "ausencia"),
    *("non target", "nontarget", "not target", "no target"),
)
REFUSALS = ("false", "no", REJECTED, *ABSENCES)  # which are no names of classes
NAMELESS = (BACKGROUND, NO_CLASS, "none", "nothing")  # beside names, these are negative
NEGATIVE_WORDS = (
    *("0", "-1", "-", "f", "n", "bg", BACKGROUND, *REFUSALS),
    *("nein", "nee", "nej", "non", "nao", "falsch", "faux", "falso"),
)
# The names of fields that say whether the target is there, as `bare_name` spells them.
PRESENCE_FIELD = re.compile(
    r"(is|has)?(presence|present|occurrence|occurence|detected|found|observed|target|positive)"
    r"(status)?|pres(ence|ent)?abs(ence|ent)?|pres|pa"
)

_LABEL_OR_STATUS = re.compile("label|status")
_NEGATIONS = ("no", "non", "not", "nota", "kein", "nicht")
_BLANK = re.compile(r"NA|(?i:#?n/a|#nv|nan|<?null>?)")  # as R, Excel and databases write it
_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u2060\ufeff]")  # as pasted text often holds
_DECIMAL_COMMA = re.compile(r",(?!\d{3}$)")  # 1,000 may be a thousand
_JOINER = re.compile(r"(?<=[a-z])[-_](?=[a-z])")
_ACCENTS = re.compile("[\u0300-\u036f]")
_STROKED = str.maketrans("øłđħı", "oldhi")
UNREADABLE = "\ufffd"  # what a reader puts in place of a letter in another encoding


def find_field(features: DataFrame, name: str) -> str | None:
    """Return the field that is meant by a name, whatever its case or spacing."""
    if name in features.columns:
        return name
    # A dialog offers the name as QGIS shows it, which may be with unreadable letters.
    pattern = re.compile(".".join(map(re.escape, spelling(name).split(UNREADABLE))))
    return next((one for one in features.columns if pattern.fullmatch(spelling(one))), None)


def require_field(features: DataFrame, name: str) -> str:
    """Return the field that is meant by a name, or fail with a list of those that there are."""
    if (field := find_field(features, name)) is None:
        raise BagsightError(
            f"The layer of features has no field '{name}'. They have: "
            f"{log.list_some(fields_of(features))}."
        )
    return field


def fields_of(features: DataFrame) -> list[str]:
    """List the fields, but for the geometry."""
    kinds = features.dtypes.items()
    return [name for name, kind in kinds if isinstance(name, str) and kind.name != "geometry"]


def bare_name(field: str) -> str:
    """Spell the name of a field in small letters and digits alone."""
    return re.sub(r"[\W_]", "", unaccented(spelling(field)))


def is_blank(value: object) -> bool:
    """Whether a cell's value is null, empty, or a word for that."""
    if isinstance(value, str):
        return not value.strip() or bool(_BLANK.fullmatch(value.strip()))
    return isna(value) is True


def spelled(features: DataFrame, field: str) -> np.ndarray:
    """Return the `spelling` of each feature's value in a field, or "" if it has none."""
    values = features[require_field(features, field)].tolist()
    return np.array(["" if is_blank(value) else spelling(value) for value in values], dtype=str)


def spelling(value: object) -> str:
    """Spell a value without case or spacing. As text, 1.1 and 1.10 still differ."""
    text = unicodedata.normalize("NFKC", _INVISIBLE.sub("", str(value)))
    text = " ".join(text.casefold().split())
    return text if isinstance(value, str) else as_number(text)


def as_number(text: str) -> str:
    """Spell a number in one way, so that 1, 1.0 and true are alike. Other text stays as it is."""
    digits = _DECIMAL_COMMA.sub(".", text).replace("−", "-")
    try:
        number = float({"true": "1", "false": "0"}.get(text, digits))
    except ValueError:
        return text
    # A long code has more digits than a float can tell apart.
    return str(number + 0.0).removesuffix(".0") if abs(number) < 2**53 else text


def unaccented(word: str) -> str:
    """Take the accents off a word."""
    return _ACCENTS.sub("", unicodedata.normalize("NFD", word)).translate(_STROKED)


def loose_spelling(word: str) -> str:
    """Spell a word without its accents, or a number in one way."""
    return unaccented(as_number(word))


def are_among(words: np.ndarray, known: tuple[str, ...]) -> Flags:
    """Flag the words that are known, whatever their accents, hyphens or underscores."""
    distinct = np.unique(words).tolist()
    return np.isin(
        words, [word for word in distinct if _JOINER.sub(" ", loose_spelling(word)) in known]
    )


def yes_and_no(words: np.ndarray, field: str) -> tuple[Flags, Flags]:
    """Flag the words of a field that mean positive, and those that mean negative."""
    name, distinct = bare_name(field), set(words.tolist()) - {""}
    are_initials = distinct in ({"p", "a"}, {"p", "n"}) and _LABEL_OR_STATUS.search(name)
    if PRESENCE_FIELD.fullmatch(name) or are_initials:  # elsewhere, P and A may be two classes
        return are_among(words, (*POSITIVE_WORDS, "p")), are_among(words, (*NEGATIVE_WORDS, "a"))
    return are_among(words, POSITIVE_WORDS), are_among(words, NEGATIVE_WORDS)


def is_opposite(word: str, name: str) -> bool:
    """Whether a word only says that something is not of the named class, as non-forest does."""
    word, name = bare_name(word), bare_name(name)
    return word in ("other", "others", "rest") or word in (f"{no}{name}" for no in _NEGATIONS)
