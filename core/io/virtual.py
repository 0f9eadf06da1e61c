"""The bands behind a virtual raster, whose header GDAL does not pass on."""

import html
import os
import re
from dataclasses import dataclass

from rasterio.io import DatasetReader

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
