"""What a raster says about its bands: wavelengths, which are bad, and how values are scaled."""

import re
from collections.abc import Iterator

import numpy as np
from rasterio.enums import ColorInterp
from rasterio.io import DatasetReader

from ..data.arrays import Flags, Floats
from ..data.bands import in_nanometres

ALPHA_PROBES = 12  # a side; each probe may cost the decoding of a tile
_NAMED_WAVELENGTH = re.compile(r"(\d+(?:\.\d+)?)\s*(?:nm|nanomet|[uµμ]m|micro)", re.IGNORECASE)


def wavelengths(dataset: DatasetReader) -> Floats | None:
    """Return every band's wavelength in nanometres, from the most exact place that has them."""
    for values in _wavelength_candidates(dataset):
        if values is not None and (values > 0).all():
            return in_nanometres(values)
    return None


def _wavelength_candidates(dataset: DatasetReader) -> Iterator[Floats | None]:
    yield _per_band(dataset, "wavelength")
    names = (_NAMED_WAVELENGTH.search(name or "") for name in dataset.descriptions)
    yield _numbers([match[1] if match else "" for match in names])
    yield _numbers([_tag(dataset, "central_wavelength_um", b, "IMAGERY") for b in dataset.indexes])


def marked_bad(dataset: DatasetReader) -> Flags:
    """Flag the bands that the file's bad band list rules out."""
    good = _per_band(dataset, "bbl", default="1")
    return np.zeros(dataset.count, bool) if good is None else good == 0


def alpha_bands(dataset: DatasetReader) -> tuple[int, ...]:
    """Return the numbers of the bands that hold transparency.

    The tag is not enough: GDAL gives it to the fourth of four 8-bit bands, often the near infrared.
    """
    tagged = [b for b in dataset.indexes if dataset.colorinterp[b - 1] == ColorInterp.alpha]
    return tuple(band for band in tagged if _is_mostly_opaque_or_clear(dataset, band))


def _is_mostly_opaque_or_clear(dataset: DatasetReader, band: int) -> bool:
    probes = dataset.read(band, out_shape=(ALPHA_PROBES, ALPHA_PROBES))
    visible = probes[probes > 0]
    return bool(2 * np.count_nonzero(visible == probes.max()) >= len(visible))


def gains_and_offsets(dataset: DatasetReader) -> tuple[Floats, Floats]:
    """Return what turns stored values into physical ones. GDAL leaves ENVI's factor unapplied."""
    gains, offsets = np.array(dataset.scales), np.array(dataset.offsets)
    factor = _numbers([_tag(dataset, "reflectance_scale_factor", 0, "ENVI")])
    if factor is not None and factor[0] > 0 and (gains == 1).all():
        gains = gains / factor[0]
    return gains, offsets


def _per_band(dataset: DatasetReader, key: str, default: str = "") -> Floats | None:
    """Read a number for each band from the bands' own tags, or else from a list in the header."""
    own = [_tag(dataset, key, b) or _tag(dataset, key, b, "ENVI") for b in dataset.indexes]
    if any(own):
        return _numbers([text or default for text in own])
    listed = _tag(dataset, key, 0, "ENVI").strip("{} \n").split(",")
    return _numbers(listed) if len(listed) == dataset.count else None


def _tag(dataset: DatasetReader, key: str, band: int, domain: str | None = None) -> str:
    tags = dataset.tags(band, ns=domain)
    return next((v for k, v in tags.items() if k.lower().replace(" ", "_") == key), "")


def _numbers(texts: list[str]) -> Floats | None:
    try:
        values = np.array([float(text) for text in texts])
    except ValueError:
        return None
    return values if np.isfinite(values).all() else None
