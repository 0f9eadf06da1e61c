"""A CRS that a GeoTIFF cannot hold, and that GDAL keeps beside it, reaches every raster."""

import numpy as np
import pytest
import rasterio
from bagsight import BagsightError, import_product
from bagsight.core.io.maps.areas import hectares_of
from bagsight.core.io.maps.map_file import claim_map, write_map
from bagsight.core.io.output import Outputs
from bagsight.core.io.raster.cube import ArrayCube
from bagsight.core.io.raster.scene import open_scene
from bagsight.test.scenes import write_raster

EQUAL_EARTH = rasterio.CRS.from_user_input("+proj=eqearth +lon_0=10 +datum=WGS84")
GRID = rasterio.Affine(200, 0, 1e6, 0, -200, 5e6)
ONES = np.ones((1, 10, 10), "f4")


def write(path, classes):
    with open_scene(ArrayCube(ONES, GRID, EQUAL_EARTH)) as scene, Outputs() as outputs:
        pieces = (piece for piece in [(scene.grid.window, ONES)])
        write_map(claim_map(outputs, path), scene, ["a"], pieces, {}, classes)


@pytest.mark.parametrize("name", ["a.tif", "a.cog.tif"])
@pytest.mark.parametrize("classes", [(), ("reed",)])
def test_a_map_keeps_its_crs_and_its_legend(tmp_path, name, classes):
    for _ in range(2):
        write(tmp_path / name, classes)
    with open_scene(tmp_path / name, holds_spectra=False) as scene:
        assert scene.grid.crs == EQUAL_EARTH
        assert hectares_of([scene], np.zeros_like, 1) == pytest.approx([400])
    assert {file.name for file in tmp_path.iterdir()} == {name, f"{name}.aux.xml"}
    assert ("<Category>reed" in (tmp_path / f"{name}.aux.xml").read_text()) == bool(classes)


def test_a_map_that_loses_its_crs_is_refused(tmp_path):
    with rasterio.Env(GDAL_PAM_ENABLED=False), pytest.raises(BagsightError, match="CRS is lost"):
        write(tmp_path / "a.tif", ())
    assert not [*tmp_path.iterdir()]


@pytest.mark.parametrize("name", ["a.tif", "a.vrt"])
def test_an_imported_product_keeps_its_crs(tmp_path, name):
    for value, colour in enumerate(["blue", "green", "red"], 1):
        band = np.full((10, 10, 1), value, "u2")
        last = write_raster(tmp_path / f"site_{colour}.tif", band, crs=EQUAL_EARTH, transform=GRID)
    import_product(last.path, tmp_path / name)
    with rasterio.open(tmp_path / name) as file:
        assert file.crs == EQUAL_EARTH
