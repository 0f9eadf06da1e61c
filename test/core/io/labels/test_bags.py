"""Which pixels end up in which bag. Each pixel of the test raster holds its own position."""

from dataclasses import replace

import numpy as np
import pytest
import shapely
from bagsight.core.data.patches import Rim
from bagsight.core.data.sources import MAX_BAGS, Labels, RasterSource
from bagsight.core.errors import BagsightError
from bagsight.core.io.labels import bags as bag_reader
from bagsight.core.io.labels.large_bags import with_oddest
from bagsight.core.io.labels.placing import place_labels
from bagsight.core.io.raster.sample import Sample
from bagsight.core.io.raster.scene import open_scene
from bagsight.core.io.raster.small_shapes import sample_each
from bagsight.test.scenes import CRS, GRID, on_map, scene_of
from geopandas import GeoDataFrame
from rasterio.transform import Affine, from_origin
from shapely import LineString, MultiPolygon, Point, Polygon, box

SIDE = 150
SQUARE, FAR = box(10, 10, 14, 14), box(50, 50, 60, 60)


@pytest.fixture
def read(tmp_path, log):
    def read(labels, seed=0, **profile):
        cube = np.dstack(np.meshgrid(np.arange(SIDE), np.arange(SIDE))) + 1.0
        cube[100:110, 100:110] = np.nan
        with scene_of(tmp_path, cube, **profile) as scene:
            placed = place_labels(labels, scene)
            bags = bag_reader.read_bags([scene], placed, seed)
        return [places(bag) for bag in bags.positive], places(bags.negative)

    return read


def places(pixels):
    found = {(int(x) - 1, int(y) - 1) for x, y in pixels}
    assert len(found) == len(pixels)
    return found


def block(left, top, right, bottom):
    return {(x, y) for x in range(left, right) for y in range(top, bottom)}


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        (box(2.4, 2.6, 6.4, 6.6), block(2, 3, 6, 7)),
        (box(3, 3, 4, 4), {(3, 3)}),
        (box(3.6, 3.6, 4.2, 3.9), {(3, 3), (4, 3)}),
        (Point(3.9, 5.1, 77), {(3, 5)}),
        (Point(3, 5), {(3, 5)}),
        (LineString([(1.2, 2.2), (4.2, 2.3)]), block(1, 2, 5, 3)),
        (box(0, 0, 6, 6) - box(2, 2, 4, 4), block(0, 0, 6, 6) - block(2, 2, 4, 4)),
        (
            MultiPolygon([box(0, 0, 2, 2), box(140.1, 140.1, 140.3, 140.3)]),
            block(0, 0, 2, 2) | {(140, 140)},
        ),
        (MultiPolygon([box(0, 0, 4, 4), box(2, 2, 6, 6)]), block(0, 0, 4, 4) | block(2, 2, 6, 6)),
        (MultiPolygon([box(0, 0, 6, 6), box(2, 2, 4, 4)]), block(0, 0, 6, 6)),
        (Polygon([(1.2, 2.2), (4.2, 2.2), (3, 2.2)]), block(1, 2, 5, 3)),
        (shapely.MultiPoint([(1.5, 1.5), (1.6, 1.6), (9.5, 3.5)]), {(1, 1), (9, 3)}),
        (shapely.GeometryCollection([SQUARE, Point(1.5, 1.5)]), block(10, 10, 14, 14) | {(1, 1)}),
    ],
)
def test_pixels_of_each_kind_of_shape(read, shape, expected):
    assert read(Labels(on_map([shape]), position_error=0))[0] == [expected]


def test_a_bow_tie_keeps_both_halves(read):
    (bag,), _ = read(Labels(on_map([Polygon([(0, 0), (20, 10), (20, 0), (0, 10)])])))
    assert {(1, 5), (18, 5)} <= bag
    assert (10, 1) not in bag


def test_rotated_grid_and_another_crs(read):
    grid = Affine(1.6, 1.2, 500_000, 1.2, -1.6, 5_000_000)
    features = on_map([SQUARE], grid).set_crs(CRS).to_crs(4326)
    assert read(Labels(features), transform=grid)[0] == [block(10, 10, 14, 14)]


