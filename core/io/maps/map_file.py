"""A map's file: a GeoTIFF of scores or of classes, tagged with what its job knew."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import fields, is_dataclass
from pathlib import Path
from xml.etree import ElementTree  # nosec B405

import numpy as np
import rasterio
import rasterio.shutil
from rasterio._err import CPLE_BaseError
from rasterio.io import DatasetWriter
from rasterio.windows import Window
from shapely import Geometry

from ...data.arrays import Floats
from ...data.exemplars import Exemplars
from ...data.scores import BEST_CLASS
from ...data.style import NO_CLASS, class_colours
from ...errors import BagsightError
from ...progress import advance
from ...version import version
from ..draft import NOT_WHOLE, Draft, WriteError
from ..output import Outputs, PathLike
from ..raster.cube import Cube
from ..raster.opening import ignoring_missing_georeference, open_quietly
from ..raster.scene import Scene
from ..sidecars import sidecars_of
from .geotiff import NAME_TAG, Checksum, has_derived_name, tag_of, write_geotiff

GEOTIFF_SUFFIXES = (".tif", ".tiff")
_COG = re.compile(r"(?i)\.cog(_\d+)?\.tiff?$")  # with the number of any further raster
JOB_TAG, EXEMPLARS_TAG = "BAGSIGHT_JOB", "BAGSIGHT_EXEMPLARS"
TILE_SIDE = 256
CLASS_NODATA = 255
Pieces = Generator[tuple[Window, Floats], None, None]  # each of (bands, rows, columns)


def claim_map(outputs: Outputs, path: PathLike) -> Draft:
    """Claim a map's file, which must be named as a GeoTIFF."""
    if Path(path).suffix.lower() not in GEOTIFF_SUFFIXES:
        raise BagsightError(f"The map is a GeoTIFF, so its name must end in .tif: '{path}'.")
    return outputs.claim(path)


def claim_maps(outputs: Outputs, path: PathLike | None, count: int) -> list[Draft]:
    """Claim a map for each of `count` rasters.

    The first is at `path`, and the next has _2 added. With no path, they last only for the run.
    """
    if not path:
        return [outputs.scratch("map.tif") for _ in range(count)]
    further = (outputs.claim(one, has_derived_name) for one in further_paths(path, count))
    return [claim_map(outputs, path), *further]


def further_paths(path: PathLike, count: int) -> list[Path]:
    """Return the names of the maps of so many rasters, but for the first's."""
    first = Path(path)
    return [first.with_stem(f"{first.stem}_{number}") for number in range(2, count + 1)]


def write_map(
    draft: Draft,
    scene: Scene,
    names: list[str],
    pieces: Pieces,
    tags: Mapping[str, str],
    classes: Sequence[str] = (),
) -> int:
    """Write a map, and return how many pixels have a score.

    Args:
        draft: The file to write.
        scene: Whose grid the map has.
        names: One for each band.
        pieces: The scores, window by window.
        tags: What to keep in its metadata.
        classes: The names of the classes from 1 on, if the scores are their numbers.
    """

    def write(path: Path) -> Checksum:
        checksum = Checksum()
        plain = path.with_name("plain.tif") if _COG.search(path.name) else path
        with _create(plain, scene, names, classes) as output, closing(pieces):
            output.descriptions = names
            output.update_tags(**tags)
            if draft.is_ours:
                output.update_tags(**{NAME_TAG: draft.name.name})
            for window, scores in pieces:
                stored = np.nan_to_num(scores, nan=CLASS_NODATA).astype("u1") if classes else scores
                checksum.add(stored, CLASS_NODATA)
                output.write(stored, window=window)
        if not checksum.pixels:
            raise BagsightError("The mask covers no valid pixel of the raster.")
        if plain != path:
            _make_cog(plain, path)
        return checksum

    checksum = write_geotiff(draft, scene.grid, write)
    if classes:
        _add_legend(draft.beside(f"{draft.path.name}.aux.xml"), [NO_CLASS, *classes])
    advance(1)
    return checksum.pixels


