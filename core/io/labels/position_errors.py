"""How far each feature may lie from its target."""

from __future__ import annotations

import re

import numpy as np
import shapely
from pandas import Series

from ... import log
from ...data.arrays import Flags, Floats
from ...data.sources import USUAL_GPS_ERROR, Labels
from ...errors import BagsightError
from .classes import named
from .words import is_blank, require_field, spelling

_METRES = re.compile(
    r"(?:±|\+/?-|\+|~)? ?((?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d{1,2})?) ?(?:m|met(?:re|er)s?)?"
)
_THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")


def position_errors(labels: Labels, wanted: Flags, of_points: float = USUAL_GPS_ERROR) -> Floats:
    """Return the error in metres of each wanted feature, and 0 for the rest.

    A feature's own value comes first, and then the error that is stated for all. With neither, a
    point has the error `of_points`, and a line or a polygon has none.
    """
    metres = np.zeros(len(labels.features))
    if labels.position_error is not None:
        metres[wanted] = labels.position_error
    else:
        is_point = shapely.get_dimensions(labels.features.geometry.to_numpy()) == 0
        metres[wanted & is_point] = of_points
    if not labels.error_field:
        return metres
    field = require_field(labels.features, labels.error_field)
    cells = named(labels.features, labels.label_field)[field][wanted]
    own = _read_metres(cells, field)
    is_missing = np.isnan(own)
    instead = f"{of_points:g} m if they are points"
    if labels.position_error is not None:
        instead = f"{labels.position_error:g} m"
    log.warn_features(
        f"Features with no position error in '{field}' get {instead}", cells.index[is_missing]
    )
    metres[wanted] = np.where(is_missing, metres[wanted], own)
    return metres


def _read_metres(cells: Series, field: str) -> Floats:
    """Read cells such as 3, "3,5" or "±4 m". An empty one is NaN."""
    numbers = {}
    for at, (name, cell) in enumerate(cells.items()):
        if is_blank(cell):
            continue
        if not (found := _METRES.fullmatch(spelling(str(cell)))):
            raise BagsightError(
                f"Feature {name} has '{log.shortened(str(cell))}' in '{field}', which is no "
                "position error. Write a number of metres from 0 up, or leave the cell empty."
            )
        numbers[at] = found[1]
    with_commas = [number for number in numbers.values() if "," in number]
    if with_commas and all(map(_THOUSANDS.fullmatch, with_commas)):
        raise BagsightError(
            f"In '{field}', the comma in '{with_commas[0]}' may mark decimals or thousands. Write "
            "the position error with a decimal point, or with no comma."
        )
    metres = np.full(len(cells), np.nan)
    metres[[*numbers]] = [float(number.replace(",", ".")) for number in numbers.values()]
    return metres
