"""What a raster's file says of its values: whether they are classes, and what those are called."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from xml.etree.ElementTree import Element, fromstring  # nosec B405

import rasterio.shutil
from rasterio.io import MemoryFile

from ...data.style import NO_CLASS
from ..raster.cube import Cube, View
from ..raster.gdal_cube import GdalCube
from ..raster.opening import open_dataset
from ..raster.scene import Scene

NAME_USAGE, VALUE_USAGE = "2", "5"  # GDAL's codes for the columns of a raster attribute table
_NAME_COLUMN = re.compile(r"(?i).*(class|name|label|cover|categor|descr).*")
_WHOLE = re.compile(r"-?\d+(\.0*)?")


@dataclass(frozen=True)
class Legend:
    """The `names` of a band's values, and whether its file says that it `is_thematic`."""

    names: dict[int, str] = field(default_factory=dict)
    is_thematic: bool = False


def legend_of(scene: Scene) -> Legend:
    """Read the legend of a scene's first band, as Bagsight or any other tool has written it."""
    cube: Cube = scene
    while isinstance(cube, View):
        cube = cube.cube
    if not isinstance(cube, GdalCube):
        return Legend()
    band = _described(cube).findall("VRTRasterBand")[scene.bands.numbers[0] - 1]
    tags = {one.get("key", ""): one.text or "" for one in band.findall("Metadata/MDI")}
    categories = dict(enumerate(one.text or "" for one in band.iter("Category")))
    found = _own_names(tags) or categories or _in_table(band) or _flags(tags)
    names = {value: " ".join(name.split()) for value, name in found.items() if name.strip()}
    is_coloured = band.find("ColorTable") is not None
    return Legend(names, bool(names) or is_coloured or tags.get("LAYER_TYPE") == "thematic")


def _described(cube: GdalCube) -> Element:
    """rasterio reads no category names or attribute tables, but GDAL copies them to a VRT."""
    source = cube.source
    with open_dataset(source.path, source.open_options) as file, MemoryFile(ext=".vrt") as copy:
        rasterio.shutil.copy(file, copy.name, "VRT")
        return fromstring(copy.read())  # nosec B314


def _own_names(tags: dict[str, str]) -> dict[int, str]:
    names = {int(key[6:]): name for key, name in tags.items() if re.fullmatch(r"CLASS_\d+", key)}
    return {0: NO_CLASS} | names if names else {}


def _in_table(band: Element) -> dict[int, str]:
    """Read a raster attribute table. With no column of values, its rows count from 0."""
    columns = [(one.findtext("Name", ""), one.findtext("Usage")) for one in band.iter("FieldDefn")]
    rows = [[cell.text or "" for cell in row] for row in band.iter("Row")]
    texts = [at for at, one in enumerate(band.iter("FieldDefn")) if one.findtext("Type") == "2"]
    named = [at for at in texts if columns[at][1] == NAME_USAGE]
    named += [at for at in texts if _NAME_COLUMN.fullmatch(columns[at][0])]
    valued = [
        at
        for at, (title, usage) in enumerate(columns)
        if usage == VALUE_USAGE or title.lower() == "value"
    ]
    if not named:
        return {}
    values = [row[valued[0]] if valued else str(at) for at, row in enumerate(rows)]
    return _paired(values, [row[named[0]] for row in rows])


def _flags(tags: dict[str, str]) -> dict[int, str]:
    """Read the names that the CF conventions give, as in netCDF."""
    values = re.findall(r"-?\d+", tags.get("flag_values", ""))
    return _paired(values, tags.get("flag_meanings", "").replace(",", " ").split())


def _paired(values: list[str], names: list[str]) -> dict[int, str]:
    pairs = zip(values, names) if len(values) == len(names) else ()
    return {int(float(value)): name for value, name in pairs if _WHOLE.fullmatch(value)}
