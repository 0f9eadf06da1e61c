"""The columns of a plain table that place its rows."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple

from ...errors import BagsightError

FOLDER = "folder"  # the field that names the folder of a feature from a KML file
_AFFIX = r"(?:gps|decimal|dec|point|wgs84|dd|deg|degrees|utm|coord|m)*"
_PAIRS = ("lon|long|lng|longitude", "lat|latitude"), ("x|east|easting", "y|north|northing")
_ANGLE = re.compile(
    r"([NSEW]?)\s*([-+]?)([\d.]+)(?:[°º:\s]+(?:([\d.]+)['′:\s]*(?:([\d.]+)[\"″'\s]*)?)?)?([NSEW]?)"
)


class Columns(NamedTuple):
    """The names of a table's columns for `x` and `y`, and whether they `are_degrees` by name."""

    x: str
    y: str
    are_degrees: bool


def coordinate_columns(names: Iterable[str], table: str) -> Columns:
    """Find the coordinates among the `names` of a `table`'s columns."""
    words = {re.sub(r"[\W_]|\(.*\)", "", name.casefold()): name for name in names}
    for pair in _PAIRS:
        x, y = (
            [
                name
                for word, name in words.items()
                if re.fullmatch(f"{_AFFIX}({kind}){_AFFIX}", word)
            ]
            for kind in pair
        )
        if x and y:
            return Columns(x[0], y[0], pair is _PAIRS[0])
    raise BagsightError(
        f"'{table}' has no geometry, and no columns called longitude and latitude, or x and y. Its "
        f"columns are: {', '.join(words.values()) or 'none'}. Name them so in its first row."
    )


def coordinate(cell: object, table: str) -> float | None:
    """Read a `cell` of a `table`: a number, perhaps with a decimal comma or in minutes, or none."""
    if isinstance(cell, (int, float)):
        return None if cell != cell else float(cell)
    text = str(cell or "").strip().replace(",", ".").replace("−", "-").upper()
    if text in ("", "NA", "NAN", "NULL"):
        return None
    try:
        if not (found := _ANGLE.fullmatch(text)):
            return float(text)
        before, sign, *parts, after = found.groups()
        size = sum(float(part or 0) / 60**power for power, part in enumerate(parts))
    except ValueError:
        raise BagsightError(
            f"'{table}' has '{str(cell)[:40]}' as a coordinate. Write it as a plain number."
        ) from None
    return -size if sign == "-" or (before or after) in ("S", "W") else size


def are_degrees(columns: Columns, points: list[tuple[float, float]], table: str) -> bool:
    """Whether the `points` from some `columns` of a `table` are longitudes and latitudes."""
    fit = all(abs(x) <= 360 and abs(y) <= 90 for x, y in points)
    if columns.are_degrees and not fit:
        is_swapped = all(abs(x) <= 90 and abs(y) <= 360 for x, y in points)
        cause = "They look swapped" if is_swapped else "If they are metres, call them x and y"
        raise BagsightError(
            f"In '{table}', '{columns.x}' and '{columns.y}' are no longitude and latitude. {cause}."
        )
    return columns.are_degrees
