"""The demo's input: a real scene, with generated targets and rough polygons round some."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import rasterio
import shapely
from geopandas import GeoDataFrame
from rasterio.transform import from_origin
from tensorly.datasets import load_indian_pines

from ...core.data.arrays import Floats, Indices

ABSORPTIONS_NM = np.array([600, 1050, 1650])
TARGETS, LABELLED = 18, 6
SHARES = 0.25, 0.5
CELL = 24
# The package has no georeference. This grid has the scene's pixel size, and is roughly in place.
CRS, TRANSFORM = "EPSG:32616", from_origin(500_000, 4_484_000, 20, 20)

PROVENANCE = f"""\
Real:      AVIRIS Indian Pines, 145 x 145 pixels and 200 bands, from the tensorly package
           (Baumgardner, Biehl and Landgrebe, doi 10.4231/R7RX991C, CC BY 3.0).
Generated: {TARGETS} targets of a made-up material, each filling \
{SHARES[0]:.0%} to {SHARES[1]:.0%} of one pixel;
           rough polygons round {LABELLED} of them; the georeference."""


@dataclass(frozen=True, eq=False)
class DemoScene:
    """A scene with targets.

    `places` holds each target's row and column. The first few targets have `polygons` round them,
    in pixel coordinates.
    """

    cube: Floats
    wavelengths: Floats
    places: Indices
    polygons: list[shapely.Polygon]

    def write(self, raster: Path, bags: Path) -> None:
        rows, columns, bands = self.cube.shape
        with rasterio.open(
            raster, "w", "GTiff", columns, rows, bands, CRS, TRANSFORM, "uint16"
        ) as file:
            file.write(np.moveaxis(self.cube.round().astype(np.uint16), -1, 0))
            for band, wavelength in enumerate(self.wavelengths, 1):
                file.update_tags(band, wavelength=wavelength, wavelength_units="Nanometers")
        polygons = GeoDataFrame(geometry=self.polygons, crs=CRS)
        bags.unlink(missing_ok=True)
        polygons.affine_transform(TRANSFORM.to_shapely()).to_file(bags)


def make_scene(seed: int = 0) -> DemoScene:
    rng = np.random.default_rng(seed)
    pines = load_indian_pines()
    cube = np.array(pines.tensor, dtype=float)
    wavelengths = np.array(pines.ticks[1])
    spectrum = _made_up_material(cube.mean(axis=(0, 1)), wavelengths)

    # Each target has its own cell of a coarse grid, so that no polygon holds two.
    cells = np.argwhere(np.ones(np.array(cube.shape[:2]) // CELL))
    places = rng.permutation(cells)[:TARGETS] * CELL + rng.integers(7, CELL - 7, (TARGETS, 2))
    rows, columns = places.T
    cube[rows, columns] += rng.uniform(*SHARES, (TARGETS, 1)) * (spectrum - cube[rows, columns])

    centres = np.column_stack([columns, rows]) + 0.5
    polygons = [_rough_polygon(centre, rng) for centre in centres[:LABELLED]]
    return DemoScene(cube, wavelengths, places, polygons)


def _made_up_material(mean: Floats, wavelengths: Floats) -> Floats:
    """Add three absorptions to the scene's mean, so that brightness does not reveal the target."""
    dips = np.exp(-0.5 * ((wavelengths[:, None] - ABSORPTIONS_NM) / 40) ** 2).sum(axis=1)
    return mean * (1 - 0.4 * dips)


def _rough_polygon(target: Floats, rng: np.random.Generator) -> shapely.Polygon:
    angles = np.linspace(0, 2 * np.pi, 7, endpoint=False) + rng.uniform(0, 1)
    ring = np.column_stack([np.cos(angles), np.sin(angles)]) * rng.uniform(4.5, 7, (7, 1))
    return shapely.Polygon(target + rng.uniform(-2, 2, 2) + ring)
