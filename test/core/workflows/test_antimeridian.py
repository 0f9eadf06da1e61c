"""Labels, masks, truth and further rasters land, however longitudes are counted."""

import numpy as np
import pytest
import shapely
from bagsight.core.io.raster.cube import ArrayCube
from bagsight.core.workflows import (
    Labels,
    LearnOptions,
    Limit,
    MaskedCube,
    find_targets,
    score_map,
)
from geopandas import GeoDataFrame
from pandas import read_csv
from pyproj import Transformer
from rasterio.transform import from_origin

MEAN = LearnOptions("mean")
GRIDS = {
    "170 to 190": (from_origin(170, 5, 0.5, 0.5), 4326, 40),
    "-190 to -170": (from_origin(-190, 5, 0.5, 0.5), 4326, 40),
    "0 to 360": (from_origin(0, 5, 0.5, 0.5), 4326, 720),
    "-180 to 180": (from_origin(-180, 5, 0.5, 0.5), 4326, 720),
    "UTM 60": (from_origin(634_000, 100_000, 10_000, 10_000), 32660, 40),
    "UTM 1": (from_origin(-34_000, 100_000, 10_000, 10_000), 32601, 40),
    "Web Mercator": (from_origin(19_040_000, 500_000, 50_000, 50_000), 3857, 40),
}
WEST, EAST = shapely.box(178.9, -0.6, 180, 0.6), shapely.box(-180, -0.6, -178.9, 0.6)
ACROSS = {
    "crossing": shapely.Polygon([(178.9, -0.6), (-178.9, -0.6), (-178.9, 0.6), (178.9, 0.6)]),
    "split": shapely.MultiPolygon([WEST, EAST]),
    "running on": shapely.box(178.9, -0.6, 181.1, 0.6),
}


def cube_of(name):
    """Return random values, and the longitude and latitude of each pixel by pyproj."""
    transform, crs, width = GRIDS[name]
    values = np.random.default_rng(0).normal(1, 0.01, (3, 20, width))
    rows, columns = np.indices(values.shape[1:]) + 0.5
    to_degrees = Transformer.from_crs(crs, 4326, always_xy=True)
    longitudes, latitudes = to_degrees.transform(*(transform * (columns, rows)))
    return values, (longitudes + 180) % 360 - 180, latitudes


def in_degrees(*shapes):
    return GeoDataFrame(geometry=list(shapes), crs=4326)


def hidden(cube):
    return ~cube.read(cube.grid.window)[1]


@pytest.mark.parametrize("name", GRIDS)
def test_areas_and_masks_across_the_line_hide_the_same_pixels(name):
    values, longitudes, latitudes = cube_of(name)
    cube = ArrayCube(values, *GRIDS[name][:2])
    expected = (np.abs(longitudes) > 178.9) & (np.abs(latitudes) < 0.6)
    for shape in ACROSS.values():
        np.testing.assert_array_equal(hidden(MaskedCube(cube, in_degrees(shape))), expected)
    for world in (shapely.box(-180, -20, 180, 20), shapely.box(0, -90, 360, 90)):
        if GRIDS[name][1] == 4326:
            assert hidden(MaskedCube(cube, in_degrees(world))).all()
    for other in GRIDS:
        _, x, y = cube_of(other)
        mask = ArrayCube((np.abs(x) > 179) & (np.abs(y) < 0.5), *GRIDS[other][:2])
        flags = hidden(MaskedCube(cube, mask=mask))
        assert flags[(np.abs(longitudes) > 179.5) & (np.abs(latitudes) < 0.4)].all(), other
        assert not flags[np.abs(longitudes) < 178.5].any(), other


def test_a_ring_round_the_pole_holds_the_cap():
    cube = ArrayCube(np.ones((2, 18, 36)), from_origin(0, 90, 10, 10), 4326)
    cap = GeoDataFrame(geometry=[shapely.Point(0, 0).buffer(2.2e6)], crs=3413)
    assert hidden(MaskedCube(cube, cap)).sum(axis=1).tolist() == [36, 36] + [0] * 16


@pytest.mark.parametrize("name", GRIDS)
def test_labels_land_and_waypoints_are_valid_on_both_sides(name, tmp_path):
    values, longitudes, latitudes = cube_of(name)
    places = [(179.3, 0.3), (-179.3, 0.3), (178.7, -0.7), (-178.7, -0.7)]
    cells = [np.hypot(longitudes - x, latitudes - y).argmin() for x, y in places]
    values[0].flat[cells] += [0.9, 0.8, 0.7, 0.6]
    points = shapely.points(longitudes.flat[cells], latitudes.flat[cells])
    outputs = {"output_waypoints": tmp_path / "a.csv", "output_map": tmp_path / "a.tif"}
    cube, labels = ArrayCube(values, *GRIDS[name][:2]), Labels(in_degrees(*points[:2]))
    found = find_targets(cube, labels, MEAN, Limit(4), **outputs).detections
    assert sorted(found["in_bag"]) == [0, 0, 1, 1]
    for table in (found, read_csv(tmp_path / "a.csv")):
        assert sorted(table["lon"]) == pytest.approx(sorted(longitudes.flat[cells]))
    assert score_map(tmp_path / "a.tif", Labels(in_degrees(*points))).scoring.auc > 0.999


@pytest.mark.parametrize("starts", [(170, -180), (-190, 180)])
def test_a_further_raster_may_count_longitudes_another_way(starts):
    values = np.random.default_rng(0).normal(1, 0.01, (2, 3, 20, 20))
    values[:, 0, 5, [4, 15]] += 0.5
    west, east = (
        ArrayCube(one, from_origin(x, 5, 0.5, 0.5), 4326) for one, x in zip(values, starts)
    )
    labels = Labels(in_degrees(*shapely.points([(-177.75, 2.25), (-172.25, 2.25)])))
    found = find_targets(west, labels, MEAN, Limit(4), more_rasters=[east]).detections
    assert sorted(found["lon"]) == pytest.approx([-177.75, -172.25, 172.25, 177.75])
    assert found["in_bag"].tolist() == (found["lon"] < 0).astype(int).tolist()
