"""The pixels of shapes, plain and ragged, against GDAL and GEOS."""

import numpy as np
import pytest
import shapely
from bagsight.core.errors import Cancelled
from bagsight.core.io.raster.regions import Region, overlaps
from bagsight.core.io.raster.shapes import MOST_VERTICES
from bagsight.core.progress import Progress
from bagsight.core.workflows import Labels, LearnOptions, find_targets
from geopandas import GeoDataFrame
from rasterio.features import rasterize
from rasterio.windows import Window

SIDE = 60
WHOLE = Window(0, 0, SIDE, SIDE)


def coast(count, jitter=0.0):
    rng, angles = np.random.default_rng(count), np.linspace(0, 2 * np.pi, count, endpoint=False)
    radii = 20 + 5 * np.sin(7 * angles) + rng.normal(0, 0.2, count)
    points = 31.3 + radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    return points + rng.normal(0, jitter, points.shape)


def squares():
    x, y = 6.13 + 3.07 * np.indices((16, 16)).reshape(2, -1)
    return shapely.box(x, y, x + 1.6, y + 1.6)


SHAPES = {
    "plain": shapely.Polygon(coast(30)),
    "ragged": shapely.Polygon(coast(3000)),
    "crossing itself": shapely.Polygon(coast(3000, 0.1)),
    "line": shapely.LineString(coast(3000)[:2000]),
    "many parts": shapely.multipolygons(squares()),
    "many holes": shapely.polygons(
        shapely.box(4.2, 4.2, 90, 57.2).exterior, shapely.get_exterior_ring(squares())
    ),
}


@pytest.mark.parametrize("name", SHAPES)
@pytest.mark.parametrize("touching", [False, True])
def test_any_window_holds_the_pixels_that_gdal_burns(name, touching):
    shape, region = SHAPES[name], Region([SHAPES[name]], touching)
    expected = rasterize([shape], (SIDE, SIDE), all_touched=touching or not shape.area) > 0
    corners = np.random.default_rng(0).integers(SIDE - 9, size=(20, 2)).tolist()
    for window in [WHOLE, *(Window(*corner, 9, 4) for corner in corners)]:
        np.testing.assert_array_equal(region.covers(window), expected[window.toslices()])


@pytest.mark.parametrize("name", SHAPES)
def test_a_margin_holds_the_pixels_within_that_distance(name):
    centres = shapely.points(np.indices((SIDE, SIDE))[::-1].T.swapaxes(0, 1) + 0.5)
    distances, held = shapely.distance(SHAPES[name], centres), Region([SHAPES[name]], margin=3)
    assert held.covers(WHOLE)[distances < 2.97].all()
    assert not held.covers(WHOLE)[distances > 3.1].any()


def test_a_ragged_sliver_holds_the_pixels_that_it_touches():
    bank = np.column_stack([np.linspace(2.5, 50.5, 900), 10.1 + np.arange(900) % 2 / 10])
    sliver = shapely.Polygon(np.vstack([bank, bank[::-1] + np.array([0, 0.15])]))
    assert np.argwhere(Region([sliver]).covers(WHOLE)).tolist() == [[10, x] for x in range(2, 51)]


def test_overlaps_with_a_ragged_shape_are_found_both_ways():
    boxes, ragged = squares(), SHAPES["ragged"]
    expected = shapely.intersects(boxes, ragged)
    np.testing.assert_array_equal(overlaps(boxes, [ragged]), expected)
    assert overlaps([ragged], boxes[expected][:1]).all()
    assert not overlaps([ragged], boxes[~expected]).any()


def test_no_slow_step_gets_an_intricate_shape_and_a_cancel_is_seen(monkeypatch, tmp_path):
    sizes = []

    def counted(function):
        def call(shapes, *arguments, **options):
            sizes.append(np.max(shapely.get_num_coordinates(shapes), initial=0))
            return function(shapes, *arguments, **options)

        return call

    for name in ("buffer", "is_valid", "make_valid", "intersection", "simplify", "union_all"):
        monkeypatch.setattr(shapely, name, counted(getattr(shapely, name)))
    values = np.random.default_rng(0).normal(1, 0.1, (3, SIDE, SIDE))
    bag = shapely.transform(SHAPES["crossing itself"], lambda points: points * [1, -1])
    labels = Labels(GeoDataFrame(geometry=[bag]), position_error=1)
    find_targets(values, labels, LearnOptions("mean"))
    assert 0 < max(sizes) <= MOST_VERTICES
    sizes.clear()
    with Progress(is_cancelled=lambda: bool(sizes)).running(), pytest.raises(Cancelled):
        Region([bag], margin=1)
    assert len(sizes) == 1
