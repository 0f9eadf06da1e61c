"""Which field holds the labels, when the user names none.

A field is taken only if its name and its values both say so. One that may hold labels stops the
run, since to ignore it could teach the background as the target, or several things as one.
"""

from __future__ import annotations

import re
from dataclasses import replace
from enum import Enum, auto

import numpy as np
from geopandas import GeoDataFrame

from ... import log
from ...data.bags import NEGATIVE, UNLABELLED
from ...data.sources import BACKGROUND, MAX_CLASSES, REVIEW, Labels
from ...errors import BagsightError
from .classes import are_amounts, has_verdicts, read_classes
from .words import (
    ABSENCES,
    NAMELESS,
    PRESENCE_FIELD,
    REFUSALS,
    are_among,
    as_number,
    bare_name,
    fields_of,
    find_field,
    require_field,
    spelled,
    yes_and_no,
)

_ENDING = "(name|id|code|value|type)?"
_CLASS_FIELD = re.compile(f"(class|classes|classe|clase|klasse){_ENDING}")
_LABEL_FIELD = re.compile(f"labels?{_ENDING}")  # which may also hold the text to draw on a map
_ROLE_FIELD = re.compile(r"role|(ground)?truth")
# Fields of these names hold classes as often as they hold something else.
_KIND_FIELD = re.compile(
    rf"(kind|category|species|crop|land(cover|use)|lulc|\w+class){_ENDING}|covertype"
)
_VAGUE_FIELD = re.compile(
    r"\w*(status|label|truth|target)s?\d*|class\d+|lbl|cls|type|result|outcome|observation|folder"
    r"|cover|(is)?(negative|absent|absence|background)"
)


class _Finding(Enum):
    NOTHING = auto()  # the field is about something else, or makes every feature the target
    KINDS = auto()  # it may name classes
    DOUBT = auto()  # it may mark some features as negative, or is not readable as it stands
    LABELS = auto()


def with_label_field(labels: Labels, what: str = "bags") -> Labels:
    """Fill in the label field, if the features plainly have one. `what` names them in messages."""
    if labels.label_field:
        return replace(labels, label_field=require_field(labels.features, labels.label_field))
    if labels.all_positive or labels.positive_value:
        return labels
    remedy = (
        "Choose the label field (LABEL_FIELD, label_field or --field), or say that every feature "
        "is positive (ALL_POSITIVE, all_positive or --all-positive)."
    )
    return replace(labels, label_field=find_label_field(labels.features, what, remedy))


def find_label_field(features: GeoDataFrame, what: str, remedy: str) -> str | None:
    """Return the field that plainly labels the features, if they have one.

    Where that is unclear, the error calls them `what`, and ends with the remedy.
    """
    review = find_field(features, REVIEW)
    findings = {one: _judge(features, one) for one in fields_of(features) if one != review}
    plain = [field for field, finding in findings.items() if finding is _Finding.LABELS]
    doubtful = [field for field, finding in findings.items() if finding is _Finding.DOUBT]
    kinds = [field for field, finding in findings.items() if finding is _Finding.KINDS]
    is_reviewed = has_verdicts(features)
    if is_reviewed and not plain:
        log.assume(f"The {what} are reviewed detections, so '{review}' is their label field.")
        return review
    field = _fullest(features, plain)
    if field is not None and bare_name(field) == "role":  # diagnosed bags may be of several kinds
        positives = features[yes_and_no(spelled(features, field), field)[0]]
        doubtful = [one for one in kinds if _judge(positives, one) is _Finding.KINDS]
    elif field is not None and (is_reviewed or _has_negatives(features, field)):
        doubtful = []
    if field is not None and not doubtful:
        log.assume(f"No label field is given, so '{field}' is taken for that of the {what}.")
        return field
    if suspects := [*plain, *doubtful] or kinds:
        listed = " or ".join(_describe(features, field) for field in suspects[:3])
        raise BagsightError(f"It is not clear whether {listed} labels the {what}. {remedy}")
    if covers := [one for one in findings if _has_bare_plots(features, one)]:
        raise BagsightError(
            f"The field '{covers[0]}' seems to hold percent cover, and some of the {what} have "
            "none. To map that, use 'Map percent cover from plots' (bagsight:percentcover). "
            + remedy
        )
    return None


def _has_bare_plots(features: GeoDataFrame, field: str) -> bool:
    """Whether a field is of percent cover and has a 0, so that not every feature is positive."""
    if "cover" not in bare_name(field) or "cloud" in bare_name(field):
        return False
    words = spelled(features, field)
    has_zero = are_among(np.char.rstrip(words, "% "), ("0",)).any()
    return bool(has_zero) and are_amounts(words[words != ""], field)


