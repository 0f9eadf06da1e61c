"""What each column of a table holds: wavelengths, band numbers, widths or a spectrum.

A spectrum may be called `channel`, `centre` or `soil_5cm-1`. So a column tells of the bands only
if its whole heading says so, and its values agree.
"""

from __future__ import annotations

import re
from enum import IntEnum

import numpy as np

from ...data.arrays import Floats
from ...data.bands import Bands, is_count
from ...data.library import Library, Spectrum
from .spectrum import bands_at, could_number_bands, spectrum

MIN_EVEN_STEPS = 20
SHORTEST_MICROMETRES = 0.2
_UNIT = r"(nm|[uμ]m|нм|(nano|micro)met(er|re)s?|microns?|cm\^?-1|1/cm)"
_IN_UNIT = rf"[ _,/.]*((in[ _])?{_UNIT}\.?|[(\[].*[)\]])"
_CENTRE = r"(band[ _]?)?cent(er|re|ral)s?"
_WORD = (
    rf"({_CENTRE}[ _]?)?(wave[ _]?(length|number)s?|wvl|wl|lambda|λ|wellenl(ä|ae?)ngen?|"
    rf"longueurs?.d.onde|{_UNIT})"
)
_SURE_AXIS = re.compile(rf"(?i)({_WORD}({_IN_UNIT})?|({_CENTRE}|wave?)[ _]?{_UNIT})(\.\d+)?")
_LIKELY_AXIS = re.compile(rf"(?i)(?!fwhm|(band.?)?width)[^\d(\[]{{1,30}}[(\[]{_UNIT}[)\]]")
_DOUBTFUL_AXIS = re.compile(rf"(?i){_CENTRE}|wave?s?|{_WORD}[\W_].*|\D+[ _]{_UNIT}")
_BAND = re.compile(r"(band|channel)s?([ _]?(no\.?|number|#))?$", re.IGNORECASE)
WIDTH = re.compile(rf"fwhm(\b|_)|(band[ _]?)?widths?({_IN_UNIT})?$", re.IGNORECASE)


class Certainty(IntEnum):
    """How surely a heading names wavelengths."""

    NONE = 0
    DOUBTFUL = 1  # such as "centre"
    LIKELY = 2  # such as "x (nm)"
    SURE = 3  # such as "wavelength"


def library_of(names: list[str], values: Floats) -> Library:
    """Make spectra of a table's named columns of values.

    Where wavelengths and spectra take turns, each spectrum has the wavelengths before it.
    """
    filled = {k: c[~np.isnan(c)] for k, c in enumerate(values.T) if not np.isnan(c).all()}
    if not filled:
        raise ValueError("it has no spectrum")
    axes = _axes(names, filled)
    widths = [k for k in filled if _holds_widths(names[k], filled[k], filled[axes[0]])]
    bbl = [k for k in filled if names[k].lower() == "bbl"]
    numbers = [k for k in filled if _holds_band_numbers(names[k], filled[k])]
    indices = [k for k in range(axes[0]) if not names[k] or is_count(values[:, k])]
    empty = [k for k, name in enumerate(names) if not name and k not in filled]
    columns = sorted(set(range(len(names))).difference(axes, widths, bbl, numbers, indices, empty))
    if not columns:
        raise ValueError("it has no spectrum")
    spectra: list[Spectrum] = []
    known: dict[int, Bands] = {}
    for number, column in enumerate(columns, 1):
        axis = max((k for k in axes if k < column), default=axes[0])
        rows = ~np.isnan(values[:, axis])
        if len(gaps := np.flatnonzero(~rows & ~np.isnan(values[:, column]))):
            raise ValueError(f"row {gaps[0] + 1} of its numbers has no wavelength or band number")
        if axis not in known:
            own = values[rows, widths[0]] if widths else None
            known[axis] = _bands(names[axis], filled[axis], own)
        name = names[column] or f"spectrum_{number}"
        marks = values[rows, bbl[0]] if bbl else None
        spectra.append(spectrum(name, values[rows, column], known[axis], marks))
    return Library(tuple(spectra))


def axis_certainty(heading: str) -> Certainty:
    """Return how surely a heading names wavelengths."""
    if _SURE_AXIS.fullmatch(heading):
        return Certainty.SURE
    if _LIKELY_AXIS.fullmatch(heading):
        return Certainty.LIKELY
    return Certainty.DOUBTFUL if _DOUBTFUL_AXIS.fullmatch(heading) else Certainty.NONE


