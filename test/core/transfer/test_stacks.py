"""`Dates`: other grids, units and bands, cloud, and models and libraries on a stack."""

import pickle

import numpy as np
import pytest
import rasterio
from bagsight import (
    ArrayCube,
    BagsightError,
    Dates,
    LearnOptions,
    Limit,
    MaskedCube,
    NotDates,
    detection_map,
    detection_maps,
    import_product,
    learn_signature,
    read_model,
    search_library,
)
from bagsight.core.solvers.gap_filling import GapFiller
from bagsight.test.scenes import CRS, GRID, WAVELENGTHS, places, read_map
from rasterio import warp
from rasterio.transform import Affine
from rasterio.windows import Window

MEAN, MI_ACE = LearnOptions("mean"), LearnOptions("mi-ace")


def cube_of(image, grid=GRID, crs=CRS, wavelengths=""):
    return ArrayCube(np.moveaxis(image, -1, 0), grid, crs, wavelengths)


def whole(cube):
    return cube.read(cube.grid.window)[0]


def later(planted):
    return 0.9 * planted.cube + np.random.default_rng(1).normal(0, 0.003, planted.cube.shape)


def ramp(grid, crs, shape):
    """Two bands that are linear in a pixel's place, which averaging and interpolation keep."""
    rows, columns = np.indices(shape) + 0.5
    x, y = warp.transform(crs, CRS, *(grid * (columns.ravel(), rows.ravel())))
    return cube_of(
        100 + np.reshape(~GRID * np.array([x, y]), (2, *shape)).transpose(1, 2, 0), grid, crs
    )


def in_degrees():
    (x,), (y,) = warp.transform(CRS, "EPSG:4326", [GRID.c - 20], [GRID.f + 20])
    return Affine(2.5e-5, 0, x, 0, -1.8e-5, y), "EPSG:4326", (70, 80)


@pytest.mark.parametrize(
    "other",
    [
        (GRID * Affine.translation(-3, -5), CRS, (50, 60)),
        (GRID * Affine.translation(-2.3, -1.6), CRS, (50, 60)),
        (GRID * Affine.scale(1 / 3), CRS, (120, 150)),
        (GRID * Affine.translation(-6, -6) * Affine.scale(3), CRS, (20, 22)),
        in_degrees(),
    ],
)
def test_any_grid_comes_onto_the_first_and_alike_in_any_window(other):
    stack = pickle.loads(pickle.dumps(Dates(ramp(GRID, CRS, (40, 50)), [ramp(*other)])))
    values = whole(stack)
    assert values[..., 2:] == pytest.approx(values[..., :2], abs=0.01)
    assert np.array_equal(stack.read(Window(13, 7, 20, 9))[0], values[7:16, 13:33])


def test_equal_grids_give_the_map_of_a_stack_made_by_hand(planted):
    stack = Dates(planted.raster, [planted.variant("b.tif", later(planted))])
    by_hand = cube_of(
        np.dstack([planted.cube, later(planted)]), wavelengths=np.tile(WAVELENGTHS, 2)
    )
    assert stack.bands.dates.tolist() == [0] * 21 + [1] * 21
    models = [learn_signature(one, planted.labels, MEAN) for one in (stack, by_hand)]
    maps = [detection_map(one, model) for one in (stack, by_hand) for model in models]
    assert np.ptp(maps, axis=0).max() < 1e-5


@pytest.mark.parametrize("bands", [np.s_[:], np.s_[::2]])
def test_a_date_in_other_units_comes_into_the_firsts(planted, bands):
    stack = Dates(planted.raster, [cube_of(10_000 * later(planted)[..., bands])])
    assert whole(stack)[..., 21:] == pytest.approx(later(planted)[..., bands])


def test_cloud_on_any_date_is_filled_and_voids_no_target(planted, tmp_path, log):
    first, second = planted.cube.copy(), later(planted)
    first[:12], second[25:] = np.nan, 0
    first[20, 0] = second[20, 0] = np.nan
    stack = Dates(cube_of(first), [cube_of(second)])
    assert np.nanstd(whole(stack) - np.dstack([planted.cube, later(planted)])) < 0.005
    model = learn_signature(stack, planted.labels, MI_ACE, progress=log.progress)
    detection_map(stack, model, tmp_path / "map.tif")
    assert planted.found_in(tmp_path / "map.tif")
    assert np.argwhere(np.isnan(read_map(tmp_path / "map.tif"))).tolist() == [[20, 0]]
    assert log.said("Date 1 has cloud or no data on about 30%")
    assert log.said("Date 2 has cloud or no data on about 38%")


