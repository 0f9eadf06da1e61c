import numpy as np
import pytest
import shapely
from bagsight.core.data.options import Limit
from bagsight.core.data.sources import Labels
from bagsight.core.errors import BagsightError, Cancelled
from bagsight.core.workflows import extract_detections
from bagsight.test.scenes import GRID, Log, on_map, write_raster
from hypothesis import given
from hypothesis import strategies as st
from pyproj import Geod, Transformer
from rasterio.features import rasterize
from rasterio.transform import Affine
from scipy import ndimage

TILED = {"tiled": True, "blockxsize": 16, "blockysize": 16}


def listed(folder, scores, limit=None, profile=None, **options):
    raster = write_raster(folder / "scores.tif", scores[..., None], **profile or {})
    return extract_detections(raster, limit, **options)


def noise(side=120, seed=0):
    return np.random.default_rng(seed).standard_normal((side, side)).astype(np.float32)


@given(st.integers(0, 999), st.floats(-0.5, 2), st.sampled_from([60, 256, 700]), st.booleans())
def test_a_threshold_gives_the_patches_of_the_whole_map_whatever_the_tiles(
    tmp_path_factory, seed, threshold, tile_pixels, is_tiled
):
    scores = noise(37, seed).astype(float)
    scores[scores < -1.5] = np.nan
    found = listed(
        tmp_path_factory.getbasetemp(),
        scores,
        Limit(threshold=threshold),
        TILED if is_tiled else {},
        tile_pixels=tile_pixels,
    )
    labels, count = ndimage.label(scores >= threshold, np.ones((3, 3)))
    peaks = ndimage.maximum(scores, labels, np.arange(count) + 1)
    ranks = np.r_[0, np.argsort(np.argsort(-peaks)) + 1][labels]
    assert found["score"].tolist() == sorted(peaks, reverse=True)
    assert found.is_valid.all()
    drawn = rasterize(zip(found.geometry, found["rank"]), scores.shape, transform=GRID)
    assert np.array_equal(drawn, ranks)
    assert found["area_m2"].tolist() == found.area.tolist() == (4 * found["pixels"]).tolist()


@pytest.mark.parametrize("limit", [Limit(), Limit(top_n=40), Limit(false_alarms_per_ha=5)])
def test_tiles_change_nothing_under_the_other_limits(tmp_path, limit):
    scores = ndimage.gaussian_filter(noise(90), 1.5)
    scores[5::16, 5::16] += 3
    whole = listed(tmp_path, scores, limit)
    cut = listed(tmp_path, scores, limit, TILED, tile_pixels=256)
    assert len(whole) >= 10
    assert whole.drop(columns="geometry").equals(cut.drop(columns="geometry"))
    assert whole.geom_equals(cut).all()


def test_the_top_n_are_whole_objects_with_their_peaks(tmp_path):
    scores = noise()
    scores[14:19, 10:40] = 30  # one object with two summits, both higher than the next object
    scores[15, 12], scores[17, 37], scores[80, 90] = 40, 39, 12
    found = listed(tmp_path, scores, Limit(top_n=3))
    assert found["rank"].tolist() == [1, 2, 3]
    assert found["score"][:2].tolist() == [40, 12]
    assert found["area_m2"][:2].tolist() == [600, 4]
    assert tuple(found.loc[0, ["x", "y"]]) == GRID * (12.5, 15.5)
    assert (found["chance"] < 0.5).tolist() == [True, True, False]
    assert found["review"].isna().all()
    assert listed(tmp_path, scores, Limit(top_n=50))["score"][:3].equals(found["score"])


@pytest.mark.parametrize("budget", [5, 20, 100])
@pytest.mark.parametrize("targets", [0, 25, 150])
@pytest.mark.parametrize("grain", [0, 1.5])
def test_false_alarms_are_within_twice_the_budget_however_many_the_targets(
    tmp_path, budget, targets, grain
):
    scores, rng = ndimage.gaussian_filter(noise(400, budget), grain), np.random.default_rng(targets)
    places = tuple(20 * rng.permutation(np.argwhere(np.ones((20, 20))))[:targets].T + 10)
    scores[places] += rng.uniform(8, 15, targets) * scores.std()
    found = listed(tmp_path, scores, Limit(false_alarms_per_ha=budget / 64))
    assert np.isin(scores[places], found["score"]).all()
    assert budget / 2 <= len(found) - targets <= 2 * budget


def test_nodata_does_not_count_towards_the_budget(tmp_path):
    scores = noise(200)
    scores[:150] = np.nan
    assert len(listed(tmp_path, scores, Limit(false_alarms_per_ha=5))) == pytest.approx(20, abs=2)


def test_with_no_limit_the_list_ends_where_nothing_stands_out(tmp_path, log):
    scores = noise()
    assert listed(tmp_path, scores).empty
    scores[10::20, 10::20] += 10
    found = listed(tmp_path, scores, progress=log.progress)
    assert 36 <= len(found) <= 40
    assert found.attrs["new_targets_low"] <= 36 <= found.attrs["new_targets_high"]
    assert found["confidence"].to_numpy() == pytest.approx(1 - found["chance"])
    assert log.said("only means that a place stands out")


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_zero_is_a_score_and_a_plain_map_needs_no_noise(tmp_path, dtype, log):
    scores = np.zeros((30, 30), dtype)
    scores[3:5, 3:6], scores[20, 20], scores[21, 21] = 1, 1, 1
    for limit in (Limit(), Limit(top_n=9), Limit(threshold=1)):
        assert listed(tmp_path, scores, limit, progress=log.progress)["pixels"].tolist() == [6, 2]
    assert log.warned("only 2 separate objects")