@pytest.mark.parametrize(
    ("crs", "grid", "across", "down"),
    [
        (CRS, GRID, 11, 11),
        ("EPSG:2263", from_origin(1e6, 2e5, 2 / 0.3048, 2 / 0.3048), 11, 11),  # feet
        ("EPSG:4326", from_origin(10, 60, 2 / 111_400, 2 / 111_400), 21, 11),
        ("EPSG:3857", from_origin(1e6, 8.4e6, 2, 2), 21, 21),  # twice life size at 60° north
        ("+proj=eqc +R=3396190", from_origin(0, 0, 2, 2), 11, 11),  # on Mars
        ('LOCAL_CS["site",UNIT["metre",1]]', GRID, 11, 11),
        (None, GRID, 21, 21),  # in pixels
    ],
)
def test_position_error_is_in_metres(read, log, crs, grid, across, down):
    labels = Labels(on_map([Point(30.5, 30.5)], grid), position_error=10)
    (bag,), _ = read(labels, crs=crs, transform=grid)
    assert (np.ptp(list(bag), axis=0) + 1).tolist() == [across, down]
    assert log.warned("in pixels") == (crs is None)


@pytest.mark.parametrize(
    "values",
    [
        (1, 0),
        (1.0, -1.0),
        (True, False),
        ("YES", " no "),
        ("Target", "background"),
        ("1.0", "0"),
        ("positive", "Negative"),
        ("Y", "n"),
        ("t", "F"),
        ("1,0", "−1,00"),
        ("\ufeffTRUE", "false\xa0"),
        ("Positive", "Négative"),
    ],
)
def test_spellings_of_labels(read, values):
    labels = Labels(on_map([SQUARE, FAR], kind=values), "kind")
    assert read(labels) == ([block(10, 10, 14, 14)], block(50, 50, 60, 60))


@pytest.mark.parametrize(
    ("values", "wanted"),
    [
        (("Cafe\u0301  roof", "road"), "café roof"),
        ((7.0, 1.0), "7"),
        ((1.5, 1.0), "1.50"),
        ((1.5, 1.0), "1,5"),
        (("1,000", "1"), "1,000"),
        (("屋根", "道路"), "屋根"),
        ((True, False), "1"),
        ((2**53 + 1, 2**53), str(2**53 + 1)),
    ],
)
def test_positive_value(read, values, wanted):
    labels = Labels(on_map([SQUARE, FAR], kind=values), "kind", wanted)
    assert read(labels) == ([block(10, 10, 14, 14)], block(50, 50, 60, 60))


@pytest.mark.parametrize(
    ("label", "wanted"), [("Bâche bleue", "bache bleue"), ("cafe", "Café"), ("Łódź", "lodz")]
)
def test_a_positive_value_may_differ_in_accents(read, log, label, wanted):
    labels = Labels(on_map([SQUARE, FAR], kind=[label, "road"]), "kind", wanted)
    assert read(labels) == ([block(10, 10, 14, 14)], block(50, 50, 60, 60))
    assert log.said(f"'{wanted}' is taken to mean '{label.lower()}'")


def test_accents_count_where_they_tell_classes_apart(read, log):
    labels = Labels(on_map([SQUARE, FAR], kind=["côte", "cote"]), "kind", "Côte")
    assert read(labels) == ([block(10, 10, 14, 14)], block(50, 50, 60, 60))
    assert log.warned("only in accents are negative: cote.")


@pytest.mark.parametrize(
    ("values", "field", "wanted", "message"),
    [
        (("côte", "coté"), "kind", "cote", "nearest values are: coté, côte"),
        ((None, None), "kind", "tarp", "values are: none"),
        (("roof", "road"), "kind", "tarp", "values are: road, roof"),
        (("roof", "no"), "kind", None, "neither positive nor negative: roof"),
        ((0, 0), "kind", None, "None of the 2 features"),
        ((1, 0), "sort", None, "They have: kind"),
        ((1, 0), None, "1", "needs a label field"),
    ],
)
def test_labels_that_cannot_be_used(read, values, field, wanted, message):
    with pytest.raises(BagsightError, match=message):
        read(Labels(on_map([SQUARE, FAR], kind=values), field, wanted))


