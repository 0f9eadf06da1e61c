"""The sources of a virtual raster (VRT), as GDAL's XML lists them."""

import os
import re
from dataclasses import dataclass
from math import ceil
from xml.etree import ElementTree  # nosec B405

import shapely
from rasterio.io import DatasetReader

SHORT = "falls_short"  # the tag of a band whose file covered less ground than the others'
Box = tuple[int, int, int, int]  # the left, top, right and bottom edges of some pixels
_RESCALING = {"ScaleRatio", "ScaleOffset", "Exponent", "LUT", "ColorTableComponent"}


@dataclass(frozen=True)
class Source:
    """The `band` of the raster `name`, which the `element` of XML puts into a virtual band."""

    name: str
    band: int
    element: ElementTree.Element

    @property
    def is_rescaled(self) -> bool:
        """Whether the virtual raster changes the stored values."""
        return any(child.tag in _RESCALING for child in self.element)

    def box(self, width: int, height: int) -> Box:
        """Return the pixels whose centres it covers, in a raster of some `width` and `height`."""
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

    There are none if the dataset is not virtual, or if it computes its values.
    """

    def __init__(self, dataset: DatasetReader) -> None:
        text = dataset.tags(ns="xml:VRT").get("xml:VRT") if dataset.driver == "VRT" else None
        # GDAL has parsed the file and written this text, which has no entities.
        self._root = ElementTree.fromstring(text or "<none/>")  # nosec B314
        self._folder = os.path.dirname(dataset.name)
        self._size = dataset.width, dataset.height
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

    def short_bands(self) -> dict[int, frozenset[Box]]:
        """Return, by its number, what each band covers whose sources cover less than others' do.

        GDAL fills the rest with the band's nodata value, or else with 0.
        """
        boxes = {
            number: frozenset(source.box(*self._size) for source in sources)
            for number, sources in self.sources.items()
        }
        kinds = set(boxes.values())
        if len(kinds) < 2:
            return {}
        covered = {kind: shapely.union_all([shapely.box(*box) for box in kind]) for kind in kinds}
        whole = shapely.union_all([*covered.values()]).area
        return {number: kind for number, kind in boxes.items() if covered[kind].area < whole}

    def as_floats(self, numbers: list[int]) -> str:
        """Return the XML, with the bands of these `numbers` as plain floats, and NaN for nodata."""
        for band in (self._bands[number] for number in numbers):
            band.set("dataType", "Float32")
            # An overview holds stored values.
            for child in [
                c for c in band if c.tag in ("Scale", "Offset", "NoDataValue", "Overview")
            ]:
                band.remove(child)
            ElementTree.SubElement(band, "NoDataValue").text = "nan"
        return ElementTree.tostring(self._root, "unicode")

    def _name(self, file: ElementTree.Element) -> str:
        name = file.text or ""
        if file.get("relativeToVRT") != "1" or not self._folder:
            return name
        # In a subdataset's name, the path follows the driver's.
        return re.sub(r'^([A-Z][A-Z\d_]+:"?)?', lambda start: f"{start[0]}{self._folder}/", name)