def test_a_threshold_admits_the_score_that_was_typed(tmp_path):
    scores = np.zeros((9, 9), np.float32)
    scores[4, 4] = 0.7
    assert len(listed(tmp_path, scores, Limit(threshold=0.7))) == 1


@pytest.mark.parametrize(
    ("scores", "limit"), [(noise(), Limit(threshold=99)), (np.ones((9, 9)), Limit(top_n=5))]
)
def test_an_empty_list_has_its_columns_and_a_warning(tmp_path, log, scores, limit):
    found = listed(tmp_path, scores, limit, progress=log.progress)
    assert found.empty
    assert {"rank", "score", "x", "y", "area_m2", "review"} < set(found.columns)
    assert log.warned("no detection")


@pytest.mark.parametrize(
    ("crs", "grid"),
    [
        ("EPSG:4326", Affine(1e-4, 0, 20, 0, -1e-4, 60)),
        ("EPSG:3857", Affine(10, 0, 2e6, 0, -10, 8e6)),
        ("EPSG:2263", Affine(10, 0, 1e6, 0, -10, 2e5)),
        ("EPSG:32633", Affine(3, 4, 5e5, 4, -3, 5e6)),
    ],
)
def test_areas_and_degrees_are_those_on_the_ground(tmp_path, crs, grid):
    scores = noise(40)
    scores[10:13, 20:24] = 20
    row = listed(tmp_path, scores, Limit(top_n=1), {"crs": crs, "transform": grid}).iloc[0]
    to_degrees = Transformer.from_crs(crs, 4326, always_xy=True).transform
    outline = shapely.transform(row.geometry, lambda xy: np.column_stack(to_degrees(*xy.T)))
    area = abs(Geod(ellps="WGS84").geometry_area_perimeter(outline)[0])
    assert row.area_m2 == pytest.approx(area, rel=2e-3)
    assert (row.lon, row.lat) == pytest.approx(to_degrees(row.x, row.y), abs=1e-6)


def test_with_no_crs_areas_are_said_to_be_in_pixels(tmp_path, log):
    bare = {"crs": None, "transform": None}
    found = listed(tmp_path, noise(), Limit(top_n=5), bare, progress=log.progress)
    assert found["area_m2"].tolist() == found["pixels"].tolist()
    assert found["lon"].isna().all()
    assert log.warned("no CRS")


def test_detections_in_training_bags_are_marked(tmp_path):
    scores = noise()
    scores[10, [10, 30, 50, 70]] = 20, 19, 18, 17
    shapes = [shapely.Point(12.5, 10.5), shapely.box(25, 5, 35, 15), shapely.box(51, 5, 60, 15)]
    labels = Labels(on_map(shapes, label=[1, 0, 0]), "label", position_error=4)
    found = listed(tmp_path, scores, Limit(top_n=4), labels=labels).sort_values("x")
    assert found["in_bag"].tolist() == [1, 1, 0, 0]  # the third only shares an edge
    assert found["bag"].fillna("").tolist() == ["positive", "negative", "", ""]
    assert listed(tmp_path, scores, Limit(top_n=4))["in_bag"].isna().all()


def test_another_band(tmp_path, log):
    cube = np.dstack([noise(), noise(seed=1)])
    raster = write_raster(tmp_path / "two.tif", cube)
    found = extract_detections(raster, Limit(top_n=1), band=2, progress=log.progress)
    assert found["score"][0] == cube[..., 1].max()
    assert log.warned("Band 2 of 2")
    with pytest.raises(BagsightError, match="no band 3"):
        extract_detections(raster, band=3)


def test_refusals(tmp_path):
    with pytest.raises(BagsightError, match="only one limit"):
        Limit(top_n=5, threshold=0)
    with pytest.raises(BagsightError, match="nothing but nodata"):
        listed(tmp_path, np.full((9, 9), np.nan))
    with pytest.raises(BagsightError, match="Give a smaller one"):
        listed(tmp_path, noise(), Limit(false_alarms_per_ha=1e6))
    dots = np.zeros((640, 640), np.float32)
    dots[::2, ::2] = 1
    with pytest.raises(BagsightError, match="over 100,000 detections"):
        listed(tmp_path, dots, Limit(threshold=1))


def test_a_cancel_is_seen(tmp_path):
    with pytest.raises(Cancelled):
        listed(tmp_path, noise(), progress=Log(cancel_at=0.3).progress)


@pytest.mark.parametrize("bunched", [False, True])
@pytest.mark.parametrize("targets", [100, 250])
def test_a_crowd_of_targets_is_not_taken_for_background(tmp_path, targets, bunched):
    scores, rng = ndimage.gaussian_filter(noise(200), 1.5), np.random.default_rng(targets)
    places = tuple(4 * rng.permutation(np.argwhere(np.ones((50, 50))))[:targets].T)
    drop = rng.random(targets) ** (6 if bunched else 1)  # ACE's scores bunch under 1
    scores[places] = (20 - 10 * drop) * scores.std()
    found = listed(tmp_path, scores)
    assert (found["chance"][:targets] < 0.5).all()
    assert 3 <= len(found) - targets <= 12


@pytest.mark.parametrize("steps", [1, 2])
def test_rounded_noise_holds_nothing_likely(tmp_path, log, steps):
    found = listed(tmp_path, (steps * noise(300)).astype(np.int16), progress=log.progress)
    assert found.empty
    assert log.warned("No detection stands clear")
