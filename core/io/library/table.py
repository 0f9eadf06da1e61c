"""Text, read as a header and rows of numbers."""

import csv
import re
from collections import Counter
from collections.abc import Callable
from itertools import pairwise

import numpy as np

from ...data.arrays import Floats
from .spectrum import MAX_COUNT, check_count

SEPARATORS = ("\t", ";", ",", "|", " ")
MISSING = (
    "",
    "nan",
    "na",
    "n/a",
    "#n/a",
    "#nv",
    "#n/d",
    "null",
    "none",
    "-",
    "inf",
    "-inf",
    "-nan",
)
PROBE_LINES = PROBE_CHARACTERS = 1000
_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE | re.ASCII)
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_ERROR = re.compile(r"#[A-Z/0]+[!?]")  # a spreadsheet's, such as #DIV/0!
_UNIT = re.compile(r"[(\[].*[)\]]|-*|%|1|nm|[uμ]m|percent|unitless|reflectance", re.IGNORECASE)

Row = tuple[int, list[str]]  # a line's number, and its cells


def split_cells(lines: list[str]) -> list[Row]:
    """Split by the separator that leaves the most rows of numbers."""
    some = [line[:PROBE_CHARACTERS] for line in lines if line.strip()][:PROBE_LINES]
    separator = max(SEPARATORS, key=lambda separator: _numeracy(_rows(some, separator)))
    if separator != " ":
        check_count(max((line.count(separator) for line in lines), default=0), "columns")
    return _rows(lines, separator)


def read_columns(rows: list[Row], is_title: Callable[[str], object]) -> tuple[list[str], Floats]:
    """Return the columns' names, which may be empty, and their values. Columns of notes are left.

    `is_title` knows the first cell of a header, whose other cells may well be numbers.
    """
    is_data = (_is_data(cells) and not is_title(cells[0]) for _, cells in rows)
    first = next((k for k, pair in enumerate(pairwise(is_data)) if all(pair)), None)
    if first is None:
        raise ValueError("it has no two rows of plain numbers")
    width = Counter(len(cells) for _, cells in rows[first:]).most_common(1)[0][0]
    head = rows[first][1]
    if not is_number(head[0]) and all(map(str.isdigit, head[1:])) and is_number(rows[-1][1][0]):
        first += 1  # the spectra go by numbers
    while first and _is_spoilt_data(rows[first - 1][1], is_title):  # so that the fault is named
        first -= 1
    body = [cut(row, width) for row in rows[first:] if not is_comment(row[1])]
    names = _names([cells for _, cells in rows[:first]], body, is_title)
    kept = [k for k in range(width) if not _holds_notes([cells[k] for _, cells in body])]
    return [names[k] for k in kept], read_numbers([(n, [c[k] for k in kept]) for n, c in body])


def read_numbers(body: list[Row]) -> Floats:
    mark = _decimal_mark(body)
    return np.array([_numbers(row, mark) for row in body])


def _rows(lines: list[str], separator: str) -> list[Row]:
    if separator == " ":
        lines = [" ".join(line.split(maxsplit=MAX_COUNT + 1)) for line in lines]
        check_count(max((line.count(" ") for line in lines), default=0), "columns")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows = ((reader.line_num, [cell.strip() for cell in cells]) for cells in reader)
    return [(number, cells) for number, cells in rows if any(cells)]


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def _is_value(cell: str) -> bool:
    return is_number(cell) or cell.lower() in MISSING


def _is_data(cells: list[str]) -> bool:
    numbers = sum(map(is_number, cells))
    is_setting = any(cell.endswith(("=", ":")) for cell in cells)
    return numbers > 1 and 2 * sum(map(_is_value, cells)) >= len(cells) and not is_setting


def _numeracy(rows: list[Row]) -> tuple[int, int]:
    data = [cells for _, cells in rows if _is_data(cells)]
    return sum(all(map(_is_value, cells)) for cells in data), len(data)


def _is_spoilt_data(cells: list[str], is_title: Callable[[str], object]) -> bool:
    has_decimals = any(_NUMBER.fullmatch(cell) and not cell.isdigit() for cell in cells[1:])
    return bool(_NUMBER.fullmatch(cells[0]) or has_decimals) and not is_title(cells[0])


def is_comment(cells: list[str]) -> bool:
    return cells[0].startswith("#") and not (_is_data(cells) or _ERROR.fullmatch(cells[0]))


def cut(row: Row, width: int) -> Row:
    line, cells = row
    if len(cells) < width or any(cells[width:]):
        raise ValueError(f"line {line} has {len(cells)} values, and most have {width}")
    return line, cells[:width]


def _names(above: list[list[str]], body: list[Row], is_title: Callable[[str], object]) -> list[str]:
    """The names are just above the data, or above a row of units. Higher rows are a title."""
    width = len(body[0][1])
    if len(above) > 1 and len(above[-2]) == width and _are_units(above[-1][1:]):
        above = above[:-1]
    names = [name.lstrip("# ") for name in above[-1]] if above else [""] * width
    names = names[1:] if above and above[-1][0] == "#" and len(names) > width else names
    if len(names) > width:  # spaces have split a name from its unit
        names = re.sub(r"\n(?=[(\[])", " ", "\n".join(names)).split("\n")
    if any(names[width:]) or any(any(cells[len(names) :]) for _, cells in body):
        if len(names) == 1 or (width == 2 and not is_title(names[0])):  # a title, and no names
            return [""] * width
        raise ValueError(f"its {width} columns do not match the names '{', '.join(names)[:80]}'")
    return (names + [""] * width)[:width]


def _are_units(cells: list[str]) -> bool:
    return bool(cells) and (all(map(_UNIT.fullmatch, cells)) or len(set(cells)) == 1 < len(cells))


def _holds_notes(column: list[str]) -> bool:
    texts = [cell for cell in column if cell.lower() not in MISSING]
    return bool(texts) and all(cell[0].isalpha() for cell in texts)


def _decimal_mark(body: list[Row]) -> str:
    marked = [cell for _, cells in body for cell in cells if "." in cell or "," in cell]
    if marked and all(map(_GROUPED.fullmatch, marked)):
        for column in zip(*(cells for _, cells in body), strict=True):
            grouped = next(filter(_GROUPED.fullmatch, column), None)
            if grouped and any(cell.isdigit() and len(cell) == 3 for cell in column):
                raise ValueError(f"'{grouped}' may be in thousands; remove any such separators")
    return "," if 2 * sum("," in cell for cell in marked) > len(marked) else "."


def _numbers(row: Row, mark: str) -> list[float]:
    line, cells = row
    for cell in cells:
        if not _is_value(cell):
            raise ValueError(f"line {line} has '{cell[:40]}', which is not a plain number")
        if {".": ",", ",": "."}[mark] in cell:
            raise ValueError(
                f"line {line} has '{cell}', but elsewhere the decimal mark is '{mark}'"
            )
    numbers = [np.nan if c.lower() in MISSING else float(c.replace(",", ".")) for c in cells]
    if np.isinf(numbers).any():
        raise ValueError(f"line {line} has a number that is too large")
    return numbers