def test_the_regression_is_found_though_no_pixel_has_every_date():
    rng = np.random.default_rng(0)
    covariance = np.array([[1, 0.8, 0.6], [0.8, 1, 0.7], [0.6, 0.7, 1]])
    pixels = rng.multivariate_normal([0, 0, 5], covariance, 9000)
    pixels[np.arange(9000), np.arange(9000) % 3] = np.nan
    filled = GapFiller.fit(pixels, np.arange(3)).fill(np.array([[1.0, 2.0, np.nan]]))
    expected = 5 + covariance[2, :2] @ np.linalg.solve(covariance[:2, :2], [1, 2])
    assert filled[0] == pytest.approx([1, 2, expected], abs=0.1)


def test_a_dead_band_does_not_hide_its_date(planted):
    second = later(planted)
    second[..., 3], second[:5] = np.nan, np.nan
    stack = Dates(planted.raster, [cube_of(second)])
    assert np.isfinite(np.delete(whole(stack), 24, axis=-1)).all()
    assert 25 not in learn_signature(stack, planted.labels, MEAN).bands.numbers


def test_dates_of_one_band_make_a_spectrum(planted):
    first, *further = (cube_of(planted.cube[..., [band]]) for band in range(21))
    stack = Dates(first, further)
    model = learn_signature(stack, planted.labels, MEAN)
    expected = detection_map(planted.raster, learn_signature(planted.raster, planted.labels, MEAN))
    assert detection_map(stack, model) == pytest.approx(expected, abs=1e-4)


def test_a_date_that_shows_nothing_is_named(planted):
    far = planted.variant("far.tif", planted.cube, transform=GRID * Affine.translation(500, 0))
    cloud = planted.variant("cloud.tif", np.nan * planted.cube)
    for date in (far, cloud):
        with pytest.raises(BagsightError, match=r"(far|cloud).tif' shows next to none"):
            Dates(planted.raster, [date])
    with pytest.raises(BagsightError, match=r"cloud.tif', is all or nearly all cloud"):
        Dates(cloud, [planted.raster])
    with pytest.raises(BagsightError, match="as a list"):
        Dates(planted.raster, far)


@pytest.mark.parametrize(
    ("excluded", "numbers"), [("1-2", {1, 2, 22, 23}), ("23", {23}), ("500 nm", {2, 23})]
)
def test_excluded_bands(planted, excluded, numbers):
    stack = Dates(planted.raster, [cube_of(later(planted), wavelengths=WAVELENGTHS + 3)])
    model = learn_signature(stack, planted.labels, LearnOptions("mean", excluded))
    assert set(range(1, 43)) - set(model.bands.numbers) == numbers


def test_a_saved_model_matches_date_by_date(planted, tmp_path):
    second = later(planted)[..., 4:16]
    stack = Dates(planted.raster, [cube_of(second, wavelengths=WAVELENGTHS[4:16])])
    files = {"output": tmp_path / "model.json", "output_spectra": tmp_path / "spectra.csv"}
    expected = detection_map(stack, learn_signature(stack, planted.labels, MI_ACE, **files))
    model = read_model(files["output"])
    assert model.bands.dates.tolist() == [0] * 21 + [1] * 12
    turned = cube_of(100 * second[..., ::-1], wavelengths=WAVELENGTHS[15:3:-1])
    assert detection_map(Dates(planted.raster, [turned]), model) == pytest.approx(
        expected, abs=1e-4
    )
    with pytest.raises(BagsightError, match=r"1 too few.*DATES"):
        detection_map(planted.raster, model)
    with pytest.raises(BagsightError, match="1 too many"):
        detection_map(Dates(planted.raster, [turned, turned]), model)
    thermal = cube_of(second, wavelengths=8000 + WAVELENGTHS[:12])
    with pytest.raises(BagsightError, match="Date 2: The model does not fit"):
        detection_map(Dates(planted.raster, [thermal]), model)
    with pytest.raises(BagsightError, match="of one date"):
        detection_map(stack, learn_signature(planted.raster, planted.labels, MEAN))


def test_a_librarys_materials_are_sought_on_every_date(kinds, log):
    cloudy = kinds.cube.copy()
    cloudy[:10] = np.nan
    second = cube_of(later(kinds)[..., 2:], wavelengths=WAVELENGTHS[2:])
    stack = Dates(cube_of(cloudy, wavelengths=WAVELENGTHS), [second])
    found = search_library(stack, kinds.library(), Limit(14), progress=log.progress)
    assert dict(zip(places(found), found["class"])) == kinds.truth
    assert log.said("on 40 bands")


