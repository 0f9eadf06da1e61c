"""Field spectra on the HySU scene, and HySU models on that scene as other sensors would see it."""

import runpy
import tempfile
from collections.abc import Iterator
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import rasterio

from ...core.data.arrays import Floats
from ...core.data.model import Model
from ...core.data.sources import Labels, RasterSource
from ...core.io.raster.scene import open_scene
from ...core.workflows import detection_map, learn_signature
from ..shared_data import shared_file
from .bounds import NAUC_NOISE, at_least, cells

FABRICS = ("blue_fabric", "red_fabric", "green_fabric")
MATERIALS = (*FABRICS, "red_metal", "bitumen")
LIBRARIES = ("DLR_HySU_SVC.lib", "DLR_HySU_SVC_ASCII.txt")
FALSE_ALARM_LIMIT = 0.005
FIELD_NAUC = {
    "blue_fabric": 0.994,
    "red_fabric": 0.994,
    "green_fabric": 0.974,
    "red_metal": 0.667,
    "bitumen": 0.321,
}
MODEL_NAUC = cells(
    {
        "blue_fabric": (0.994, 0.994, 0.994, 0.994),
        "red_fabric": (0.987, 0.987, 0.987, 0.987),
        "green_fabric": (0.962, 0.955, 0.955, 0.955),
        "red_metal": (0.667, 0.667, 0.667, 0.667),
        "bitumen": (0.756, 0.737, 0.750, 0.756),
    },
    ("own scene", "every other band", "means of pairs", "Gaussian bands"),
)


def run() -> bool:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        found = pd.DataFrame(index=MATERIALS)
        for file in LIBRARIES:
            found[file] = [library_nauc(file, material, folder) for material in MATERIALS]
        sensors = dict(other_sensors(folder))
        moved = pd.DataFrame({m: transfer_naucs(m, sensors, folder) for m in MATERIALS}).T
    print("NAUC of each field spectrum:", found.to_string(float_format="%.3f"), sep="\n")
    print("\nNAUC of each task's model:", moved.to_string(float_format="%.3f"), sep="\n")
    loss = moved.rsub(moved["own scene"], axis=0).max(axis=None)
    print(f"The largest loss is {loss:.3f}.")
    return all(
        [
            at_least("NAUC of the field spectrum", found.min(axis=1), FIELD_NAUC, NAUC_NOISE),
            at_least("NAUC of the model", moved.stack(), MODEL_NAUC, NAUC_NOISE),
        ]
    )


def library_nauc(file: str, material: str, folder: Path) -> float:
    raster = RasterSource(str(shared_file("data/formats/rasters/DLR_HySU_HS_full.tif")))
    library = shared_file(f"data/formats/libraries/{file}")
    detection_map(raster, library, folder / "map.tif", spectrum=material)
    return _nauc(folder / "map.tif", material)


def transfer_naucs(
    material: str, sensors: dict[str, RasterSource], folder: Path
) -> dict[str, float]:
    bags = geopandas.read_file(shared_file(f"data/tasks/hysu_{material}/bags.gpkg"))
    model = learn_signature(_own_scene(), Labels(bags, "label"))
    rasters = {"own scene": _own_scene()} | sensors
    return {name: _apply(model, raster, material, folder) for name, raster in rasters.items()}


def other_sensors(folder: Path) -> Iterator[tuple[str, RasterSource]]:
    """Yield the scene with half the bands, shuffled, and in other units."""
    with open_scene(_own_scene()) as scene:
        grid = scene.grid
        cube = scene.read_image(grid.window)
        centres = scene.bands.wavelengths
    profile = {
        "driver": "GTiff",
        "width": grid.width,
        "height": grid.height,
        "crs": grid.crs,
        "transform": grid.transform,
    }
    assert centres is not None
    same = np.eye(len(centres))
    count = len(centres) // 2
    even = np.linspace(centres[2], centres[-3], count)
    bells = np.exp(-4 * np.log(2) * ((centres - even[:, None]) / (even[1] - even[0])) ** 2)
    responses: dict[str, tuple[Floats, float]] = {
        "every other band": (same[1::2], 1e4),
        "means of pairs": ((same[1::2] + same[:-1:2]) / 2, 1e-2),
        "Gaussian bands": (bells / bells.sum(axis=1, keepdims=True), 255),
    }
    for name, (weights, scale) in responses.items():
        weights = np.random.default_rng(0).permutation(weights)
        path = folder / f"{name}.tif"
        with rasterio.open(path, "w", **{**profile, "count": count, "dtype": "float32"}) as file:
            file.write(np.moveaxis(scale * cube @ weights.T, -1, 0))
            for band, centre in enumerate(weights @ centres, 1):
                file.update_tags(band, wavelength=centre)
        yield name, RasterSource(str(path))


def _own_scene() -> RasterSource:
    return RasterSource(str(shared_file("data/tasks/scenes/hysu.tif")))


def _apply(model: Model, raster: RasterSource, material: str, folder: Path) -> float:
    detection_map(raster, model, folder / "map.tif")
    return _nauc(folder / "map.tif", material)


def _nauc(path: Path, material: str) -> float:
    nauc = runpy.run_path(str(shared_file("tools/score_tasks.py")))["nauc"]
    truth = shared_file(f"data/tasks/hysu_{material}/truth.tif")
    with rasterio.open(path) as scores, rasterio.open(truth) as labels:
        return float(nauc(scores.read(1), labels.read(1), FALSE_ALARM_LIMIT))
