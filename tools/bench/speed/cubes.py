"""One generated cube in five layouts, two of them ten times as large too, and its models."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import rasterio
import rasterio.shutil
import shapely
from geopandas import GeoDataFrame
from rasterio.windows import Window

from ....core.workflows import (
    EmilOptions,
    Labels,
    LearnOptions,
    learn_signature,
    train_emil,
)
from ..cube import SIDE, write_cube
from ..timing import QUIET

BANDS = 224
ACROSS, DOWN = 2, 5
CORNERS, BAG_SIDE = range(40, 1000, 120), 20
LAYOUTS: dict[str, dict[str, object]] = {
    "bsq.img": {"driver": "ENVI", "interleave": "bsq"},
    "bil.img": {"driver": "ENVI", "interleave": "bil"},
    "bip.img": {"driver": "ENVI", "interleave": "bip"},
    "tiled.tif": {"driver": "GTiff", "tiled": True, "compress": "deflate", "predictor": 2}
    | {"num_threads": "all_cpus", "bigtiff": "yes"},
}
LAYOUTS["zstd.tif"] = LAYOUTS["tiled.tif"] | {"compress": "zstd", "zstd_level": 3}
ENLARGED = ("bil.img", "tiled.tif")


@dataclass(frozen=True)
class Cubes:
    folder: Path

    @classmethod
    def write(cls, folder: Path) -> "Cubes":
        cubes, first = cls(folder), folder / "cube.tif"
        write_cube(first, BANDS)
        plant(first)
        for name, options in LAYOUTS.items():
            rasterio.shutil.copy(first, cubes.small(name), **options)
        for name in ENLARGED:
            enlarge(first, cubes.large(name), LAYOUTS[name])
        for method in ("auto", "efumi", "mi-ace"):
            output = cubes.model(method)
            learn_signature(first, labels(), LearnOptions(method), output=output, progress=QUIET)
        for kernel in ("linear", "rbf"):
            output = cubes.model(kernel)
            train_emil(first, labels(), EmilOptions(kernel=kernel), output=output, progress=QUIET)
        first.unlink()
        return cubes

    def small(self, layout: str) -> Path:
        return self.folder / layout

    def large(self, layout: str) -> Path:
        return self.folder / f"large-{layout}"

    def model(self, method: str) -> Path:
        return self.folder / f"{method}.json"


def labels() -> Labels:
    boxes = [shapely.box(at, SIDE - at - BAG_SIDE, at + BAG_SIDE, SIDE - at) for at in CORNERS]
    return Labels(GeoDataFrame(geometry=boxes))


def warm(path: Path) -> None:
    """Read a file once, so that no timing is of the disk."""
    with path.open("rb", buffering=0) as file:
        while file.read(2**22):
            pass


def plant(path: Path) -> None:
    """Put a third of a pixel of a target into three pixels of each bag."""
    target = np.random.default_rng(1).uniform(1000, 6000, (BANDS, 1, 1))
    with rasterio.open(path, "r+") as cube:
        for at in CORNERS:
            window = Window(at + 5, at + 9, 3, 1)
            cube.write(
                ((2 * cube.read(window=window) + target) / 3).astype(np.int16), window=window
            )


def enlarge(small: Path, large: Path, options: dict[str, object]) -> None:
    """Repeat the cube, with other noise in every copy but the first."""
    rng = np.random.default_rng(2)
    with rasterio.Env(GDAL_ONE_BIG_READ=True), rasterio.open(small) as source:
        size = {"width": ACROSS * SIDE, "height": DOWN * SIDE}
        with rasterio.open(large, "w", **source.meta | size | options) as cube:
            for top in range(0, DOWN * SIDE, 256):
                rows = np.tile(source.read(window=Window(0, top % SIDE, SIDE, 256)), ACROSS)
                copies = rows[..., SIDE:] if top < SIDE else rows
                copies += rng.integers(-5, 6, copies.shape, np.int16)
                cube.write(rows, window=Window(0, top, ACROSS * SIDE, 256))
