"""The whole job's time and memory at a usual size, and with ten times as much of each thing."""

import tempfile
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import rasterio
import shapely
from geopandas import GeoDataFrame

from ...core.workflows import Labels, Limit, find_targets, learn_signature
from . import awkward
from .bounds import TIME_NOISE, at_most
from .cube import MATERIALS, SIDE, write_cube
from .speed.cubes import BANDS
from .timing import QUIET, apart, cost

POINTS = 10_000
TIMES_AS_LONG = {"pixels": 2.1, "bands": 4.2, "bags": 1.3, "classes": 3.1, "detections": 1.1}
SECONDS = {"usual": 4.7, "points": 10}
MEGABYTES = {
    "usual": 364,
    "pixels": 379,
    "bands": 575,
    "bags": 396,
    "classes": 435,
    "detections": 371,
    "points": 1267,
}


class Size(NamedTuple):
    side: int = 512
    bands: int = 100
    bags: int = 8  # of each class
    classes: int = 1
    detections: int = 100


SIZES = {
    "usual": Size(),
    "pixels": Size(side=1619),
    "bands": Size(bands=1000),
    "bags": Size(bags=80),
    "classes": Size(classes=10),
    "detections": Size(detections=1000),
}


def run() -> bool:
    print(f"find_targets with a map, a model and a report. The usual size is {Size()}.")
    seconds, memory, ratios = {}, {}, {}
    with tempfile.TemporaryDirectory() as name:
        path = Path(name, "cube.tif")
        for title, size in SIZES.items():
            labels = _write(path, size)
            seconds[title], memory[title] = apart(partial(_find, path, labels, size.detections))
            ratios[title] = seconds[title] / seconds["usual"]
            print(
                f"{title:12}{seconds[title]:6.1f} s{ratios[title]:6.1f} times"
                f"{memory[title]:6.0f} MB",
                flush=True,
            )
        write_cube(path, BANDS)
        seconds["points"], memory["points"] = apart(partial(_learn_from_points, path))
    print(
        f"{POINTS} points on {SIDE} x {SIDE} x {BANDS}: {seconds['points']:.1f} s, "
        f"{memory['points']:.0f} MB"
    )
    return all(
        [
            at_most("Times as long", ratios, TIMES_AS_LONG, factor=TIME_NOISE),
            at_most("Seconds", seconds, SECONDS, factor=TIME_NOISE),
            at_most("Megabytes", memory, MEGABYTES, factor=1.2),
            awkward.run(),
        ]
    )


def _write(path: Path, size: Size) -> Labels:
    """Write a raster and return its bags. In each bag, three pixels are one third target."""
    rng = np.random.default_rng(0)
    count = size.bags * size.classes
    spectra = rng.uniform(1000, 6000, (MATERIALS + size.classes, size.bands))
    rows, columns = 20 + 50 * np.array(np.divmod(np.arange(count), 9))
    grid = {"crs": 32633, "transform": rasterio.Affine(1, 0, 0, 0, -1, 0), "dtype": "int16"}
    with rasterio.open(path, "w", "GTiff", size.side, size.side, size.bands, **grid) as cube:
        for row in range(size.side):
            pixels = rng.dirichlet(np.full(MATERIALS, 0.3), size.side) @ spectra[:MATERIALS]
            for bag in np.flatnonzero(rows + 5 == row):
                at = slice(columns[bag] + 4, columns[bag] + 7)
                pixels[at] = (2 * pixels[at] + spectra[MATERIALS + bag % size.classes]) / 3
            line = rng.normal(pixels, 20).T[:, None].astype(np.int16)
            cube.write(line, window=((row, row + 1), (0, size.side)))
    boxes = shapely.box(columns, -rows - 12, columns + 12, -rows)
    names = np.arange(count) % size.classes
    return Labels(GeoDataFrame({"kind": [f"k{name}" for name in names]}, geometry=boxes), "kind")


def _find(path: Path, labels: Labels, count: int) -> tuple[float, float]:
    map_, model, report = map(path.with_name, ("map.tif", "model.json", "report.html"))
    job = partial(find_targets, path, labels, None, Limit(count), progress=QUIET)
    return cost(partial(job, output_map=map_, output_model=model, report=report))


def _learn_from_points(path: Path) -> tuple[float, float]:
    points = shapely.points(np.random.default_rng(0).uniform(0, SIDE, (POINTS, 2)))
    labels = Labels(GeoDataFrame(geometry=points), position_error=1.5)
    return cost(partial(learn_signature, path, labels, progress=QUIET))