def test_negatives_of_both_layers_are_pooled_less_the_positives(read, log):
    features = on_map([SQUARE, box(12, 12, 20, 20)], kind=[1, 0])
    _, negative = read(Labels(features, "kind", negatives=on_map([box(18, 18, 22, 22)])))
    assert negative == (block(12, 12, 20, 20) | block(18, 18, 22, 22)) - block(10, 10, 14, 14)
    assert log.said("the pixels are not negative: feature 1.")


@pytest.mark.parametrize("negatives", [None, on_map([]), on_map([Point(105, 105)])])
def test_without_negative_pixels_the_scene_serves_less_a_guard_ring(read, log, negatives):
    _, negative = read(Labels(on_map([SQUARE]), negatives=negatives))
    assert negative == block(0, 0, SIDE, SIDE) - block(9, 9, 15, 15) - block(100, 100, 110, 110)
    assert log.said("serves as background")


def test_unusable_features_are_named_and_the_rest_used(read, log):
    shapes = [
        SQUARE,
        box(500, 0, 510, 9),
        box(101, 101, 105, 105),
        None,
        FAR,
        box(-3, 0, 2, 2),
        box(98, 98, 102, 102),
    ]
    labels = Labels(
        on_map(shapes, kind=[1, 1, 1, 1, None, 1, 1]),
        "kind",
        negatives=on_map([box(-9, -9, -5, -5)]),
    )
    assert list(map(len, read(labels)[0])) == [16, 4, 12]
    assert log.warned("Positive bags that lie off the raster are left out: feature 1.")
    assert log.warned("no valid pixel of their own are left out: feature 2.")
    assert log.warned("no geometry in the raster's CRS are left out: feature 3.")
    assert log.warned("no label are left out: feature 4.")
    assert log.said("partly on nodata or off the raster: feature 5, 6.")
    assert log.warned("feature 0 of the negative layer")


def test_no_overlap_gives_both_extents(read):
    with pytest.raises(BagsightError, match=r"x 502000 to 502020.*x 500000 to 500300"):
        read(Labels(on_map([box(1000, 0, 1010, 10)])))


def test_metres_declared_as_degrees_give_both_extents(read):
    with pytest.raises(BagsightError, match=r"x 500020 to 500028.*x 500000 to 500300"):
        read(Labels(on_map([SQUARE]).set_crs(4326)))


def test_a_crs_that_cannot_be_reached(read):
    with pytest.raises(BagsightError, match="'WGS 84' cannot be brought into the CRS"):
        read(Labels(on_map([SQUARE]).set_crs(4326)), crs='LOCAL_CS["site",UNIT["metre",1]]')


def test_bags_that_leave_no_background(read):
    with pytest.raises(BagsightError, match="no background"):
        read(Labels(on_map([box(0, 0, SIDE, SIDE)])))


def test_only_the_large_bags_are_sampled_and_by_the_seed(tmp_path, log):
    large = box(0, 20, 480, 480) - shapely.buffer(FAR, 5)
    cube = np.random.default_rng(0).random((480, 480, 2))
    with scene_of(tmp_path, cube) as scene:
        placed = place_labels(Labels(on_map([SQUARE, large])), scene)
        bags, again, other = (bag_reader.read_bags([scene], placed, seed) for seed in (0, 0, 1))
    small, sample = bags.stack.sizes
    assert small == 16
    assert 0.99 * bag_reader.POSITIVE_PIXELS < sample <= bag_reader.POSITIVE_PIXELS - 16
    rows, columns = bags.places[small : small + sample].T
    assert shapely.contains_xy(large, columns + 0.5, rows + 0.5).all()
    assert log.said("sampled with the seed: feature 1.")
    assert np.array_equal(bags.positive[1], again.positive[1])
    assert not np.array_equal(bags.positive[1], other.positive[1])


def with_targets(side, count):
    """Return noise, a grid of square bags on it, and the row and column of each one's target."""
    rng = np.random.default_rng(0)
    cube = rng.normal(1, 0.01, (side * count + 10, side * count + 10, 4))
    corners = side * np.argwhere(np.ones((count, count)))
    targets = corners + rng.integers(1, side, corners.shape)
    cube[tuple(targets.T)] += [0.2, 0, -0.2, 0]
    return cube, [box(x, y, x + side, y + side) for y, x in corners], targets