def _judge(features: GeoDataFrame, field: str) -> _Finding:
    name = bare_name(field)
    is_for_classes = _CLASS_FIELD.fullmatch(name) or _LABEL_FIELD.fullmatch(name)
    is_for_presence = PRESENCE_FIELD.fullmatch(name) or _ROLE_FIELD.fullmatch(name)
    is_plain = is_for_classes or is_for_presence
    is_related = _KIND_FIELD.fullmatch(name) or (not is_plain and _VAGUE_FIELD.fullmatch(name))
    if not (is_plain or is_related):
        return _judge_unrelated(features, field)
    words = spelled(features, field)
    has_blanks = (words == "").any()
    words = words[words != ""]
    positive, negative = yes_and_no(words, field)
    says_absent = are_among(words, (*ABSENCES, BACKGROUND)).any()
    if positive.all():
        is_partial = has_blanks and positive.any() and not is_related
        return _Finding.DOUBT if is_partial else _Finding.NOTHING
    if (positive | negative).all():
        if is_plain or (says_absent and positive.any()):
            return _Finding.LABELS
        return _Finding.DOUBT if says_absent or positive.any() else _Finding.NOTHING
    if is_for_classes:
        return _judge_names(words, may_name_features=bool(_LABEL_FIELD.fullmatch(name)))
    if says_absent or (is_for_presence and negative.any()):
        return _Finding.DOUBT
    may_name_classes = _KIND_FIELD.fullmatch(name) and len(set(words)) > 1
    return _Finding.KINDS if may_name_classes else _Finding.NOTHING


def _judge_unrelated(features: GeoDataFrame, field: str) -> _Finding:
    """Judge a field of any other name. Words such as absent are suspect there, but not 1 and 0."""
    if features[field].dtype.kind != "O":
        return _Finding.NOTHING
    texts = {value for value in features[field].tolist() if isinstance(value, str)}
    if len(texts) > MAX_CLASSES:
        return _Finding.NOTHING
    words = spelled(GeoDataFrame({field: [*texts]}), field)
    words = words[words != ""]
    positive, negative = yes_and_no(words, field)
    says_absent = are_among(words, ABSENCES).any() and positive.any()
    is_suspect = BACKGROUND in words or (says_absent and (positive | negative).all())
    return _Finding.DOUBT if is_suspect else _Finding.NOTHING


def _judge_names(words: np.ndarray, may_name_features: bool) -> _Finding:
    """Judge the words of a field called class or label, which are not all yes or no."""
    is_background = np.isin(words, NAMELESS)
    names = set(words[~is_background].tolist())
    are_codes = all(as_number(name).lstrip("-").isdigit() for name in names)
    if (are_among(words, ABSENCES) | np.isin(words, REFUSALS)).any():
        return _Finding.DOUBT
    if may_name_features and len(names) == len(words) and (len(words) > 3 or not are_codes):
        return _Finding.NOTHING
    if are_among(words, ("0", "-1")).any() or len(names) > MAX_CLASSES:
        return _Finding.DOUBT
    if len(names) < 2:
        return _Finding.LABELS if is_background.any() else _Finding.NOTHING
    if may_name_features and (are_codes or len(names) > np.sum(~is_background) / 2):
        return _Finding.DOUBT
    return _Finding.LABELS


def _fullest(features: GeoDataFrame, fields: list[str]) -> str | None:
    """Return the field that says all that the others do, if there is one."""
    if len(fields) < 2:
        return fields[0] if fields else None
    numbers = {field: read_classes(Labels(features, field)).numbers for field in fields}
    for field, own in numbers.items():
        if all(_implies(own, other) for other in numbers.values()):
            return field
    return None


def _implies(own: np.ndarray, other: np.ndarray) -> bool:
    """Whether each feature's class by one field tells its class by the other."""
    pairs = set(zip(own[other != UNLABELLED].tolist(), other[other != UNLABELLED].tolist()))
    agree = all(a != UNLABELLED and (a == NEGATIVE) == (b == NEGATIVE) for a, b in pairs)
    return agree and len(pairs) == len(dict(pairs))


def _has_negatives(features: GeoDataFrame, field: str) -> bool:
    words = spelled(features, field)
    return bool(yes_and_no(words, field)[1].any())


def _describe(features: GeoDataFrame, field: str) -> str:
    values = [log.shortened(word or "empty", 20) for word in np.unique(spelled(features, field))]
    return f"the field '{field}' ({log.list_some(values)})"
