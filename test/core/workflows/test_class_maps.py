"""What a class map says of its own accuracy, its patches, and its model on other rasters."""

import html
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
from bagsight import (
    ArrayCube,
    BagsightError,
    Dates,
    Labels,
    LearnOptions,
    class_map,
    classify,
    learn_signature,
)
from bagsight.core.data.style import class_colours
from bagsight.test.reports import Parsed
from bagsight.test.scenes import CRS, GRID, SPECTRA, WAVELENGTHS, on_map, read_map, write_raster
from rasterio.transform import Affine
from scipy import ndimage

PIXEL_HA, SIDE = 4e-4, 12


def farm(seed, variety, noise=0.01):
    """Return 100 fields of three classes. The last two differ by `variety` less than fields do."""
    rng = np.random.default_rng(seed)
    kinds = np.arange(100).reshape(10, 10) * 7 // 2 % 3
    spectra = np.array([SPECTRA[3], SPECTRA[1], 0.8 * SPECTRA[1] + 0.2 * SPECTRA[2]])
    fields = spectra[kinds] + variety * rng.normal(size=(10, 10, 1)) * (spectra[2] - spectra[1])
    cube = fields.repeat(SIDE, axis=0).repeat(SIDE, axis=1)
    return cube + rng.normal(0, noise, cube.shape), 1 + np.kron(kinds, np.ones((SIDE, SIDE), int))


def boxes(truth, counts, seed=0):
    """Label so many fields of each class, and return the labels and where they lie."""
    rng, shapes, kinds = np.random.default_rng(seed), [], []
    is_labelled = np.zeros(truth.shape, bool)
    for number, count in enumerate(counts, 1):
        for top, left in (
            SIDE * rng.permutation(np.argwhere(truth[::SIDE, ::SIDE] == number))[:count]
        ):
            shapes.append(shapely.box(left + 2, top + 2, left + SIDE - 2, top + SIDE - 2))
            kinds.append("abc"[number - 1])
            is_labelled[top : top + SIDE, left : left + SIDE] = True
    return Labels(on_map(shapes, kind=kinds), "kind"), is_labelled


def as_cube(values, grid=GRID, crs=CRS):
    return ArrayCube(np.moveaxis(values, -1, 0), grid, crs, WAVELENGTHS)


def patch_sizes(mapped):
    labelled = (ndimage.label(mapped == value)[0] for value in np.setdiff1d(mapped, 255))
    return np.concatenate([np.bincount(one.ravel())[1:] for one in labelled])


@pytest.mark.parametrize("variety", [0, 0.5, 2])
def test_the_expected_accuracy_follows_the_true_one(tmp_path, variety):
    errors = []
    for seed in range(3):
        cube, truth = farm(seed, variety)
        labels, is_labelled = boxes(truth, (8, 8, 8), seed)
        found = classify(as_cube(cube), labels, tmp_path / "a.tif")
        mapped = read_map(tmp_path / "a.tif")
        right = [np.mean(mapped[(truth == k) & ~is_labelled] == k) for k in (1, 2, 3)]
        errors.append(found.expected_accuracy - np.mean(right))
        assert found.areas["expected"][0] == pytest.approx(right[0], abs=0.05)
    assert abs(np.mean(errors)) < 0.1


def test_many_points_in_one_field_do_not_vouch_for_one_another(tmp_path, log):
    cube, truth = farm(0, 2)
    corners = [SIDE * np.argwhere(truth[::SIDE, ::SIDE] == k)[4][::-1] for k in (1, 2, 3)]
    points = [corner + step for corner in corners for step in [(3, 3), (3, 9), (9, 3), (9, 9)]]
    features = on_map(shapely.points(points), kind=np.repeat([*"abc"], 4))
    labels = Labels(features, "kind", position_error=2)
    found = classify(as_cube(cube), labels, tmp_path / "a.tif", progress=log.progress)
    assert found.areas["fields"].tolist()[:3] == [1, 1, 1]
    assert found.expected_accuracy <= 0.65 + 1e-9
    assert log.said("labelled in only one field")


