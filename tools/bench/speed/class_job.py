"""A class map of a raster as large as a Sentinel-2 tile, beside Orfeo ToolBox's random forest."""

import os
import shutil
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import rasterio
import shapely
from geopandas import GeoDataFrame
from scipy import ndimage

from ...shared_data import shared_file
from ..bounds import at_least, at_most
from ..timing import apart, in_qgis, read_in_threads, seconds
from .cubes import warm
from .default_job import CRS, METRES, SIDE, Ground, repeated, write_scene

CLASSES, FIELDS, RADIUS = 7, 5, 8
REPEATS = 2
READS = {"default": 8.2, "everything": 14.5}
MEGABYTES = {"default": 654, "everything": 837}
TIMES_AS_FAST = {"default": 3.0}


def run() -> bool:
    print(f"'Map classes' on {SIDE} x {SIDE} x 10 in Deflate tiles, with {CLASSES} classes.")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        raster = write_scene(folder / "scene.tif", SIDE, _havelland())
        bags = _write_bags(folder / "bags.gpkg")
        warm(raster)
        read = apart(partial(seconds, partial(read_in_threads, raster)))
        times, megabytes = {}, {}
        for job, inputs in _jobs(raster, bags).items():
            costs = [in_qgis("classify", inputs) for _ in range(REPEATS)]
            times[job], megabytes[job] = np.min(costs, axis=0)
            print(f"{job}: {times[job]:.1f} s and {megabytes[job]:.0f} MB")
        print(f"One threaded read takes {read:.2f} s.")
        reads = {job: time / read for job, time in times.items()}
        passed = at_most("Reads", reads, READS, factor=1.25)
        passed &= at_most("MB", megabytes, MEGABYTES, margin=40)
        if not shutil.which("otbcli_ImageClassifier"):
            print("Orfeo ToolBox is not compared. Install Debian's otb-bin for that.")
            return passed
        ratio = (other := seconds(partial(_orfeo, raster, bags))) / times["default"]
    print(f"Orfeo ToolBox: {other:.1f} s, which is {ratio:.1f} times the default run.")
    return at_least("Times as fast as Orfeo ToolBox", {"default": ratio}, TIMES_AS_FAST) and passed


def _jobs(raster: Path, bags: Path) -> dict[str, dict[str, object]]:
    """The default run has the outputs that the dialog asks for by itself."""
    default: dict[str, object] = {"INPUT": raster, "BAGS": bags, "LABEL_FIELD": "class"}
    default |= {
        "OUTPUT": raster.with_name("classes.tif"),
        "OUTPUT_AREAS": raster.with_name("areas.csv"),
        "OUTPUT_MODEL": raster.with_name("model.json"),
        "REPORT": raster.with_name("report.html"),
    }
    more = {
        "MIN_AREA": 2,
        "OUTPUT_CERTAINTY": raster.with_name("certainty.tif"),
        "OUTPUT_POLYGONS": raster.with_name("polygons.gpkg"),
    }
    return {"default": default, "everything": default | more}


def _havelland() -> Ground:
    """A real scene, repeated."""
    with rasterio.open(shared_file("data/surveys/havelland/cube.tif")) as file:
        scene = np.moveaxis(file.read(), 0, -1).astype(float)
    scene *= 2000 / scene.mean()
    return repeated(np.maximum(scene, 100))


def _write_bags(path: Path) -> Path:
    """Draw a disc in the middle of each class's widest fields."""
    with rasterio.open(shared_file("data/surveys/havelland/truth.tif")) as file:
        truth = file.read(1)
    classes, centres = [], []
    for value in range(1, CLASSES + 1):
        fields, count = ndimage.label(truth == value)
        depths, numbers = ndimage.distance_transform_edt(fields), np.arange(1, count + 1)
        widest = numbers[np.argsort(ndimage.maximum(depths, fields, numbers))[-FIELDS:]]
        centres += ndimage.maximum_position(depths, fields, widest)
        classes += [value] * FIELDS
    points = shapely.points(np.array(centres)[:, ::-1] * [METRES, -METRES])
    discs = shapely.buffer(points, RADIUS * METRES)
    GeoDataFrame({"class": classes}, geometry=discs, crs=CRS).to_file(path)
    return path


def _orfeo(raster: Path, bags: Path) -> None:
    """Train and apply a forest by the defaults, outside QGIS's environment and its GDAL."""
    model, output = raster.with_name("forest.txt"), raster.with_name("forest.tif")
    train = ["-io.il", raster, "-io.vd", bags, "-sample.vfn", "class", "-classifier", "rf"]
    for tool, arguments in (
        ("TrainImagesClassifier", [*train, "-io.out", model]),
        ("ImageClassifier", ["-in", raster, "-model", model, "-out", output, "uint8"]),
    ):
        command = [f"otbcli_{tool}", *map(str, arguments)]
        subprocess.run(command, check=True, capture_output=True, env={"PATH": os.defpath})