def is_about_bands(heading: str) -> bool:
    """Whether a heading may be that of wavelengths, band numbers, widths or bad bands."""
    is_bbl = heading.lower() == "bbl"
    return bool(axis_certainty(heading) or _BAND.match(heading) or WIDTH.match(heading) or is_bbl)


def is_ordered(axis: Floats) -> bool:
    """Whether an axis could be of wavelengths, which step back only where detectors overlap."""
    steps = np.sign(np.diff(axis))
    if not len(steps) or is_count(axis):
        return bool(len(steps))
    return bool(abs(steps.mean()) > 0.9 and 0 < axis.max() < 2000 * axis.min())


def _axes(names: list[str], filled: dict[int, Floats]) -> list[int]:
    """Return the columns of wavelengths, or else the one of band numbers."""
    first, *others = filled
    certainty = {k: axis_certainty(names[k]) for k in filled}
    likely = [k for k in filled if certainty[k] >= Certainty.LIKELY]
    titled = [k for k in filled if certainty[k] and is_ordered(filled[k])]
    titled = [k for k in titled if k in likely or filled[k].min() >= SHORTEST_MICROMETRES]
    main = max(titled, key=lambda k: certainty[k], default=None)
    if main not in likely:  # a doubtful heading gives way to a column's place
        if sure := [k for k in likely if certainty[k] is Certainty.SURE]:
            return sure[:1]
        is_index = could_number_bands(filled[first])
        if not certainty[first] and not is_index and is_ordered(filled[first]):
            return [first, *(k for k in others if names[k] and names[k] == names[first])]
    if main is not None:
        words = {k: re.split(r"[\W\d_]", names[k].lower())[0] for k in titled}
        return [k for k in titled if k in likely or words[k] == words[main]]
    if len(others) > 1 and is_count(filled[first]) and _steps_evenly(filled[others[0]]):
        return others[:1]
    if likely:  # though their values are in no order
        return likely[:1]
    named = [k for k in filled if _BAND.match(names[k])]
    if numbers := [k for k in named if _holds_band_numbers(names[k], filled[k])]:
        return numbers[:1]
    # A column called `band` may hold wavelengths, where the first column does not.
    named = [k for k in named if is_ordered(filled[k])]
    if is_ordered(filled[first]) and not is_count(filled[first]):
        named = [k for k in named if names[k] == names[first]]
    return named or [first]


def _steps_evenly(column: Floats) -> bool:
    """Whether a column is a spectrometer's wavelengths, under a heading in any language."""
    if len(column) <= MIN_EVEN_STEPS or not is_ordered(column):
        return False
    steps = np.abs(np.diff(column))
    return bool(np.median(np.abs(np.diff(steps))) < 0.02 * np.median(steps))


def _holds_band_numbers(name: str, column: Floats) -> bool:
    if not (_BAND.match(name) and could_number_bands(column)):
        return False
    is_dense = column.max() <= 2 * len(column) and len(np.unique(column)) > 0.9 * len(column)
    return is_dense or bool((np.diff(column) > 0).all() or (np.diff(column) < 0).all())


def _holds_widths(name: str, column: Floats, axis: Floats) -> bool:
    """Whether a column holds band widths.

    Under a bare "width", the values must be at least 1 nm, and span no more than a few bands.
    """
    if name.lower() not in ("width", "widths"):
        return bool(WIDTH.match(name))
    bands = Bands.at(axis, column) if len(axis) > 1 and axis.min() > 0 else None
    if bands is None or bands.widths is None or bands.wavelengths is None:
        return False
    step = np.median(np.abs(np.diff(bands.wavelengths)))
    return bool(1 <= np.median(bands.widths) <= 5 * max(step, 2))


def _bands(name: str, axis: Floats, widths: Floats | None) -> Bands:
    if _BAND.match(name) and could_number_bands(axis):
        numbers = (axis + 1 if axis.min() == 0 else axis).astype(np.intp)
        if len(np.unique(numbers)) < len(numbers):
            raise ValueError("a band number is repeated")
        return Bands(int(numbers.max()), numbers)
    if not (axis_certainty(name) or is_ordered(axis)):
        raise ValueError("its first column is not one of wavelengths or band numbers")
    if is_ordered(axis) and np.abs(np.diff(axis)).sum() > 2.7 * np.ptp(axis):
        raise ValueError("its wavelengths repeat. Give each spectrum a column or row of its own")
    return bands_at(axis, len(axis), name, widths)
