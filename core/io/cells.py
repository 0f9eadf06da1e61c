"""A user's text in a table that a spreadsheet may open."""

from __future__ import annotations

import re
from typing import TypeVar

Value = TypeVar("Value")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_NUMBER = re.compile(r"[+-]?([0-9]+([.,][0-9]*)?|[.,][0-9]+)([eE][+-]?[0-9]+)?")


def as_cell(value: Value) -> Value | str:
    """Put an apostrophe before text that a spreadsheet would take as a formula."""
    is_formula = (
        isinstance(value, str)
        and value.startswith(_FORMULA_STARTS)
        and not _NUMBER.fullmatch(value)
    )
    return f"'{value}" if is_formula else value
