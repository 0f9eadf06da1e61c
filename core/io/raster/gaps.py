"""Where no source of a virtual raster reaches, through any virtual rasters within it.

GDAL fills such a gap with 0. In every band at once, that is known as fill. Where bands differ in
their gaps, the raster is read through a copy that GDAL fills with NaN, and so carries through every
clip, mosaic and warp.
"""

from __future__ import annotations

import re
import uuid
from collections.abc import Hashable
from contextlib import ExitStack, suppress
from dataclasses import dataclass

import shapely
from rasterio.errors import RasterioIOError
from rasterio.io import MemoryFile

from .opening import absolute_name, open_quietly
from .virtual import VirtualRaster

_VIRTUAL = re.compile(r"\.vrt($|\?)|^vrt://|^<VRTDataset", re.IGNORECASE)


@dataclass(frozen=True)
class FilledCopy:
    """A virtual raster's XML, and the copies nested in it, by the marks that stand for them."""

    xml: str
    inner: dict[str, FilledCopy]

    def store(self, stack: ExitStack) -> str:
        """Put it in GDAL's memory until the stack closes, and return its name there."""
        xml = self.xml
        for mark, one in self.inner.items():
            xml = xml.replace(mark, one.store(stack))
        return str(stack.enter_context(MemoryFile(xml.encode(), ext=".vrt")).name)


class Gaps:
    """Where a virtual raster has no source. `known` holds the nested ones met so far, by name."""

    def __init__(self, virtual: VirtualRaster, known: dict[str, Gaps | None] | None = None) -> None:
        self._virtual = virtual
        if known is None:
            known = {}
        names = {source.name for sources in virtual.sources.values() for source in sources}
        self._inner = {name: inner for name in names if (inner := _gaps_of(name, known))}
        reaches = virtual.reaches()
        distinct = {id(reach): reach for reach in reaches.values()}  # most bands share one
        self.reach = shapely.union_all(list(distinct.values()))
        shared: set[Hashable] = {virtual.warp()} if virtual.is_warped else set()
        if self.reach.area < shapely.box(0, 0, *virtual.size).area:
            shared.add((virtual.size, self.reach))
        # For each band, a mark for each of its gaps. Like marks stand for like gaps.
        self._marks = {number: set(shared) for number in reaches}
        for number, marks in self._marks.items():
            if reaches[number].area < self.reach.area:
                marks.add((virtual.size, reaches[number]))
            for source in virtual.sources[number]:
                if inner := self._inner.get(source.name):
                    marks |= inner._marks.get(source.band, set())

    def short_bands(self) -> set[int]:
        """Return the numbers of the bands that have a gap which some other band has not."""
        common = set.intersection(*self._marks.values()) if self._marks else set()
        return {number for number, marks in self._marks.items() if marks != common}

    def filled(self, is_outermost: bool = True) -> FilledCopy:
        """Return a copy with NaN in its gaps. A nested copy keeps its nodata values."""
        names = {name: uuid.uuid4().hex for name in self._inner}
        inner = {names[name]: one.filled(False) for name, one in self._inner.items()}
        return FilledCopy(self._virtual.filled_with_nan(names, is_outermost), inner)


def _gaps_of(name: str, known: dict[str, Gaps | None]) -> Gaps | None:
    """Return the gaps of the source `name`, if it is a virtual raster that has any."""
    key = absolute_name(name) if _VIRTUAL.search(name) else ""
    if key and key not in known:
        known[key] = None  # for a raster that is its own source
        with suppress(RasterioIOError), open_quietly(key) as dataset:
            gaps = Gaps(VirtualRaster(dataset), known)
            known[key] = gaps if any(gaps._marks.values()) else None
    return known.get(key)
