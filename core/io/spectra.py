"""A model's spectra as a CSV table."""

import csv
from pathlib import Path

import numpy as np

from ..data.model import Model


def write_spectra(model: Model, path: Path) -> None:
    """Write a row for each band: wavelength or number, target, background, other targets."""
    bands, mixture = model.bands, model.fit.mixture
    if bands.wavelengths is None:
        columns = {"band": bands.numbers.astype(float)}
    else:
        columns = {"wavelength_nm": bands.wavelengths}
    columns["target"] = model.spectrum
    others = mixture.endmembers if mixture else [model.background.mean]
    columns |= {f"background_{k}": spectrum for k, spectrum in enumerate(others, 1)}
    columns |= model.targets
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(columns)
        writer.writerows([f"{v:.10g}" for v in row] for row in np.column_stack([*columns.values()]))
