"""Single-band files that differ only in the band's name, and stacks of a product's files."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from dataclasses import replace

import numpy as np
from rasterio.errors import RasterioIOError

from ..raster.band_names import identify, is_quality, plain, split_file_name
from ..raster.metadata import DESCRIBED
from ..raster.opening import open_quietly
from ..raster.virtual import VirtualRaster
from .delivery import Delivery, base_name
from .product import Channel, Product, reader
from .product_cube import find_product

_SUFFIX = r"\.(tiff?|jp2|img)"


@reader(
    rf"(?P<id>.*?)(?<![a-z0-9])((sr_)?b(and)?_?\d+a?|[a-z]+\d*)(_\d\dm)?(_\(raw\))?{_SUFFIX}",
    is_generic=True,
)
def _read(delivery: Delivery, match: re.Match[str]) -> Product | None:
    picked = split_file_name(match[0])
    start = picked[0] if picked else None
    files = {}
    for file in sorted(delivery.all(f".*{_SUFFIX}"), key=base_name, reverse=True):  # finest last
        if (parts := split_file_name(file)) and parts[0] == start and not is_quality(parts[1]):
            files[parts[1]] = file
    if start != match["id"] and not delivery.picked:
        return None
    if len(files) < 2 or (delivery.picked and not _single(delivery.picked, "")):
        return None
    names = sorted(files, key=lambda name: (int(re.sub(r"\D", "", name) or 0), name))
    channels = [one for name in names if (one := _single(files[name], name))]
    hint = os.path.join(os.path.basename(os.path.dirname(files[names[0]])), match[0])
    sensor, known = identify([one.name for one in channels], hint) or ("", [])
    if known:
        channels = [
            replace(one, common=it.common, centre=it.centre, width=it.width)
            for one, it in zip(channels, known)
            if it
        ]
        channels.sort(key=lambda one: one.centre)
    if len(channels) < 2:
        return None
    doubts = []
    if sensor == "Sentinel-2" and not any(one.offset for one in channels):
        doubts.append(
            "No metadata lies beside the Sentinel-2 bands, so they are read as stored, with no "
            "offset. If they are as ESA made them, put the product's MTD_MSIL2A.xml beside them."
        )
    title = f"{len(channels)} band files"
    return Product(f"{title} ({sensor})" if sensor else title, channels, doubts=doubts)


def _single(file: str, name: str) -> Channel | None:
    with suppress(RasterioIOError), open_quietly(file) as one:
        if one.count == 1:
            centre = float(one.tags(1).get("wavelength", "nan"))
            nodata = np.nan if one.nodata is None else one.nodata
            storage = one.scales[0], one.offsets[0], nodata
            return Channel(name, file, 1, centre, np.nan, *storage, common=plain(name))
    return None


@reader(r"(?P<id>.+)\.vrt", is_generic=True)
def _read_stack(delivery: Delivery, _: re.Match[str]) -> Product | None:
    """Give a product's metadata back to a stack of its files from QGIS's Build Virtual Raster."""
    try:
        with open_quietly(delivery.picked) as stack:
            sources, count = VirtualRaster(stack).sources, stack.count
            is_bare = set(stack.scales) == {1} and DESCRIBED not in stack.tags()
    except RasterioIOError:
        return None
    parts = [each[0] for each in sources.values() if len(each) == 1 and not each[0].is_rescaled]
    files = [os.path.abspath(part.name) for part in parts]
    if not is_bare or len(set(files)) != count or not all(map(split_file_name, files)):
        return None
    product = find_product(files[0])
    if product is None or not product.metadata:
        return None
    own = {plain(one.name): one for one in product.channels}
    names = [parts[1] for parts in map(split_file_name, files) if parts]
    starts = {parts[0] for parts in map(split_file_name, files) if parts}
    channels = [
        replace(own.get(plain(name), Channel(name, is_good=False)), file=delivery.picked, band=band)
        for band, name in enumerate(names, 1)
    ]
    return replace(product, channels=channels, doubts=()) if len(starts) == 1 else None
