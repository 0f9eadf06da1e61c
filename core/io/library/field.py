"""The files of field spectrometers. Each format fixes its column and its scale."""

from __future__ import annotations

import re
import struct

import numpy as np

from ...data.arrays import Floats
from ...data.library import Library
from .spectrum import bands_at, spectrum

ASD_START = re.compile(rb"(ASD|as\d)[^\n]*\0\0")
ASD_HEADER = 484  # bytes
ASD_TYPES = {0: "<f4", 1: "<i4", 2: "<f8"}  # by the header's code
ASD_REFLECTANCE = 1  # among its kinds of data
_DATA = re.compile(r"data\s*[=:]\s*$", re.IGNORECASE)


def read_asd(content: bytes, name: str) -> Library:
    """Read a binary ASD file, as ASD's File Format, version 8, lays it out.

    The target comes first, and the white reference after it.
    """
    try:
        kind, first, step, storage, count = struct.unpack_from("<B4xffB4xH", content, 186)
        target = np.frombuffer(content, ASD_TYPES[storage], count, ASD_HEADER)
        white = None
        if not content.startswith(b"ASD"):  # the first version holds no reference
            at = ASD_HEADER + target.nbytes
            is_taken, remark = struct.unpack_from("<H16xH", content, at)
            if is_taken:
                white = np.frombuffer(content, target.dtype, count, at + 20 + remark)
    except (struct.error, KeyError, ValueError) as error:
        raise ValueError("it is an ASD file that is damaged or cut short. Copy it again") from error
    if white is None and (kind != ASD_REFLECTANCE or not content.startswith(b"ASD")):
        raise ValueError(
            "it is an ASD file with no white reference, so it gives no reflectance. Divide it by "
            "the panel's spectrum in ViewSpec, and export that"
        )
    with np.errstate(all="ignore"):
        values = target.astype(float) / (1 if white is None else white.astype(float))
        return _reflectance(name, first + step * np.arange(count), values)


def is_sig(lines: list[str]) -> bool:
    """Whether lines are those of a Spectra Vista file."""
    return "spectra vista" in lines[0].lower() or (
        _after_data(lines) > 0 and any(line.lower().startswith("instrument=") for line in lines[:9])
    )


def read_sig(lines: list[str], name: str) -> Library:
    """Read a Spectra Vista file, whose last column is reflectance in percent."""
    table = _numbers(lines[_after_data(lines) or len(lines) :])
    if table.shape[1] != 4:
        raise ValueError(f"it is an SVC file with {table.shape[1]} columns, not 4. Save it again")
    return _reflectance(name, table[:, 0], table[:, 3] / 100)


def is_sed(lines: list[str]) -> bool:
    """Whether lines are those of a Spectral Evolution file."""
    return _sed_titles(lines) is not None


def _sed_titles(lines: list[str]) -> int | None:
    after = _after_data(lines) or -1
    found = (
        k for k, one in enumerate(lines[:200]) if "Wvl" in one and (k == after or "(Ref" in one)
    )
    return next(found, None)


def read_sed(lines: list[str], name: str) -> Library:
    """Read a Spectral Evolution file, which names its columns."""
    at = _sed_titles(lines) or 0
    titles = re.split(r"\t+|\s{2,}", lines[at].strip().lower())
    table = _numbers(lines[at + 1 :])
    columns = dict(zip(titles, table.T))
    if len(titles) != table.shape[1]:  # an editor has turned the tabs into spaces
        columns = {found[0]: table[:, -1] for found in re.finditer(r"reflect.*", titles[-1])}
    for title, values in columns.items():
        if "reflect" in title or "tgt./ref" in title:
            return _reflectance(name, table[:, 0], values / (1 if "1.0" in title else 100))
    white = [values for title, values in columns.items() if "(ref" in title]
    target = [values for title, values in columns.items() if "(target" in title]
    if not (white and target):
        raise ValueError("it holds neither reflectance nor a reference. Save it as reflectance")
    with np.errstate(all="ignore"):
        return _reflectance(name, table[:, 0], target[-1] / white[-1])


def _after_data(lines: list[str]) -> int:
    return next((at for at, line in enumerate(lines[:200], 1) if _DATA.match(line)), 0)


def _numbers(lines: list[str]) -> Floats:
    rows = [line.replace(",", ".").split() for line in lines if line.strip()]
    if len(rows) < 2 or len(set(map(len, rows))) > 1:
        raise ValueError("its rows of numbers are missing or of unequal length. Copy it again")
    try:
        return np.array(rows, float)
    except ValueError as error:
        raise ValueError(f"it {str(error)[:80]}. Copy it again") from error


def _reflectance(name: str, wavelengths: Floats, values: Floats) -> Library:
    """Make a library of one spectrum. Where two detectors overlap, the first one counts."""
    is_new = np.r_[True, wavelengths[1:] > np.maximum.accumulate(wavelengths)[:-1]]
    bands = bands_at(wavelengths[is_new], int(is_new.sum()))
    return Library((spectrum(name, values[is_new], bands),), is_fraction=True)