def test_one_point_a_class_promises_no_more_than_it_maps(tmp_path):
    cube, truth = farm(0, 2)
    places = [SIDE * np.argwhere(truth[::SIDE, ::SIDE] == k)[4][::-1] + 6 for k in (1, 2, 3)]
    labels = Labels(on_map(shapely.points(places), kind=[*"abc"]), "kind", position_error=2)
    found = classify(as_cube(cube), labels, tmp_path / "a.tif")
    assert found.expected_accuracy < np.mean(read_map(tmp_path / "a.tif") == truth) + 0.1


def test_labels_that_are_dissolved_by_class_count_as_their_fields(tmp_path):
    cube, truth = farm(0, 0.5)
    labels, _ = boxes(truth, (3, 3, 3))
    dissolved = Labels(labels.features.dissolve("kind", as_index=False), "kind")
    apart, joined = (
        classify(as_cube(cube), one, tmp_path / "a.tif") for one in (labels, dissolved)
    )
    assert joined.areas["fields"][:3].tolist() == apart.areas["fields"][:3].tolist()
    assert joined.expected_accuracy == pytest.approx(apart.expected_accuracy, abs=0.1)


def test_a_class_that_the_smallest_patch_erases_is_not_promised(patchwork, tmp_path, log):
    options = {"min_area": 0.9 * patchwork.values.size * PIXEL_HA, "progress": log.progress}
    found = classify(patchwork.raster, patchwork.labels, tmp_path / "a.tif", **options)
    erased = found.areas[:3].query("hectares == 0")
    assert erased["expected"].tolist() == [0, 0]
    assert found.expected_accuracy < 0.34
    assert log.warned("is merged away")


def test_bags_on_two_rasters_are_still_separate_fields(patchwork, tmp_path):
    west, east = patchwork.cube[:, :40], patchwork.cube[:, 15:]
    more = [as_cube(east, GRID * Affine.translation(15, 0))]
    found = classify(as_cube(west), patchwork.labels, tmp_path / "a.tif", more_rasters=more)
    assert found.areas["fields"].tolist()[:3] == [3, 3, 3]


def test_the_report_opens_with_the_accuracy_and_names_the_class_to_label(tmp_path):
    cube, truth = farm(0, 0.5)
    labels, _ = boxes(truth, (4, 9, 2))
    found = classify(as_cube(cube), labels, tmp_path / "a.tif", report=tmp_path / "a.html")
    text = (tmp_path / "a.html").read_text("utf-8")
    assert f"About {found.expected_accuracy:.0%} of each class should be mapped rightly" in text
    assert "most needs another polygon is 'c'" in html.unescape(text)
    assert "How right each class should be" in Parsed(tmp_path / "a.html").within("h2")


def test_the_report_draws_the_bags_in_the_colours_of_the_map(patchwork, tmp_path):
    classify(patchwork.raster, patchwork.labels, tmp_path / "a.tif", report=tmp_path / "a.html")
    bags, mapped = Parsed(tmp_path / "a.html").images[:2]
    for colour in class_colours(patchwork.names):
        wanted = np.array([*bytes.fromhex(colour[1:])]) / 255
        for picture in (bags, mapped):
            assert np.sum(np.abs(picture[..., :3] - wanted).max(axis=-1) < 0.01) > 100


def test_certainty_is_low_where_classes_are_alike_and_where_nothing_was_labelled(tmp_path):
    cube, truth = farm(0, 0.7)
    labels, is_labelled = boxes(truth, (8, 8, 8))
    top, left = SIDE * np.argwhere(~is_labelled[::SIDE, ::SIDE])[0]
    cube[top : top + SIDE, left : left + SIDE] = SPECTRA[0]
    cube[-1, -1] = np.nan
    classify(as_cube(cube), labels, tmp_path / "a.tif", output_certainty=tmp_path / "c.tif")
    certainty, is_right = read_map(tmp_path / "c.tif"), read_map(tmp_path / "a.tif") == truth
    assert certainty[top + 6, left + 6] == 0
    assert np.isnan(certainty[-1, -1])
    assert np.nanmedian(certainty[truth == 1]) > np.nanmedian(certainty[truth > 1]) + 0.1
    assert np.nanmean(certainty[is_right]) > np.nanmean(certainty[~is_right]) + 0.15
    assert np.nanmean(certainty) == pytest.approx(is_right.mean(), abs=0.12)


