"""The cells of a checked sample, as people type them and as spreadsheets save them."""

from __future__ import annotations

import re
from collections.abc import Mapping
from difflib import get_close_matches

import numpy as np
from pandas import DataFrame, Series, to_numeric

from ... import log
from ...data.sample import UNSURE
from ...data.style import NO_CLASS
from ...errors import BagsightError
from .words import NAMELESS, are_among, as_number, bare_name, spelled, spelling, yes_and_no

DOUBTS = (
    *(UNSURE, "not sure", "uncertain", "unclear", "unknown", "maybe", "don't know", "dont know"),
    *("can't tell", "cannot tell", "skip", "skipped", "not checked", "unchecked", "todo"),
    *("not visited", "unvisited", "no access", "inaccessible", "cloud", "cloudy", "not visible"),
)
MOST_IN_A_CELL = 1000
ALIKE = 0.8  # by difflib's ratio, from which an unknown answer may be a misspelt class
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,' \u2019]\d{3})+")
_NUMBER = re.compile(r"-?\d+(\.\d+)?")


def numbers_in(table: DataFrame, field: str, are_whole: bool = True) -> Series:
    """Read a field of numbers, with NaN for anything else. Whole ones may be in thousands."""

    def digits(cell: object) -> str:
        text = spelling(cell)
        if are_whole and isinstance(cell, str) and _GROUPED.fullmatch(text):
            return re.sub(r"\D", "", text)
        return as_number(text.replace(",", "."))

    numbers = to_numeric(table[field].astype(object).map(digits), errors="coerce").astype(float)
    return numbers.where(np.isfinite(numbers))


def answers_in(table: DataFrame, field: str, names: Mapping[int, str]) -> Series:
    """Spell each answer. One that is empty or in doubt is "", unless a class is called so."""
    words = spelled(table, field)
    is_doubt = are_among(words, DOUBTS) | np.char.endswith(words, "?")
    if "+" not in words:  # beside which a dash means no
        is_doubt |= words == "-"
    is_doubt &= ~np.isin(words, [*map(spelling, names.values())])
    return Series(np.where(is_doubt, "", words), table.index, object)


def as_counts(words: Series, classes: tuple[str, ...]) -> Series:
    """Read how many targets each answer means. A yes, or one of the `classes`, is one."""
    names = [*map(spelling, classes)]

    def count(word: str) -> int:
        if (number := as_number(word)).isdecimal() and int(number) <= MOST_IN_A_CELL:
            return int(number)
        (is_yes,), (is_no,) = yes_and_no(np.array([word]), "")
        if is_yes or word in names:
            return 1
        if is_no or word in NAMELESS:
            return 0
        raise _refusal(
            words, word, "is no number of targets. Write 0, 1, 2 and so on, or yes or no"
        )

    return words.map({word: count(word) for word in words.unique()})


def as_classes(words: Series, names: Mapping[int, str]) -> Series:
    """Read the name of the class that each answer means, which the map may lack."""
    meant = {word: class_meant(word, names) for word in words.unique()}
    lacking = [word for word, name in meant.items() if name is None]
    if len(lacking) == len(meant):
        raise BagsightError(
            f"No answer is a class of this map. They are: {log.list_some(lacking)}. Answer with "
            f"its classes: {log.list_some(names.values())}."
        )
    others: dict[str, str] = {}
    for word in lacking:
        _require_new_class(words, word, names)
        meant[word] = others.setdefault(_bare(word), as_number(word))
    if others:
        log.warn(
            "These answers are no class of the map, so each is estimated as a class that it "
            f"misses: {log.list_some(others.values())}. If one is misspelt, correct it. If its "
            f"point could not be checked, write '{UNSURE}'."
        )
    return words.map(meant)


def class_meant(word: str, names: Mapping[int, str]) -> str | None:
    """Match an answer to a class's name, or else to its value, or else as a yes or a no."""
    for spell in (spelling, _bare):
        if len(alike := [one for one in names.values() if spell(one) == spell(word)]) == 1:
            return alike[0]
    # Where the names are numbers too, a number could mean either, and so means the name.
    has_codes = any(_is_number(name) and name != str(value) for value, name in names.items())
    for value, name in names.items():
        is_open = not has_codes or name == NO_CLASS
        if is_open and _bare(word) in (str(value), _bare(f"{value} {name}")):
            return name
    if word in NAMELESS:
        return NO_CLASS
    classes = [name for name in names.values() if name != NO_CLASS]
    if len(classes) == 1:
        (is_yes,), (is_no,) = yes_and_no(np.array([word]), "")
        return classes[0] if is_yes else NO_CLASS if is_no else None
    return None


def _require_new_class(words: Series, word: str, names: Mapping[int, str]) -> None:
    """Refuse an answer that is likelier to be a slip than a class that the map lacks."""
    known = {_bare(name): name for name in names.values() if name != NO_CLASS}
    are_numbers = all(map(_is_number, known))
    advice = f"Write the true class: {log.list_some(known.values())} or '{NO_CLASS}'"
    if _is_number(word):
        if not are_numbers or as_number(word) in map(str, names):
            raise _refusal(words, word, f"is the number of no class. {advice}")
    elif np.any(yes_and_no(np.array([word]), "")) or word in ("right", "correct", "wrong", "ok"):
        raise _refusal(words, word, f"does not say what is there. {advice}")
    elif are_numbers:
        raise _refusal(words, word, f"is a name, and this map's classes have none. {advice}")
    elif close := get_close_matches(_bare(word), known, 1, ALIKE):
        raise _refusal(
            words,
            word,
            f"is no class, but is like '{known[close[0]]}'. Correct it, or if it is another "
            "class, give that a more different name",
        )


def _bare(word: str) -> str:
    """Spell a number in one way, and anything else in small letters and digits alone."""
    return as_number(word) if _is_number(word) else bare_name(word) or word


def _is_number(word: str) -> bool:
    return word not in ("true", "false") and bool(_NUMBER.fullmatch(as_number(word)))


def _refusal(words: Series, word: str, problem: str) -> BagsightError:
    points = log.list_some(words.index[words == word])
    return BagsightError(f"The answer '{log.shortened(word)}', at point {points}, {problem}.")
