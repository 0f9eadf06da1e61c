"""Each plot's percent cover, from a field as people fill it in."""

from __future__ import annotations

import re

import numpy as np
from pandas import Index, Series

from ... import log
from ...data.arrays import Floats
from ...errors import BagsightError
from .words import bare_name, is_blank, spelling

_NUMBER = r"(\d+[.,]?\d*(?:e[-+]?\d{1,2})?|[.,]\d+) ?(?:%|percent|per cent|pct)?"
_PLAIN = re.compile(rf"(?:~|ca?\.? )? ?{_NUMBER}")
_RANGE = re.compile(rf"{_NUMBER} ?(?:-|–|to) ?{_NUMBER}")
_UNDER, _OVER = re.compile(rf"(?:<=?|≤) ?{_NUMBER}"), re.compile(rf"(?:>=?|≥) ?{_NUMBER}")
_IN_PERCENT = re.compile(r"%|per ?cent|pct|prozent")
_IN_FRACTIONS = re.compile(r"frac|proportion|fcover|fvc")
NEARLY_ALL = 0.9
CODES = range(11)  # of the scales of Braun-Blanquet, Daubenmire and Domin


def read_covers(cells: Series, field: str) -> Floats:
    """Read cells such as 45, "45%", "12,5", "5-25" or "<1" as covers from 0 to 1.

    An empty one is NaN. The cells are indexed by the names of their features.
    """
    texts = ["" if is_blank(cell) else spelling(cell) for cell in cells.tolist()]
    numbers = np.full(len(texts), np.nan)
    for at, text in enumerate(texts):
        if not text:
            continue
        if not (ends := _ends(text)) or max(ends) > 100:
            raise BagsightError(
                f"Feature {cells.index[at]} has '{log.shortened(str(cells.iloc[at]))}' in "
                f"'{field}', which is no percent cover. Write a number from 0 to 100, or leave "
                "the cell empty."
            )
        numbers[at] = np.mean(ends)
    is_range = [len(_ends(text)) > 1 for text in texts]
    log.warn_features(
        "A range of cover is taken at its middle", cells.index[np.array(is_range, bool)], log.assume
    )
    if np.isnan(numbers).all():
        raise BagsightError(
            f"None of the {len(texts)} plots has a value in '{field}'. Choose the field that "
            "holds their percent cover."
        )
    is_marked = np.array([bool(_IN_PERCENT.search(text)) for text in texts])
    is_trace = np.array([text.replace(" ", "") == "<1" for text in texts])
    is_percent = is_marked | is_trace | (numbers > 1)
    if not is_percent.any() and np.nanmax(numbers) > 0:
        return _as_fractions(numbers, field)
    _refuse_mixed(numbers[~is_marked & ~np.array(is_range)], cells.index[is_percent], field)
    known, is_said = numbers[~np.isnan(numbers)], is_marked.any() or _names_percent(field)
    if known.any() and np.isin(known, CODES).all() and not is_said:
        log.warn(
            f"'{field}' holds only whole numbers up to {known.max():g}, which are taken as "
            "percentages. If they are the codes of a scale of cover, turn them into ranges."
        )
    return numbers / 100


def _names_percent(field: str) -> bool:
    return bool(_IN_PERCENT.search(spelling(field)))


def _refuse_mixed(bare: Floats, in_percent: Index, field: str) -> None:
    """Stop if the numbers that have no sign look like fractions, beside some percentages."""
    bare = bare[bare > 0]
    if not (bare < 1).any() or np.mean(bare <= 1) < NEARLY_ALL:
        return
    if bare.max() <= 1 or not _names_percent(field):
        raise BagsightError(
            f"The numbers in '{field}' look like fractions, as a spreadsheet stores 45% as 0.45, "
            f"but these features have percentages: {log.list_some(in_percent)}. Write them all as "
            "fractions, or each with a % sign in a column of text."
        )


def _ends(text: str) -> list[float]:
    """Return the number in a text, or the two ends of its range, or nothing if it is neither."""
    for pattern, implied in ((_PLAIN, []), (_RANGE, []), (_UNDER, [0.0]), (_OVER, [100.0])):
        if found := pattern.fullmatch(text):
            return [*implied, *(float(number.replace(",", ".")) for number in found.groups())]
    return []


def _as_fractions(numbers: Floats, field: str) -> Floats:
    """Accept numbers from 0 to 1 as fractions, unless they may as well mean something else."""
    if np.isin(numbers[~np.isnan(numbers)], (0, 1)).all():
        raise BagsightError(
            f"The field '{field}' holds only 0 and 1, which seem to mean absent and present. If "
            "they mean no cover and full cover, write 0 and 100. Otherwise use 'Map classes from "
            "rough labels' or 'Find targets from rough labels'."
        )
    if _names_percent(field):
        raise BagsightError(
            f"The field '{field}' is named for percentages, but none of its values is over 1. If "
            "they are fractions, multiply them by 100. If not, write each with a % sign."
        )
    say = log.assume if _IN_FRACTIONS.search(bare_name(field)) else log.warn
    say(
        f"No value in '{field}' is over 1, so they are taken as fractions: 0.5 is 50%. If they are "
        "percentages, write each with a % sign."
    )
    return numbers