@pytest.mark.parametrize("least", [5, 200])
def test_no_patch_is_under_the_smallest_and_the_polygons_are_the_map(tmp_path, least):
    cube, truth = farm(0, 0.3, noise=0.15)
    cube[50:53, 50:52] = cube[:, -7:] = np.nan
    labels, _ = boxes(truth, (5, 5, 5))
    classify(as_cube(cube), labels, tmp_path / "raw.tif")
    options = {"min_area": least * PIXEL_HA, "polygons": True}
    options["output_certainty"] = tmp_path / "c.tif"
    found = classify(as_cube(cube), labels, tmp_path / "a.tif", **options)
    raw, mapped = read_map(tmp_path / "raw.tif"), read_map(tmp_path / "a.tif")
    assert patch_sizes(raw).min() < 5
    assert patch_sizes(mapped).min() >= least
    assert np.array_equal(mapped == 255, np.isnan(cube[..., 0]))
    assert read_map(tmp_path / "c.tif")[mapped != raw].max() <= 0.5

    polygons = found.polygons
    assert polygons.is_valid.all()
    assert polygons.crs == CRS
    assert polygons["hectares"].to_numpy() == pytest.approx(polygons.area / 1e4)
    totals = polygons.groupby("class")["hectares"].sum().reindex([*"abc"], fill_value=0)
    assert totals.to_numpy() == pytest.approx(found.areas["hectares"][:3])
    shapes = zip(polygons.geometry, polygons["value"])
    burnt = rasterio.features.rasterize(shapes, mapped.shape, transform=GRID)
    assert np.array_equal(burnt, np.where(mapped == 255, 0, mapped))


@pytest.mark.parametrize(("hectares", "words"), [(-1, "0 or more"), (5000, "in hectares")])
def test_an_impossible_smallest_patch_is_refused(patchwork, tmp_path, hectares, words):
    with pytest.raises(BagsightError, match=words):
        classify(patchwork.raster, patchwork.labels, tmp_path / "a.tif", min_area=hectares)


@pytest.fixture
def learned(patchwork, tmp_path):
    return classify(
        patchwork.raster, patchwork.labels, tmp_path / "own.tif", output_model=tmp_path / "m.json"
    )


def test_a_saved_model_gives_its_own_map_again_and_in_other_units(patchwork, learned, tmp_path):
    counts = write_raster(tmp_path / "b.tif", 10_000 * patchwork.cube[..., 2:], WAVELENGTHS[2:])
    for raster, least in ((patchwork.raster, 1), (counts, 0.99)):
        applied = class_map(raster, tmp_path / "m.json", tmp_path / "a.tif")
        assert np.mean(read_map(tmp_path / "a.tif") == read_map(tmp_path / "own.tif")) >= least
        assert applied.expected_accuracy == pytest.approx(learned.expected_accuracy, abs=0.04)
    assert applied.areas["class"].tolist() == learned.areas["class"].tolist()


def test_a_model_expects_less_of_ground_that_it_does_not_know(patchwork, learned, tmp_path, log):
    patchwork.cube[:40] = patchwork.cube[:40, :, ::-1]
    elsewhere = as_cube(patchwork.cube, GRID * Affine.translation(500, 0))
    applied = class_map(elsewhere, learned.model, tmp_path / "a.tif", progress=log.progress)
    assert applied.expected_accuracy < 0.6 * learned.expected_accuracy
    assert log.warned("unlike the raster that was learned on")


