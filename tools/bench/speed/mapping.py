"""ACE with the scene's statistics, against Spectral Python and against the bare arithmetic."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import rasterio
import spectral
from rasterio.windows import Window

from ....core.io.maps.arrays import map_array
from ....core.io.maps.stream import Stream
from ....core.io.model_file import read_model
from ....core.io.raster.scene import open_scene
from ....core.solvers.scoring import class_scorer
from ....core.workflows import detection_map
from ..timing import QUIET, apart, cost, in_qgis, read_in_threads, seconds
from .cubes import BANDS, LAYOUTS, Cubes, warm

# Runs vary by a fifth, so each bound is a quarter worse than the worst in docs/benchmarks.md.
LEAST_FASTER_PLAIN, LEAST_FASTER_PACKED = 5.4, 3.6  # than Spectral Python
MOST_FLOORS_PLAIN, MOST_FLOORS_PACKED = 2.25, 4.0
REPEATS, ROWS_AT_ONCE = 3, 4096


def run(cubes: Cubes) -> bool:
    print(f"\nACE with scene statistics on 1024 x 1024 x {BANDS}, the best of {REPEATS}.")
    print("The floor is one read and one product, or for compressed tiles one threaded read.")
    passed, model = True, cubes.model("mi-ace")
    for layout, options in LAYOUTS.items():
        path, is_packed = cubes.small(layout), "compress" in options
        ours, floor = apart(partial(_ours_and_floor, path, model, is_packed))
        theirs, memory = np.min(
            [apart(partial(_theirs, path, model)) for _ in range(REPEATS)], axis=0
        )
        print(
            f"{layout:10}{ours:5.2f} s; Spectral Python {theirs:4.1f} s, "
            f"ratio {theirs / ours:4.1f}; floor {floor:.2f} s, ratio {ours / floor:.2f}",
            flush=True,
        )
        passed &= ours / floor <= (MOST_FLOORS_PACKED if is_packed else MOST_FLOORS_PLAIN)
        passed &= theirs / ours >= (LEAST_FASTER_PACKED if is_packed else LEAST_FASTER_PLAIN)
    print(
        f"Bounds for ENVI and for tiles: {LEAST_FASTER_PLAIN:g} and {LEAST_FASTER_PACKED:g} times "
        f"as fast, and {MOST_FLOORS_PLAIN:g} and {MOST_FLOORS_PACKED:g} times the floor."
    )
    print(f"Spectral Python took {memory:.0f} MB. It cannot open a GeoTIFF, so rasterio read that.")
    _in_qgis(cubes, model)
    for detector, method in (("ACE", "mi-ace"), ("blend", "auto")):
        error = apart(partial(_rounding, cubes.small("bsq.img"), cubes.model(method)))
        print(f"Single against double precision, {detector}: at most {error:.1e} deviations apart.")
    return passed


def _ours_and_floor(path: Path, model: Path, is_packed: bool) -> list[float]:
    floor = read_in_threads if is_packed else _read_and_multiply
    calls: list[Callable[[], object]] = [partial(_map, path, model, "scene"), partial(floor, path)]
    warm(path)
    return np.min([list(map(seconds, calls)) for _ in range(REPEATS)], axis=0).tolist()


def _map(path: Path, model: Path, background: str) -> Path:
    detection_map(path, model, path.with_name("map.tif"), background=background, progress=QUIET)
    return path.with_name("map.tif")


def _read_and_multiply(path: Path) -> None:
    """Read the bytes as they lie, and multiply them in single precision on all cores."""
    matrix = np.ones((BANDS, BANDS), np.float32)
    with path.open("rb") as file:
        while (values := np.fromfile(file, np.int16, ROWS_AT_ONCE * BANDS)).size:
            values.reshape(-1, BANDS).astype(np.float32) @ matrix


def _theirs(path: Path, model: Path) -> tuple[float, float]:
    target = read_model(model).spectrum

    def detect() -> None:
        if path.suffix == ".img":
            cube = spectral.envi.open(path.with_suffix(".hdr"), path).load()
        else:
            with rasterio.open(path) as file:
                cube = np.empty((*file.shape, file.count), np.float32)
                cube[:] = np.moveaxis(file.read(), 0, -1)
        spectral.ace(cube, target)

    warm(path)
    return cost(detect)


def _rounding(path: Path, model: Path) -> float:
    learned = read_model(model)
    scorer = class_scorer([learned.detector], learned.background, learned.rejected)
    with open_scene(path) as scene:
        single = map_array(Stream(scene, precision=np.float32), scorer, [])
        double = map_array(Stream(scene), scorer, [])
    return float(np.abs(single - double).max() / double.std())


def _in_qgis(cubes: Cubes, model: Path) -> None:
    path, tiny = cubes.small("bsq.img"), cubes.small("tiny.tif")
    with rasterio.open(path) as cube:
        size = {"driver": "GTiff", "width": 32, "height": 32}
        with rasterio.open(tiny, "w", **cube.meta | size) as corner:
            corner.write(cube.read(window=Window(0, 0, 32, 32)))
    warm(path)
    idle, whole = (
        np.min([_qgis_process(one, model) for _ in range(REPEATS)], axis=0) for one in (tiny, path)
    )
    print(
        f"Through qgis_process: {idle[0]:.1f} s and {idle[1]:.0f} MB to start and map 32 x 32 "
        f"pixels; the bsq cube adds {whole[0] - idle[0]:.1f} s and {whole[1] - idle[1]:.0f} MB."
    )


def _qgis_process(path: Path, model: Path) -> tuple[float, float]:
    inputs = {
        "INPUT": path,
        "MODEL": model,
        "BACKGROUND": "scene",
        "OUTPUT": path.with_name("map.tif"),
    }
    return in_qgis("detectionmap", inputs)
