"""Delimited text, split into rows so that no quotation mark can swallow one."""

from __future__ import annotations

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import islice

from .coordinates import Columns, read_shape

SEPARATORS = ("\t", ";", ",", "|")
HEADER_ROWS = 50
MAX_BYTES = 256 * 2**20

Finder = Callable[[Sequence[object]], "Columns | None"]


def split_rows(text: str, find: Finder) -> list[list[str]]:
    """Split a text by the separator that gives it a header with the columns that place its rows.

    Titles above the header are rows too. Empty lines are not.
    """
    csv.field_size_limit(max(csv.field_size_limit(), MAX_BYTES))  # an outline is one long cell
    lines = [line for line in re.split(r"\r\n?|\n", text) if line.strip()]
    headers = _headers(lines, SEPARATORS, find) or _headers(lines, [" "], find)
    if not headers:  # so that a message can name the columns
        return [*islice(_rows(lines, max(SEPARATORS, key=text.count)), HEADER_ROWS)]
    separator = max(headers, key=lambda one: len(headers[one]))
    return [*_rows(lines, separator, len(headers[separator]), find(headers[separator]))]


def _headers(lines: list[str], separators: Sequence[str], find: Finder) -> dict[str, list[str]]:
    """Return the header that each separator gives, if it gives one."""
    headers = {}
    for separator in separators:
        if header := next(filter(find, _rows(lines[:HEADER_ROWS], separator)), None):
            headers[separator] = header
    return headers


def _rows(
    lines: list[str], separator: str, width: int = 0, columns: Columns | None = None
) -> Iterator[list[str]]:
    """Yield the rows. A quotation mark quotes only if that leaves them whole, and else is text."""
    at = 0
    while at < len(lines):
        cells, count = _split(lines[at], separator), 1
        if '"' in lines[at]:
            quoted, count = _quoted(lines, at, separator)
            spanned = (_split(line, separator) for line in lines[at : at + count])
            joins_rows = count > 1 and sum(_is_placed(one, columns) for one in spanned) > 1
            joins_cells = count == 1 and len(quoted) < len(cells) == width
            if joins_rows or joins_cells:
                count = 1
            else:
                cells = quoted
        yield [cell.strip() for cell in cells]
        at += count


def _quoted(lines: list[str], first: int, separator: str) -> tuple[list[str], int]:
    """Return the cells of the row that starts at a line, and how many lines it takes."""
    rest = (lines[at].rstrip(" ") + "\n" for at in range(first, len(lines)))
    reader = csv.reader(rest, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        return next(reader), reader.line_num
    except csv.Error:  # a mark that is never closed, or one with text after it
        if lines[first].count('"') % 2:
            return _split(lines[first], separator), 1
        return next(csv.reader([lines[first]], delimiter=separator, skipinitialspace=True)), 1


def _split(line: str, separator: str) -> list[str]:
    """Split at every separator, even one between quotation marks."""
    cells = line.split() if separator == " " else line.split(separator)
    return [cell[1:-1] if len(cell) > 1 and cell[0] == cell[-1] == '"' else cell for cell in cells]


def _is_placed(cells: list[str], columns: Columns | None) -> bool:
    if columns is None or max(columns.at) >= len(cells):
        return False
    try:
        return read_shape([cells[at] for at in columns.at]) is not None
    except ValueError:
        return False