def test_a_model_maps_tiles_and_is_checked_by_truth(patchwork, learned, tmp_path):
    west, east = patchwork.cube[:, :40], patchwork.cube[:, 25:]
    truth = on_map(shapely.points([(7, 52), (33, 52), (55, 52)]), kind=["roof", "water", "crop"])
    options = {"truth": truth, "polygons": True, "report": tmp_path / "a.html"}
    options["more_rasters"] = [as_cube(east, GRID * Affine.translation(25, 0))]
    applied = class_map(as_cube(west), tmp_path / "m.json", tmp_path / "a.tif", **options)
    assert applied.areas["hectares"].sum() == pytest.approx(PIXEL_HA * 3600)
    assert np.array_equal(applied.confusion.counts, np.diag([1, 1, 0, 1]))
    named = applied.areas["hectares"][:3].sum()
    assert applied.polygons["hectares"].sum() == pytest.approx(named)
    assert applied.polygons.union_all().area / 1e4 == pytest.approx(named)
    assert {"Areas", "Confusion matrix"} < set(Parsed(tmp_path / "a.html").within("h2"))


@pytest.mark.parametrize("degrees", [0.001, 1])
def test_polygons_in_degrees_have_the_hectares_of_their_pixels(
    patchwork, learned, tmp_path, degrees
):
    cube = as_cube(patchwork.cube, Affine(degrees, 0, 10, 0, -degrees, 75), "EPSG:4326")
    applied = class_map(cube, learned.model, tmp_path / "a.tif", polygons=True)
    totals = applied.polygons.groupby("class")["hectares"].sum()
    assert totals.to_numpy() == pytest.approx(applied.areas["hectares"][:3], rel=1e-4)


def test_a_model_of_format_2_gives_classes_but_no_expected_accuracy(patchwork, tmp_path):
    model = Path(__file__).parents[2] / "samples" / "model-v2-cover.json"
    options = {"output_certainty": tmp_path / "c.tif", "report": tmp_path / "a.html"}
    applied = class_map(patchwork.raster, model, tmp_path / "a.tif", **options)
    assert np.mean(read_map(tmp_path / "a.tif") == patchwork.values) > 0.95
    assert applied.expected_accuracy is None
    assert read_map(tmp_path / "c.tif")[52, 7] == 0


def test_a_model_of_format_3_keeps_its_change_and_its_expected_accuracy(tmp_path):
    model = Path(__file__).parents[2] / "samples" / "model-v3-cover.json"
    stack, truth = two_dates(0, [1.2, 1, 0.8, 1])
    applied = class_map(stack, model, tmp_path / "a.tif")
    mapped = read_map(tmp_path / "a.tif")
    assert min(np.mean(mapped[truth == k] == k) for k in (1, 2)) > 0.9
    assert applied.expected_accuracy > 0.9


def test_a_model_of_a_target_is_refused(planted, tmp_path):
    model = learn_signature(planted.raster, planted.labels, LearnOptions("mean"))
    with pytest.raises(BagsightError, match=r"not one of classes.*bagsight:detectionmap"):
        class_map(planted.raster, model, tmp_path / "a.tif")


def two_dates(seed, gain, cloud=np.s_[:0]):
    """Return fields of every kind on two dates, on which squares turn into any other kind."""
    rng = np.random.default_rng(seed)
    ground = rng.uniform(0.1, 0.5, (8, 8, 4)).repeat(15, axis=0).repeat(15, axis=1)
    later, truth = ground.copy(), np.full((120, 120), 2)
    centres = [(row, column) for row in range(15, 120, 30) for column in range(15, 120, 30)]
    for row, column in centres:
        square = np.s_[row - 4 : row + 4, column - 4 : column + 4]
        later[square] += 0.15 * rng.choice([-1, 1], 4)
        truth[square] = 1
    dates = [one + rng.normal(0, 0.01, one.shape) for one in (ground, gain * later + 0.1)]
    dates[1][cloud] = np.nan
    first, second = (ArrayCube(np.moveaxis(one, -1, 0), GRID, CRS) for one in dates)
    return Dates(first, [second]), truth


