"""What a raster says about its bands: where they lie, which are bad, and how values are stored."""

import html
import os
import re
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from rasterio.enums import ColorInterp
from rasterio.errors import RasterioIOError
from rasterio.io import DatasetReader

from ...data.arrays import LARGEST_MEASUREMENT, Flags, Floats
from ...data.bands import NM_PER_CM, Bands, is_count, list_numbers
from ...data.sources import RasterSource
from ...errors import BagsightError
from .band_lists import given_figures
from .band_tags import Place, Tags, places
from .envi_header import numbers
from .opening import open_quietly

ALPHA_PROBES = 12  # a side; each probe may cost the decoding of a tile
MAX_NESTING = 3  # of virtual rasters, when looking for what their sources say
WAVELENGTH_KEYS = (
    *("wavelength", "wavelengths", "center_wavelength", "central_wavelength"),
    *("central_wavelength_um", "netcdf_dim_wavelength", "netcdf_dim_wavelengths"),
    *("netcdf_dim_wvl", "netcdf_dim_wl", "netcdf_dim_lambda"),
)
WIDTH_KEYS = ("fwhm", "full_width_half_max", "bandwidth", "fwhm_um")


@dataclass(frozen=True, eq=False)
class Metadata:
    """`bands` are those that may hold a spectrum; the arrays have a value for every band.

    `files` are read beside those that GDAL reads, and `notes` say what was assumed.
    """

    bands: Bands
    alpha_bands: tuple[int, ...]
    gains: Floats
    offsets: Floats
    nodata: Floats
    files: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


def plain_metadata(dataset: DatasetReader) -> Metadata:
    """Return what GDAL itself knows, which is all that a map of scores needs."""
    return Metadata(
        Bands(dataset.count, np.arange(dataset.count) + 1),
        _alpha_bands(dataset),
        np.array(dataset.scales),
        np.array(dataset.offsets),
        np.array(dataset.nodatavals, float),
    )


def spectral_metadata(dataset: DatasetReader, source: RasterSource, depth: int = 0) -> Metadata:
    plain, found = plain_metadata(dataset), places(dataset, _inherited(dataset, depth))
    every = plain.bands.numbers
    alpha, bad = np.isin(every, plain.alpha_bands), np.zeros(dataset.count, bool)
    for place in found:
        bad |= _first([place], "bbl", default=np.ones(dataset.count)) == 0
    given = given_figures(source, alpha)
    bands, origin = _bands([given, *found], ~alpha & ~bad)
    reasons = {"transparency": alpha, "marked bad in the file": bad & ~alpha}
    reasons["having a wavelength of 0"] = ~np.isin(every, bands.numbers) & ~alpha & ~bad
    notes = [
        f"Bands left out as {reason}: {list_numbers(every[flags])}."
        for reason, flags in reasons.items()
        if flags.any()
    ]
    if str(source.widths).strip() and bands.widths is None:
        raise BagsightError(
            f"The band widths given do not suit a raster of {bands}. Give its wavelengths too, and "
            "the widths in the same unit."
        )
    storing = [place for place in found if place.knows_values]
    gains, offsets = _scaling(plain, storing)
    if not (np.abs([gains, offsets]) < LARGEST_MEASUREMENT).all():
        raise BagsightError(
            f"The raster '{source.path}' has a gain or an offset that cannot be right. Correct it "
            "in the header or the band metadata."
        )
    nodata = _first(storing, "data_ignore_value", default=plain.nodata)
    return replace(
        plain,
        bands=bands,
        gains=gains,
        offsets=offsets,
        nodata=np.where(np.isnan(plain.nodata), nodata, plain.nodata),
        files=tuple(file for place in (given, *found) for file in place.files),
        notes=(*notes, origin, *_describe_scaling(gains, offsets)),
    )


def _inherited(dataset: DatasetReader, depth: int) -> list[Place]:
    """Return what the sources of a virtual raster say about the bands that it takes."""
    behind = origins(dataset) if depth < MAX_NESTING else {}
    each: list[Tags] = [{} for _ in dataset.indexes]
    files: list[str] = []
    for name in {origin.name for origin in behind.values()}:
        with suppress(RasterioIOError), open_quietly(name) as inner:
            metadata = spectral_metadata(inner, RasterSource(name), depth + 1)
            files += metadata.files
            for band, origin in behind.items():
                if origin.name == name and 1 <= origin.band <= inner.count:
                    each[band - 1] = _as_tags(metadata, origin.band, not origin.is_rescaled)
    return [Place("its sources", dataset.count, each, {}, True, files)] if behind else []


def _as_tags(metadata: Metadata, number: int, with_scaling: bool) -> Tags:
    band = metadata.bands.select(np.flatnonzero(metadata.bands.numbers == number))
    figures = {"bbl": np.array([len(band)]), "wavelength": band.wavelengths, "fwhm": band.widths}
    if with_scaling:
        figures["data_gain_values"] = metadata.gains[number - 1 :]
        figures["data_offset_values"] = metadata.offsets[number - 1 :]
    return {key: str(f[0]) for key, f in figures.items() if f is not None and len(f)}


