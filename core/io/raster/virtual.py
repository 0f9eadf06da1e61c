"""The sources of a virtual raster (VRT), as GDAL's XML lists them."""

import os
import re
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass
from math import ceil
from xml.etree import ElementTree  # nosec B405

import shapely
from rasterio.io import DatasetReader
from shapely import Geometry

SHORT = "falls_short"  # the tag of a band whose file covered less ground than the others'
Box = tuple[int, int, int, int]  # the left, top, right and bottom edges of some pixels
_HELD_BY_FLOAT32 = {"Byte", "Int8", "UInt16", "Int16", "Float16", "Float32"}
_RESCALING = {"ScaleRatio", "ScaleOffset", "Exponent", "LUT", "ColorTableComponent"}


@dataclass(frozen=True)
class Source:
    """One band of a named raster, and the XML element that puts it into a virtual band."""

    name: str
    band: int
    element: ElementTree.Element

    @property
    def is_rescaled(self) -> bool:
        """Whether the virtual raster changes the stored values."""
        return any(child.tag in _RESCALING for child in self.element)

    def box(self, width: int, height: int) -> Box:
        """Return the pixels whose centres it covers, in a virtual raster of this size."""
        place = self.element.find("DstRect")
        if place is None:
            return 0, 0, width, height
        x, y, across, down = (
            float(place.attrib[key]) for key in ("xOff", "yOff", "xSize", "ySize")
        )
        left, right = (min(max(ceil(edge - 0.5), 0), width) for edge in (x, x + across))
        top, bottom = (min(max(ceil(edge - 0.5), 0), height) for edge in (y, y + down))
        return left, top, right, bottom

    def rescale(self, gain: float, offset: float, nodata: float) -> None:
        """Have GDAL apply a `gain` and an `offset` to every value but `nodata`."""
        self.element.tag = "ComplexSource"
        for tag, figure in {"ScaleRatio": gain, "ScaleOffset": offset, "NODATA": nodata}.items():
            if self.element.find(tag) is None:
                ElementTree.SubElement(self.element, tag).text = repr(float(figure))


class VirtualRaster:
    """A copy of a `dataset`'s XML, with the `sources` of each band by its number.

    There are none if the dataset is not virtual, or if it computes its values. Relative names start
    from the dataset's own folder, or from any other `folder`.
    """

    def __init__(self, dataset: DatasetReader, folder: str = "") -> None:
        text = dataset.tags(ns="xml:VRT").get("xml:VRT") if dataset.driver == "VRT" else None
        # GDAL has parsed the file and written this text, which has no entities.
        self._root = ElementTree.fromstring(text or "<none/>")  # nosec B314
        self._folder = folder or os.path.dirname(dataset.name)
        self.size = dataset.width, dataset.height
        self._bands = dict(enumerate(self._root.findall("VRTRasterBand"), 1))
        self.sources: dict[int, list[Source]] = {}
        if self._root.find(".//PixelFunctionType") is not None:
            return
        if (warped := self._root.find("GDALWarpOptions/SourceDataset")) is not None:
            for pair in self._root.iter("BandMapping"):
                source = Source(self._name(warped), int(pair.attrib["src"]), pair)
                self.sources[int(pair.attrib["dst"])] = [source]
        for number, band in self._bands.items():
            for part in band:
                file, own = part.find("SourceFilename"), part.findtext("SourceBand", "")
                if part.tag.endswith("Source") and file is not None and own.isdecimal():
                    source = Source(self._name(file), int(own), part)
                    self.sources.setdefault(number, []).append(source)

    @property
    def is_warped(self) -> bool:
        """Whether GDAL's warper places its one source."""
        return self._root.find("GDALWarpOptions") is not None

    def reaches(self) -> dict[int, Geometry]:
        """Return, by its number, the pixels in which each band has a source. A warp gives all."""
        boxes = {
            number: frozenset(source.box(*self.size) for source in sources)
            for number, sources in self.sources.items()
        }
        unions = {
            kind: shapely.union_all([shapely.box(*box) for box in sorted(kind)])
            for kind in set(boxes.values())
        }
        return {number: unions[kind] for number, kind in boxes.items()}

    def warp(self) -> str:
        """Return the text that says where a warp puts its source."""
        return " ".join(text for one in self._root.iter("Transformer") for text in one.itertext())

    def filled_with_nan(self, names: Mapping[str, str], is_outermost: bool) -> str:
        """Return the XML of a copy in floats, which has NaN wherever GDAL would fill in a 0.

        Args:
            names: New names for some sources. The other names are made to hold from any folder.
            is_outermost: If not, a band keeps any nodata value, which a raster over it may go by.
        """
        root = deepcopy(self._root)
        bands = [one for k, one in enumerate(root.findall("VRTRasterBand"), 1) if k in self.sources]
        is_narrow = all(band.get("dataType") in _HELD_BY_FLOAT32 for band in bands)
        kind = "Float32" if is_narrow else "Float64"
        for band in bands:
            band.set("dataType", kind)
            _remove(band, "Overview")
            if band.find("NoDataValue") is None or (is_outermost and not self.is_warped):
                _set(band, "NoDataValue", "nan")
        for warp in root.findall("GDALWarpOptions"):
            _set(warp, "WorkingDataType", kind)
            for option in warp.findall("Option[@name='INIT_DEST']"):
                warp.remove(option)
            ElementTree.SubElement(warp, "Option", name="INIT_DEST").text = "NO_DATA"
            for pair in warp.iter("BandMapping"):
                _set(pair, "DstNoDataReal", pair.findtext("DstNoDataReal", "nan"))
        for part in list(root.iter()):
            for file in (*part.findall("SourceFilename"), *part.findall("SourceDataset")):
                file.text = name = self._name(file)
                file.set("relativeToVRT", "0")
                if name in names and part.findtext("NODATA") != "0":  # which skips the gaps as is
                    file.text = names[name]
                    _remove(part, "SourceProperties")
        return ElementTree.tostring(root, "unicode")

    def as_floats(self, numbers: list[int]) -> str:
        """Return the XML, with some bands turned into plain floats that have NaN for nodata."""
        for band in (self._bands[number] for number in numbers):
            band.set("dataType", "Float32")
            _remove(band, "Scale", "Offset", "Overview")  # an overview holds stored values
            _set(band, "NoDataValue", "nan")
        return ElementTree.tostring(self._root, "unicode")

    def _name(self, file: ElementTree.Element) -> str:
        name = file.text or ""
        if file.get("relativeToVRT") != "1" or not self._folder:
            return name
        # In a subdataset's name, the path follows the driver's.
        return re.sub(r'^([A-Z][A-Z\d_]+:"?)?', lambda start: f"{start[0]}{self._folder}/", name)


def _remove(parent: ElementTree.Element, *tags: str) -> None:
    for child in [one for one in parent if one.tag in tags]:
        parent.remove(child)


def _set(parent: ElementTree.Element, tag: str, text: str) -> None:
    _remove(parent, tag)
    ElementTree.SubElement(parent, tag).text = text