def labels_of_change():
    centres = [(15, 15), (75, 45), (45, 105), (30, 30), (90, 60), (60, 90), (90, 15)]
    rings = shapely.buffer(shapely.points(centres), 7)
    return Labels(on_map(rings, kind=["changed"] * 3 + ["same"] * 4), "kind")


@pytest.mark.parametrize("is_saved", [False, True])
def test_cloud_on_a_date_does_not_make_the_clear_ground_changed(tmp_path, log, is_saved):
    stack, truth = two_dates(0, [1.2, 1, 0.8, 1], cloud=np.s_[84:])
    model = Path(__file__).parents[2] / "samples" / "model-v3-cover.json"
    job, teacher = (class_map, model) if is_saved else (classify, labels_of_change())
    files = {"output_certainty": tmp_path / "c.tif", "report": tmp_path / "a.html"}
    found = job(stack, teacher, tmp_path / "a.tif", **files, progress=log.progress)
    mapped, certainty = read_map(tmp_path / "a.tif"), read_map(tmp_path / "c.tif")
    assert min(np.mean(mapped[:84][truth[:84] == k] == k) for k in (1, 2)) > 0.9
    assert np.mean(mapped[84:] == 2) > 0.9
    assert certainty[84:].max() <= 0.5 < certainty[:84].mean()
    assert found.areas["expected"][0] == pytest.approx(0.7, abs=0.03)
    assert log.warned("hides a date on about 30%")
    assert not log.said("needs another polygon is 'changed'")


def test_gaps_that_are_not_filled_are_nodata_and_hide_no_change(tmp_path, log):
    stack, _ = two_dates(0, [1.2, 1, 0.8, 1])
    image, _ = stack.read(stack.grid.window)
    image[84:, :, 4:] = np.nan
    model = Path(__file__).parents[2] / "samples" / "model-v3-cover.json"
    plain = ArrayCube(np.moveaxis(image, -1, 0), GRID, CRS)
    found = class_map(plain, model, tmp_path / "a.tif", progress=log.progress)
    assert (read_map(tmp_path / "a.tif")[84:] == 255).all()
    assert not log.warned("hides a date")
    assert found.areas["expected"][0] > 0.9


def test_change_of_kinds_that_no_label_shows_is_mapped_here_and_on_other_dates(tmp_path, log):
    (stack, truth), labels = two_dates(0, [1.2, 1, 0.8, 1]), labels_of_change()
    options = {"output_model": tmp_path / "m.json", "progress": log.progress}
    found = classify(stack, labels, tmp_path / "a.tif", **options)
    mapped = read_map(tmp_path / "a.tif")
    assert min(np.mean(mapped[truth == k] == k) for k in (1, 2)) > 0.9
    assert found.expected_accuracy > 0.9
    assert log.said("Those that changed are: changed.")

    other, truth = two_dates(1, [0.8, 1.2, 1.1, 0.8])
    class_map(other, tmp_path / "m.json", tmp_path / "a.tif")
    mapped = read_map(tmp_path / "a.tif")
    assert min(np.mean(mapped[truth == k] == k) for k in (1, 2)) > 0.85


def test_a_town_is_not_taken_for_its_roofs(tmp_path):
    cube, truth = farm(0, 0)
    truth[truth == 3] = 2
    truth[:36, :36], cube[:36, :36] = 3, SPECTRA[2] + cube[:36, :36] / 10
    cube[1:36:4, 1:36:5] = SPECTRA[0]
    labels, _ = boxes(truth, (3, 3))
    towns = on_map([shapely.box(0, 0, 36, 16), shapely.box(0, 20, 36, 36)], kind=["c", "c"])
    labels = Labels(pd.concat([labels.features, towns], ignore_index=True), "kind")
    classify(as_cube(cube), labels, tmp_path / "a.tif")
    assert np.mean(read_map(tmp_path / "a.tif")[:36, :36] == 3) > 0.9