def _bands(found: list[Place], usable: Flags) -> tuple[Bands, str]:
    """Return the usable bands, with wavelengths from the first place that has one for each."""
    origin = "The raster states no wavelength for each band"
    for place in found:
        listed = numbers(place.whole.get("wavelength", ""))
        if (
            place is found[1]
            and not place.each
            and listed is not None
            and len(listed) > len(usable)
        ):
            # GDAL hands the bands the first of them, though the file may be any subset.
            origin = f"The raster's header lists {len(listed)} wavelengths for {len(usable)} bands"
            break
        centres = place.figures(*WAVELENGTH_KEYS)
        if centres is None or is_count(centres) or not (centres[usable] >= 0).all():
            continue
        kept = usable & (centres > 0)
        if len(np.unique(centres[kept])) < np.clip(usable.sum(), 1, 2):
            continue
        # Widths that were stated for other wavelengths than the user's would not suit these.
        widths = _first(found[:1] if place is found[0] else found, *WIDTH_KEYS, default=0 * centres)
        bands, unit = _in_nanometres(centres[kept], widths[kept], place.unit)
        assert bands.wavelengths is not None
        return replace(bands, total=len(usable), numbers=np.flatnonzero(kept) + 1), (
            f"The wavelengths are read from {place.name} as {bands.wavelengths.min():.0f} to "
            f"{bands.wavelengths.max():.0f} nm, {unit}."
        )
    return Bands(len(usable), np.flatnonzero(usable) + 1), f"{origin}, so its bands go by number."


def _in_nanometres(centres: Floats, widths: Floats, label: str) -> tuple[Bands, str]:
    """Only two units are believed, since by size they would pass for nanometres."""
    if label.startswith(("wavenumber", "cm-1")) and centres.min() >= 100:
        lengths = NM_PER_CM / centres
        return Bands.at(lengths, lengths * widths / centres), "from wavenumbers"
    if label.startswith("angstrom") and centres.min() >= 2000:
        return Bands.at(centres / 10, widths / 10), "from angstroms"
    return Bands.at(centres, widths), "with the unit judged from their size"


def _first(found: list[Place], *keys: str, default: Floats) -> Floats:
    for place in found:
        if (figures := place.figures(*keys)) is not None:
            return np.where(np.isnan(figures), default, figures)
    return default


def _scaling(plain: Metadata, found: list[Place]) -> tuple[Floats, Floats]:
    """Scale once, by the first rule that there is. GDAL leaves ENVI's factor unapplied."""
    ones, gains, offsets = np.ones_like(plain.gains), plain.gains, plain.offsets
    for kind in ("data", "data_reflectance"):
        if (gains == 1).all() and not offsets.any():
            gains = _first(found, f"{kind}_gain_values", default=ones)
            offsets = _first(found, f"{kind}_offset_values", default=0 * ones)
    factors = _first(found, "reflectance_scale_factor", default=ones)
    if (gains == 1).all() and (factors > 0).all():
        with np.errstate(over="ignore"):
            return gains / factors, offsets / factors
    return gains, offsets


def _describe_scaling(gains: Floats, offsets: Floats) -> list[str]:
    if np.ptp(gains) or np.ptp(offsets):
        return ["Stored values are scaled by each band's own gain and offset."]
    plus = f", plus {offsets[0]:g}" if offsets[0] else ""
    is_scaled = gains[0] != 1 or plus
    return [f"Physical values are the stored ones times {gains[0]:g}{plus}."] if is_scaled else []


def _alpha_bands(dataset: DatasetReader) -> tuple[int, ...]:
    """Return the numbers of the bands that hold transparency.

    The tag is not enough: GDAL gives it to the fourth of four 8-bit bands, often the near infrared.
    """
    tagged = [b for b, use in enumerate(dataset.colorinterp, 1) if use == ColorInterp.alpha]
    return tuple(band for band in tagged if _is_mostly_opaque_or_clear(dataset, band))


def _is_mostly_opaque_or_clear(dataset: DatasetReader, band: int) -> bool:
    probes = dataset.read([band], out_shape=(1, ALPHA_PROBES, ALPHA_PROBES))
    visible = probes[probes > 0]
    return bool(2 * np.count_nonzero(visible == probes.max()) >= len(visible))


_FILE = re.compile(r"<SourceFilename([^>]*)>([^<]+)</.*?<SourceBand>(\d+)<", re.DOTALL)
_WARPED = re.compile(r'<BandMapping src="(\d+)" dst="(\d+)"')
_RESCALED = re.compile(r"<(ScaleRatio|ScaleOffset|Exponent|LUT|ColorTableComponent)>")


@dataclass(frozen=True)
class Origin:
    name: str
    band: int
    is_rescaled: bool


def origins(dataset: DatasetReader) -> dict[int, Origin]:
    """Return the first source of each band, by number, unless the raster computes its values."""
    whole = str(dataset.tags(ns="xml:VRT")) if dataset.driver == "VRT" else ""
    if not whole or "<PixelFunctionType" in whole:
        return {}
    if len(dataset.files) > 1 and (warped := _WARPED.findall(whole)):
        return {int(band): Origin(dataset.files[-1], int(own), False) for own, band in warped}
    found = {}
    for band in dataset.indexes:
        source = dataset.tags(band, ns="vrt_sources").get("source_0", "")
        if file := _FILE.search(source):
            folder = os.path.dirname(dataset.name) if 'relativeToVRT="1"' in file[1] else ""
            name = html.unescape(file[2])
            name = f"{folder}/{name}" if folder else name
            found[band] = Origin(name, int(file[3]), bool(_RESCALED.search(source)))
    return found
