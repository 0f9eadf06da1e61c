"""A user's text in a CSV cell, where a spreadsheet would run some of it as a formula."""

import re

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_NUMBER = re.compile(r"[+-]?([0-9]+([.,][0-9]*)?|[.,][0-9]+)([eE][+-]?[0-9]+)?")


def as_cell(text: str) -> str:
    """Put an apostrophe before what would be taken as a formula. Quoting is the writer's job."""
    if text.startswith(_FORMULA_STARTS) and not _NUMBER.fullmatch(text):
        return "'" + text
    return text
