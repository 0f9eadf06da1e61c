"""A model's spectra as a library: a CSV table, or ENVI's binary one with its header."""

import csv
import re
from pathlib import Path

import numpy as np

from ...data.arrays import Floats
from ...data.model import Model
from ...errors import BagsightError
from ..output import PathLike, as_cell
from ..raster.envi_header import LIBRARY, Header, is_header_name

ENVI_SUFFIXES = (".sli", ".lib")


def spectra_files(path: PathLike) -> list[Path]:
    """Return the files that a library at `path` takes. No image's header may be one."""
    path = Path(path)
    if is_header_name(path.name):
        raise BagsightError(f"'{path}' would be only a header. End the name in .sli or .csv.")
    if path.suffix.lower() not in ENVI_SUFFIXES:
        return [path]
    header = path.with_suffix(".hdr")
    if (old := Header.read(header)) and not old.is_library:
        raise BagsightError(
            f"The library's header would overwrite '{header}', an image's. Choose another name."
        )
    return [path, header]


def write_spectra(model: Model, path: Path) -> None:
    """Write a `model`'s classes, its background, and then any other materials, to `path`."""
    mixture = model.detector.fit.mixture
    others = mixture.endmembers if mixture else [model.detector.background.mean]
    spectra = {name: detector.spectra[0] for name, detector in model.detectors.items()}
    spectra |= {f"background_{k}": spectrum for k, spectrum in enumerate(others, 1)}
    write = _write_envi if path.suffix.lower() in ENVI_SUFFIXES else _write_csv
    write(model, spectra | model.targets, path)


def _write_csv(model: Model, spectra: dict[str, Floats], path: Path) -> None:
    bands = model.bands
    if bands.wavelengths is None:
        columns = {"band": bands.numbers.astype(float)} | spectra
    else:
        columns = {"wavelength_nm": bands.wavelengths} | spectra
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(map(as_cell, columns))
        writer.writerows([f"{v:.10g}" for v in row] for row in np.column_stack([*columns.values()]))


def _write_envi(model: Model, spectra: dict[str, Floats], path: Path) -> None:
    """Without wavelengths a band is known by its place, so those left out stay, marked bad."""
    bands, values = model.bands, np.array([*spectra.values()])
    lists = {"wavelength": bands.wavelengths, "fwhm": bands.widths}
    if bands.wavelengths is None:
        every = np.arange(bands.total) + 1
        values, kept = np.full((len(values), bands.total), np.nan), values
        values[:, bands.numbers - 1] = kept
        lists = {
            "wavelength": every.astype(float),
            "bbl": np.isin(every, bands.numbers).astype(float),
        }
    fields = {
        "description": "{Learned by Bagsight, in the physical units of its raster}",
        "samples": values.shape[1],
        "lines": len(values),
        "bands": 1,
        "header offset": 0,
        "file type": LIBRARY,
        "data type": 5,
        "interleave": "bsq",
        "byte order": 0,
        "wavelength units": "Index" if bands.wavelengths is None else "Nanometers",
        "spectra names": "{" + ", ".join(re.sub("[{},]", " ", name) for name in spectra) + "}",
    }
    for key, figures in lists.items():
        if figures is not None:
            fields[key] = "{\n " + ",\n ".join(f"{figure:.10g}" for figure in figures) + "}"
    path.write_bytes(values.astype("<f8").tobytes())
    text = "".join(f"{key} = {value}\n" for key, value in fields.items())
    path.with_suffix(".hdr").write_text(f"ENVI\n{text}", encoding="utf-8")