def mean_round(cube, y, x):
    return (cube[y - 1 : y + 2, x - 1 : x + 2].sum(axis=(0, 1)) - cube[y, x]) / 8


def test_a_sampled_bag_keeps_its_one_target_pixel(tmp_path, log):
    cube, boxes, targets = with_targets(400, 2)
    with scene_of(tmp_path, cube) as scene:
        placed = place_labels(Labels(on_map(boxes)), scene)
        bags = bag_reader.read_bags([scene], placed, 0, margin=1)
    assert bags.stack.sizes.max() < 400**2 / 3
    rows = bags.stack.best_rows(bags.positive_pixels[:, 0])
    assert np.array_equal(bags.places[rows], targets)
    assert bags.around(rows)[0] == pytest.approx(mean_round(cube, *targets[0]))
    places = bags.places[: len(bags.positive_pixels)]
    assert np.array_equal(bags.positive_pixels, cube[tuple(places.T)])


def test_so_does_each_of_many_small_ones(tmp_path):
    cube, boxes, targets = with_targets(10, 15)
    shapes = np.array(boxes)
    with scene_of(tmp_path, cube) as scene:
        samples = sample_each(scene, shapes, 16, np.random.default_rng(0), touching=False, margin=1)
        samples, rims = with_oddest(samples, scene, shapes, np.zeros(len(shapes), bool))
    whole = Sample.join([*samples])
    rim = Rim.around(whole.patches.cells, [*(one.rim for one in samples), *rims])
    around = dict(zip(whole.places, replace(whole, rim=rim).around))
    for sample, (y, x) in zip(samples, targets):
        best = sample.pixels[:, 0].argmax()
        assert (len(sample.places), sample.places[best]) == (16, y * len(cube) + x)
        assert around[sample.places[best]] == pytest.approx(mean_round(cube, y, x))


def test_five_thousand_bags(read):
    corners = [(x, y) for x in range(0, 100, 2) for y in range(100)]
    kinds = [y % 2 for _, y in corners]
    positive, negative = read(
        Labels(on_map([box(x, y, x + 2, y + 1) for x, y in corners], kind=kinds), "kind")
    )
    assert positive == [block(x, y, x + 2, y + 1) for x, y in corners if y % 2]
    assert negative == {(x, y) for x, y in block(0, 0, 100, 100) if not y % 2}


def test_a_negative_polygon_of_a_hundred_million_pixels_is_sampled(planted, tmp_path, log):
    side = 10_000
    bands = "".join(
        f'<VRTRasterBand dataType="Float32" band="{band}"><SimpleSource>'
        f"<SourceFilename>{planted.raster.path}</SourceFilename><SourceBand>{band}</SourceBand>"
        '<SrcRect xOff="0" yOff="0" xSize="50" ySize="40"/>'
        f'<DstRect xOff="0" yOff="0" xSize="{side}" ySize="{side}"/></SimpleSource></VRTRasterBand>'
        for band in (1, 2, 3)
    )
    (path := tmp_path / "huge.vrt").write_text(
        f'<VRTDataset rasterXSize="{side}" rasterYSize="{side}"><SRS>{CRS}</SRS>'
        f"<GeoTransform>{str(GRID.to_gdal())[1:-1]}</GeoTransform>{bands}</VRTDataset>"
    )
    labels = Labels(on_map([SQUARE, box(0, 0, side, side)], kind=[1, 0]), "kind")
    with open_scene(RasterSource(str(path))) as scene:
        placed = place_labels(labels, scene)
        bags = bag_reader.read_bags([scene], placed, 0)
    assert len(bags.negative) == bag_reader.NEGATIVE_PIXELS
    assert bags.is_labelled.all()
    assert np.histogram2d(*bags.places[bags.negative_rows].T, 3, [[0, side]] * 2)[0].min() > 5000
    assert log.said("Negative bags too large to read whole are sampled with the seed: feature 1.")


def test_too_many_bags_are_refused_before_any_is_placed():
    crowd = GeoDataFrame(geometry=np.full(MAX_BAGS + 1, SQUARE))
    with pytest.raises(BagsightError, match=f"{MAX_BAGS + 1} features, and the limit is"):
        Labels(on_map([SQUARE]), negatives=crowd)
