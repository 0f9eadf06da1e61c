"""The text files of two published libraries, ECOSTRESS and USGS, with one spectrum in each."""

import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...data.arrays import Floats
from ...data.library import Library
from ..files import decode, read_bytes
from .delimited import read_under
from .spectrum import FEWER, MAX_TEXT_BYTES, WAVENUMBER, bands_at, spectrum, split_lines

HEADER_LINES = 60
_RECORD = re.compile(r"\s*(\S+)\s+Record\s*=\s*\d+\s*:(.*)", re.IGNORECASE)
_INSTRUMENT = re.compile(r"\b(ASD|BECK|NIC4|AVIRIS)")
_WAVELENGTH_FILE = re.compile(r"wave(length|s)", re.IGNORECASE)
_PAIR = re.compile(r"\s*[\d.]+\s+[-+\d.e]+\s*$", re.IGNORECASE)


def is_ecostress(lines: list[str]) -> bool:
    return {"name", "x units"} <= _fields(lines).keys()


def read_ecostress(lines: list[str]) -> Library:
    fields = _fields(lines)
    axis = "wavenumber" if WAVENUMBER.search(fields["x units"]) else "wavelength"
    first = next((at for at, line in enumerate(lines) if _PAIR.match(line)), len(lines))
    library = read_under([axis, "value"], lines, first)
    only, unit = library.spectra[0], fields.get("y units", "reflectance")
    notes = [] if "reflect" in unit.lower() else [f"The library's values are of {unit}."]
    stated = fields.get("number of x values", "")
    if stated.isdecimal() and len(stated) < 10 and len(only.values) < 0.99 * int(stated):
        raise ValueError(f"it has {len(only.values)} of its {stated} values. Copy it again")
    is_percent = "percent" in unit.lower() or "%" in unit
    return Library((replace(only, name=fields["name"] or "spectrum_1"),), is_percent, tuple(notes))


def _fields(lines: list[str]) -> dict[str, str]:
    pairs = (line.partition(":") for line in lines[:HEADER_LINES])
    return {key.strip().lower(): value.strip() for key, colon, value in pairs if colon}


def is_usgs(lines: list[str]) -> bool:
    return bool(_RECORD.match(next((line for line in lines if line.strip()), "")))


def read_usgs(lines: list[str], path: Path) -> Library:
    """Each instrument's wavelengths are in a file of their own, above the chapters' folders."""
    edition, name, values = _record(lines)
    if _WAVELENGTH_FILE.match(name) or name.lower().startswith("bandpass"):
        raise ValueError("it describes an instrument's bands. Give the file of a spectrum")
    found = _wavelength_files(path, len(values))
    instrument = _INSTRUMENT.findall(name)[-1:]
    for hint in (*instrument, edition):
        found = {f: axis for f, axis in found.items() if hint.lower() in f.name.lower()} or found
    if len({axis.tobytes() for axis in found.values()}) != 1:
        raise ValueError(
            f"{len(found)} files of {len(values)} wavelengths lie in its folder and the two above. "
            "Put the instrument's one, with 'Wavelengths' in its name, beside it"
        )
    file, axis = next(iter(found.items()))
    note = f"The library's wavelengths are read from '{file.name}'."
    only = spectrum(name, values, bands_at(axis, len(axis)))
    return Library((only,), notes=(note,), files=(str(file),))


def _wavelength_files(path: Path, count: int) -> dict[Path, Floats]:
    found: dict[Path, Floats] = {}
    for folder in path.absolute().parents[:3]:
        for file in sorted(folder.glob("*.txt")):
            if _WAVELENGTH_FILE.search(file.name) and file.is_file():
                with suppress(ValueError):
                    axis = _record(split_lines(decode(read_bytes(file, MAX_TEXT_BYTES, FEWER))))[2]
                    found |= {file: axis} if len(axis) == count else {}
        if found:
            break
    return found


def _record(lines: list[str]) -> tuple[str, str, Floats]:
    """Return a record's edition, title and values."""
    title, *rest = [line for line in lines if line.strip()] or [""]
    if not (match := _RECORD.match(title)):
        raise ValueError("it is not a USGS record")
    try:
        values = np.array([float(line) for line in rest])
    except ValueError as error:
        raise ValueError(f"it {str(error)[:80]}. Give one number on each line") from error
    return match[1], " ".join(match[2].split()), values
