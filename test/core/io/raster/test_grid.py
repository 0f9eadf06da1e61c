"""Areas and places on the ground, against pyproj."""

import numpy as np
import pytest
import shapely
from bagsight.core.io.raster.grid import Grid
from pyproj import Geod, Transformer
from rasterio.crs import CRS
from rasterio.transform import Affine, from_origin
from rasterio.windows import Window

SINUSOIDAL = "+proj=sinu +R=6371007.181"
GRIDS = {
    "degrees": (200, 1000, from_origin(10, 65, 0.01, 0.01), "EPSG:4326"),
    "the globe": (3600, 1800, from_origin(0, 90, 0.1, 0.1), "EPSG:4326"),
    "the globe in 72 pixels": (12, 6, from_origin(-180, 90, 30, 30), "EPSG:4326"),
    "rotated degrees": (
        500,
        400,
        from_origin(175, 70, 0.03, 0.02) * Affine.rotation(30),
        "EPSG:4326",
    ),
    "Web Mercator": (900, 2000, from_origin(0, 1.5e7, 8000, 8000), "EPSG:3857"),
    "Web Mercator at the equator": (50, 50, from_origin(0, 0, 10, 10), "EPSG:3857"),
    "polar": (304, 448, from_origin(-3.85e6, 5.85e6, 25e3, 25e3), "EPSG:3413"),
    "far from UTM's meridian": (99, 99, from_origin(1.05e6, 5e6, 30, 30), "EPSG:32633"),
    "feet": (300, 200, from_origin(1e6, 2e5, 3, 3) * Affine.rotation(20), "EPSG:2263"),
    "MODIS": (2400, 2400, from_origin(0, 7.78e6, 463.3, 463.3), SINUSOIDAL),
    "one row": (500, 1, from_origin(0, 60, 0.1, 0.1), "EPSG:4326"),
}


def grid_of(width, height, transform, crs):
    return Grid(width, height, transform, CRS.from_user_input(crs))


def true_area(grid, column, row):
    pixel = shapely.box(column, row, column + 1, row + 1).segmentize(0.02)
    to_degrees = Transformer.from_crs(grid.crs.to_wkt(), 4326, always_xy=True)
    x, y = to_degrees.transform(*(grid.transform * shapely.get_coordinates(pixel).T))
    return abs(Geod(ellps="WGS84").polygon_area_perimeter(x, np.clip(y, -90, 90))[0])


@pytest.mark.parametrize("name", GRIDS)
def test_each_pixel_has_its_own_area(name):
    grid = grid_of(*GRIDS[name])
    cells = np.random.default_rng(0).integers([grid.width, grid.height], size=(4, 2)).tolist()
    for column, row in [(0, 0), (grid.width - 1, grid.height - 1), *cells]:
        area = grid.areas_in(Window(0, row, grid.width, 1))[0, column]
        assert area == pytest.approx(true_area(grid, column, row), rel=1e-3)


def test_a_grid_whose_rows_are_centred_on_the_poles_has_the_area_of_the_earth():
    grid = grid_of(180, 91, from_origin(-1, 91, 2, 2), "EPSG:4326")
    assert grid.areas_in(grid.window).sum() == pytest.approx(510_065_622e6, rel=1e-4)
    assert np.isfinite(grid.ground_steps(np.array([[0.0, 0.0], [90, 91]]))).all()


def test_a_map_of_the_world_has_areas_though_its_corners_are_nowhere():
    grid = grid_of(90, 45, from_origin(-18.04e6, 9.02e6, 4e5, 4e5), "ESRI:54009")
    areas = grid.areas_in(grid.window)
    assert np.isfinite(areas).all()
    assert areas[10, 30] == pytest.approx(true_area(grid, 30, 10), rel=1e-3)


@pytest.mark.parametrize(
    ("transform", "crs", "footprint"),
    [
        (from_origin(10, 50, 0.2, 0.1), "EPSG:4326", [10, 40, 30, 50]),
        (from_origin(170, 50, 0.2, 0.1), "EPSG:4326", [170, 40, 190, 50]),
        (from_origin(-190, 50, 0.2, 0.1), "EPSG:4326", [170, 40, 190, 50]),
        (from_origin(200, 50, 0.2, 0.1), "EPSG:4269", [-160, 40, -140, 50]),
        (from_origin(0, 90, 3.6, 1.8), "EPSG:4326", [-180, -90, 180, 90]),
        (from_origin(8e5, 1e5, 1e3, 1e3), "EPSG:32660", [179.7, 0, 180.6, 0.9]),
        (from_origin(-1e6, 1e6, 2e4, 2e4), "EPSG:3413", [-180, 77, 180, 90]),
    ],
)
def test_the_footprint_runs_east_from_a_valid_longitude(transform, crs, footprint):
    assert grid_of(100, 100, transform, crs).footprint == pytest.approx(footprint, abs=0.05)


def test_points_reach_another_grid_whichever_way_it_counts_longitudes():
    east, west = (grid_of(20, 10, from_origin(x, 5, 1, 1), "EPSG:4326") for x in (170, -190))
    points = np.array([[9.5, 4.5], [10.5, 4.5]])
    assert east.onto(west, points) == pytest.approx(points)
    for crs in ("EPSG:32660", "EPSG:32601", "EPSG:3857"):
        x, y = Transformer.from_crs(4326, crs, always_xy=True).transform(179, 1)
        other = grid_of(300, 300, from_origin(x, y, 1e3, 1e3), crs)
        there = east.onto(other, points)
        assert ((there > 0) & (there < 300)).all()
        assert other.onto(west, there) == pytest.approx(points)


def test_one_point_beyond_reach_does_not_lose_the_others():
    world = grid_of(360, 180, from_origin(-180, 90, 1, 1), "EPSG:4326")
    disc = grid_of(10, 10, from_origin(0, 0, 1, 1), "+proj=ortho +lon_0=3 +datum=WGS84")
    there = world.onto(disc, np.array([[183.0, 90], [10, 90]]))
    assert there[0] == pytest.approx([0, 0], abs=1e-6)
    assert np.isnan(there[1]).all()