def _create(path: Path, scene: Scene, names: list[str], classes: Sequence[str]) -> DatasetWriter:
    grid = scene.grid
    options = dict(grid.control) or {"crs": grid.crs, "transform": grid.georeference}
    # Written in tiles, a file in strips would have each strip read and written many times.
    if grid.width > scene.layout.columns:
        options |= {"tiled": True, "blockxsize": TILE_SIDE, "blockysize": TILE_SIDE}
    options |= {"dtype": "float32", "nodata": np.nan, "bigtiff": "if_safer"}
    if classes:
        options |= {"dtype": "uint8", "nodata": CLASS_NODATA}
    elif names[0] == BEST_CLASS:  # whose bands are read one at a time
        options |= {"interleave": "band"}
    with ignoring_missing_georeference():
        file = rasterio.open(path, "w", "GTiff", grid.width, grid.height, len(names), **options)
    if classes:
        colours = (tuple(bytes.fromhex(one[1:])) for one in class_colours(classes))
        file.write_colormap(1, dict(enumerate([(255, 255, 255), *colours])))
        file.update_tags(1, **{f"CLASS_{k}": name for k, name in enumerate(classes, 1)})
    return file


def _make_cog(plain: Path, path: Path) -> None:
    """An overview repeats a pixel, since an average would be a score that nothing has."""
    try:
        with open_quietly(str(plain)) as scores:
            options = {"compress": "deflate", "predictor": "yes", "num_threads": "all_cpus"}
            rasterio.shutil.copy(
                scores, path, "COG", resampling="nearest", bigtiff="if_safer", **options
            )
    except CPLE_BaseError as error:
        raise OSError(str(error)) from error
    for file in (plain, *sidecars_of(plain)):
        file.unlink()


def _add_legend(sidecar: Draft, names: Sequence[str]) -> None:
    """GDAL keeps the names of a GeoTIFF's values beside it, and rasterio cannot write them.

    What GDAL has just put in that file stays, such as a CRS that a GeoTIFF cannot hold.
    """
    root = ElementTree.Element("PAMDataset")
    if sidecar.path.exists():
        try:
            root = ElementTree.parse(sidecar.path).getroot()  # nosec B314
        except ElementTree.ParseError as error:
            raise WriteError(sidecar.name, NOT_WHOLE) from error
    if (band := root.find("PAMRasterBand")) is None:
        band = ElementTree.SubElement(root, "PAMRasterBand", band="1")
    categories = ElementTree.SubElement(band, "CategoryNames")
    for name in names:
        ElementTree.SubElement(categories, "Category").text = name
    sidecar.write_bytes(ElementTree.tostring(root, "utf-8"))


def class_names(path: PathLike) -> list[str]:
    """Return the names of the classes from 1 on, in the class raster at `path`."""
    with open_quietly(str(path)) as written:
        tags = written.tags(1)
    return [tags[key] for k in range(1, CLASS_NODATA) if (key := f"CLASS_{k}") in tags]


def map_tags(job: str, exemplars: Mapping[str, Exemplars]) -> dict[str, str]:
    """Return the tags for a job's fingerprint and for each class's exemplars, if there are any."""
    tags = {JOB_TAG: job} if job else {}
    if exemplars:
        tags[EXEMPLARS_TAG] = json.dumps({name: one.to_dict() for name, one in exemplars.items()})
    return tags


def exemplars_of(scene: Scene) -> dict[str, Exemplars]:
    """Return the exemplars of each class, if a map was written with any."""
    try:
        stated = json.loads(scene.tags.get(EXEMPLARS_TAG, "{}"))
        return {name: Exemplars.from_dict(part) for name, part in stated.items()}
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise BagsightError(
            f"The metadata item {EXEMPLARS_TAG} of '{scene.name}' is damaged. Make the map again."
        ) from error


def job_of(path: PathLike) -> str:
    """Return the job that the map at `path` is tagged with, or "" if there is no such map."""
    return tag_of(path, JOB_TAG)


def fingerprint(cube: Cube, *settings: object) -> str:
    """Return a digest of a cube and a map's settings, by which a rerun knows its finished map."""
    grid = cube.grid.width, cube.grid.height, str(cube.grid.crs), tuple(cube.grid.transform)
    everything = version(), cube.identity(), grid, cube.bands, settings
    return hashlib.sha256(json.dumps(everything, default=_plain).encode()).hexdigest()[:32]


def _plain(value: object) -> object:
    if is_dataclass(value):
        return [getattr(value, field.name) for field in fields(value)]
    if isinstance(value, np.ndarray) and value.dtype != object:
        return value.shape, hashlib.sha256(value.tobytes()).hexdigest()
    if isinstance(value, np.ndarray):
        return value.tolist()
    return value.wkb_hex if isinstance(value, Geometry) else repr(value)
