"""Small generated scenes with known answers."""

from contextlib import contextmanager

import numpy as np
import rasterio
import shapely
from bagsight.core.data.arrays import unit_length
from bagsight.core.data.bags import Bags
from bagsight.core.data.sources import Labels, RasterSource
from bagsight.core.io.raster.opening import ignoring_missing_georeference
from bagsight.core.io.raster.scene import open_scene
from bagsight.core.progress import Progress
from geopandas import GeoDataFrame
from rasterio.transform import from_origin

CRS = "EPSG:32633"
GRID = from_origin(500_000, 5_000_000, 2, 2)
WAVELENGTHS = np.linspace(400, 2400, 21)
# The target, then three background materials.
SPECTRA = 0.1 + 0.5 * np.exp(-(((WAVELENGTHS - np.c_[[1400, 500, 950, 2100]]) / 250) ** 2))


def angle(a, b):
    return 2 * np.arcsin(np.linalg.norm(unit_length(a) - unit_length(b)) / 2)


def mixtures(count, rng, noise=0.003):
    pixels = rng.dirichlet([0.4] * 3, count) @ SPECTRA[1:]
    return pixels + rng.normal(0, noise, pixels.shape)


def mixed_bags(seed=0, shares=(0.3, 0.6, 1.0), size=40, count=4, negatives=400, noise=0.003):
    """Bags whose first pixels hold the given shares of the target."""
    rng = np.random.default_rng(seed)
    positive = [mixtures(size, rng, noise) for _ in range(count)]
    for bag in positive:
        rows = slice(len(shares))
        bag[rows] += np.c_[list(shares)] * (rng.normal(SPECTRA[0], noise) - bag[rows])
    return Bags.of(positive, mixtures(negatives, rng, noise))


def write_raster(path, cube, wavelengths=None, **profile):
    """Write a cube of (rows, columns, bands)."""
    rows, columns, bands = cube.shape
    profile = {"driver": "GTiff", "crs": CRS, "transform": GRID, "dtype": cube.dtype} | profile
    with (
        ignoring_missing_georeference(),
        rasterio.open(path, "w", width=columns, height=rows, count=bands, **profile) as file,
    ):
        file.write(np.moveaxis(cube, -1, 0))
        for band, wavelength in enumerate([] if wavelengths is None else wavelengths, 1):
            file.update_tags(band, wavelength=wavelength)
    return RasterSource(str(path))


@contextmanager
def scene_of(folder, cube, **profile):
    with open_scene(write_raster(folder / "cube.tif", cube, **profile)) as scene:
        yield scene


def read_map(path):
    with ignoring_missing_georeference(), rasterio.open(path) as file:
        return file.read(1)


def on_map(shapes, grid=GRID, **fields):
    """Make features from shapes that are given in columns and rows."""
    features = GeoDataFrame(fields, geometry=list(shapes))
    return features.set_geometry(features.affine_transform(grid.to_shapely()))


class Planted:
    """A scene with sub-pixel targets: four under rough polygons, and four left to find."""

    LABELLED = ((6, 7), (8, 40), (30, 9), (28, 38))
    HIDDEN = ((17, 22), (4, 24), (35, 25), (19, 45))

    def __init__(self, folder):
        self.folder = folder
        self.cube = mixtures(40 * 50, np.random.default_rng(0)).reshape(40, 50, -1)
        for place, share in zip(self.LABELLED + self.HIDDEN, [0.3, 0.5, 0.7, 0.9] * 2):
            self.cube[place] += share * (SPECTRA[0] - self.cube[place])
        self.raster = self.variant("scene.tif", self.cube)
        self.boxes = [shapely.box(c - 2, r - 3, c + 4, r + 2) for r, c in self.LABELLED]
        self.labels = Labels(on_map(self.boxes))

    def variant(self, name, cube, wavelengths=WAVELENGTHS, **profile):
        return write_raster(self.folder / name, cube, wavelengths, **profile)

    def found_in(self, path):
        """Whether the eight best pixels of a map are the eight targets."""
        scores = np.nan_to_num(read_map(path), nan=-np.inf)
        best = np.unravel_index(np.argsort(-scores, axis=None)[:8], scores.shape)
        return set(zip(*best)) == set(self.LABELLED + self.HIDDEN)


class TwoKinds(Planted):
    """That scene with a second material too, and a field that names each polygon's kind."""

    OTHER = 0.3 + 0.2 * np.sin(WAVELENGTHS / 60)
    OTHERS = ((13, 12), (14, 32), (23, 17), (36, 44), (24, 30), (3, 15))  # four under polygons

    def __init__(self, folder):
        super().__init__(folder)
        for place in self.OTHERS:
            self.cube[place] += 0.5 * (self.OTHER - self.cube[place])
        self.raster = self.variant("scene.tif", self.cube)
        self.boxes += [shapely.box(c - 2, r - 2, c + 3, r + 3) for r, c in self.OTHERS[:4]]
        self.labels = Labels(on_map(self.boxes, kind=["tarp"] * 4 + ["net"] * 4), "kind")
        self.truth = dict.fromkeys(self.LABELLED + self.HIDDEN, "tarp") | dict.fromkeys(
            self.OTHERS, "net"
        )

    def library(self, **more):
        path, columns = self.folder / "library.csv", {"tarp": SPECTRA[0], "net": self.OTHER} | more
        table = np.column_stack([WAVELENGTHS, *columns.values()])
        np.savetxt(path, table, delimiter=",", header=",".join(["nm", *columns]), comments="")
        return path


class Patchwork:
    """Fields of three covers, one roof, and rings of which a third lies over a neighbour."""

    def __init__(self, folder):
        rng, (rows, columns) = np.random.default_rng(0), np.indices((60, 60)) // 15
        self.names, self.values = ["crop", "forest", "water"], 1 + (rows + columns) % 3
        self.values[48:57, 3:12] = 0
        self.cube = SPECTRA[self.values] * rng.normal(1, 0.04, (60, 60, 1))
        self.cube += rng.normal(0, 0.01, self.cube.shape)
        self.raster = write_raster(folder / "patchwork.tif", self.cube, WAVELENGTHS)
        centres = [(row, column) for row in (7, 22, 37) for column in (12, 27, 42)]
        rings = [shapely.Point(column, row).buffer(6) for row, column in centres]
        kinds = [self.names[self.values[centre] - 1] for centre in centres]
        self.labels = Labels(on_map(rings, kind=kinds), "kind")


def places(detections, grid=GRID):
    """Return the row and the column of each detection's peak."""
    return [
        (int(r), int(c)) for c, r in (~grid * xy for xy in zip(detections["x"], detections["y"]))
    ]


class Log:
    """Collects what a run reports, and cancels it once the bar passes `cancel_at`."""

    def __init__(self, cancel_at=np.inf):
        self.infos, self.warnings, self.bar = [], [], []
        self.progress = Progress(
            self.bar.append,
            lambda: bool(self.bar) and self.bar[-1] >= cancel_at,
            self.infos.append,
            self.warnings.append,
        )

    def said(self, text):
        return any(text in line for line in self.infos)

    def warned(self, text):
        return any(text in line for line in self.warnings)