def test_a_finished_map_is_kept_until_any_date_changes(planted, tmp_path):
    def stack():
        return Dates(planted.raster, [tmp_path / "b.tif"])

    shifted = {"transform": GRID * Affine.translation(0.5, 0)}
    planted.variant("b.tif", later(planted), **shifted)
    model = learn_signature(stack(), planted.labels, MEAN)
    statuses = []
    for is_changed in (False, False, True):
        if is_changed:
            planted.variant("b.tif", planted.cube.astype("float32"), **shifted)
        with stack() as dates:
            statuses += [one.status for one in detection_maps([dates], model, tmp_path)]
    assert statuses == ["mapped", "skipped", "mapped"]
    with pytest.raises(BagsightError, match="would overwrite an input"):
        detection_map(stack(), model, tmp_path / "b.tif")


def test_a_stack_is_written_as_one_raster(planted, tmp_path):
    stack = Dates(planted.raster, [planted.raster, planted.variant("b.tif", later(planted))])
    import_product(stack, tmp_path / "stack.tif")
    with rasterio.open(tmp_path / "stack.tif") as file:
        assert file.read()[21:] == pytest.approx(np.moveaxis(later(planted), -1, 0))


def dated(planted, name, image, day=None, **profile):
    raster = planted.variant(name, image, **profile)
    if day:
        with rasterio.open(raster.path, "r+") as file:
            file.update_tags(1, date=day)
    return raster


@pytest.mark.parametrize(
    ("names", "days", "message"),
    [
        (("a.tif", "b.tif"), ("2000-03-17", "2003-02-06"), "on 2000-03-17 and 2003-02-06"),
        (("S2_20240501T1000.tif", "S2_2024-06-01.tif"), (None, None), "2024-05-01 and 2024-06-01"),
        (("a.tif", "b.tif"), ("2000-03-17", None), "do not both say when"),
    ],
)
def test_dates_are_not_taken_for_flight_lines(planted, names, days, message):
    first = dated(planted, names[0], planted.cube, days[0])
    inside = {"transform": GRID * Affine.translation(10, 0)}
    second = dated(planted, names[1], later(planted)[:, 10:], days[1], **inside)
    with pytest.raises(BagsightError, match=f"{message}.*DATES"):
        learn_signature(first, planted.labels, MEAN, more_rasters=[second])
    learn_signature(first, planted.labels, MEAN, more_rasters=NotDates([second]))


@pytest.mark.parametrize("cloud", ["scattered", "at the edges"])
def test_cloud_does_not_make_dates_look_like_flight_lines(planted, cloud):
    one, other = planted.cube.copy(), later(planted)
    if cloud == "scattered":
        one[2::3], other[:, 3::2] = np.nan, np.nan
    else:
        one[:6], other[-6:] = np.nan, np.nan
    first, second = dated(planted, "a.tif", one), dated(planted, "b.tif", other)
    with pytest.raises(BagsightError, match="DATES"):
        learn_signature(first, planted.labels, MEAN, more_rasters=[second])


def test_flight_lines_are_not_taken_for_dates(planted):
    first = dated(planted, "a.tif", planted.cube[:, :30], "2024-05-01")
    again = dated(planted, "b.tif", later(planted)[:, :30], "2024-05-01T15:00")
    east = {"transform": GRID * Affine.translation(15, 0)}
    next_day = dated(planted, "c.tif", later(planted)[:, 15:], "2024-05-02", **east)
    learn_signature(first, planted.labels, MEAN, more_rasters=[again, next_day])


def test_further_rasters_need_as_many_dates(planted):
    def tile(columns):
        grid = GRID * Affine.translation(columns.start, 0)
        return [cube_of(image[:, columns], grid) for image in (planted.cube, later(planted))]

    (west, *after), (east, *also) = tile(slice(0, 25)), tile(slice(25, 50))
    first = MaskedCube(Dates(west, after), mask=np.eye(40, 25))
    model = learn_signature(first, planted.labels, MEAN, more_rasters=[Dates(east, also)])
    assert model.bands.date_count == 2
    with pytest.raises(BagsightError, match="MORE_INPUTS"):
        learn_signature(first, planted.labels, MEAN, more_rasters=[east])
