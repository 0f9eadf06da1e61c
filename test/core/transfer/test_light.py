"""A change of light is undone where paired pixels show it, and nowhere else."""

import numpy as np
import pytest
import rasterio
from bagsight import (
    ArrayCube,
    Labels,
    LearnOptions,
    abundance_maps,
    apply_emil,
    detection_map,
    learn_signature,
    train_emil,
)
from bagsight.core.data.model import band_quantiles
from bagsight.core.transfer.light import fit_light
from bagsight.core.transfer.units import scene_scale
from bagsight.test.scenes import CRS, GRID, SPECTRA, WAVELENGTHS, mixtures, read_map
from hypothesis import given, settings
from hypothesis import strategies as st
from rasterio.transform import Affine

WATER = np.linspace(0.05, 0.004, 21)
CHANGES = {
    "flood": lambda pixels, rng: rng.normal(WATER, 0.001, pixels.shape),
    "cloud": lambda pixels, rng: 0.8 + rng.normal(0, 0.05, (len(pixels), 1)) + pixels / 10,
    "shade": lambda pixels, rng: pixels / 2,
}
changes = given(st.sampled_from(list(CHANGES)), st.floats(0, 0.35), st.integers(0, 999))


def hazy(cube):
    return 0.8 * cube + np.linspace(0.1, 0.01, 21)


def cube_at(values, columns=0, rows=0):
    grid = GRID * Affine.translation(columns, rows)
    return ArrayCube(np.moveaxis(values, -1, 0), grid, CRS, WAVELENGTHS)


def two_dates(kind, share, seed):
    rng = np.random.default_rng(seed)
    ground = mixtures(400, rng, noise=0)
    first, second = (rng.normal(ground, 0.001) for _ in range(2))
    changed = int(400 * share)
    second[:changed] = CHANGES[kind](second[:changed], rng)
    return first, second, changed


@settings(max_examples=30, derandomize=True, deadline=None)
@changes
def test_changed_ground_in_the_same_light_is_left_as_it_is(kind, share, seed):
    first, second, _ = two_dates(kind, share, seed)
    light = fit_light(second, first)
    assert light is None or np.array_equal(light.apply(second), second)


@settings(max_examples=30, derandomize=True, deadline=None)
@changes
def test_the_light_is_found_from_the_ground_that_did_not_change(kind, share, seed):
    first, second, changed = two_dates(kind, share, seed)
    restored = fit_light(hazy(second), first).apply(hazy(second))
    assert np.abs(restored - second)[changed:].max() < 0.005


@pytest.mark.parametrize("seed", range(5))
def test_unrelated_pixels_and_a_calm_lake_tell_nothing(seed):
    rng = np.random.default_rng(seed)
    assert fit_light(2 * mixtures(300, rng), mixtures(300, rng)) is None
    assert fit_light(*rng.normal(WATER, 0.001, (2, 300, 21))) is None


@pytest.fixture
def model(planted):
    return learn_signature(planted.raster, planted.labels, LearnOptions("mi-smf"))


@pytest.mark.parametrize("light", [np.asarray, hazy])
@pytest.mark.parametrize("kind", CHANGES)
def test_untouched_pixels_keep_their_scores(planted, model, kind, light):
    cube = planted.cube.copy()
    cube[:10] = CHANGES[kind](cube[:10].reshape(-1, 21), np.random.default_rng(0)).reshape(
        10, 50, 21
    )
    before, after = (detection_map(cube_at(one), model) for one in (planted.cube, light(cube)))
    assert after[10:] == pytest.approx(before[10:], abs=1e-3)


def test_a_part_of_the_scene_two_pixels_out_of_register_is_matched(planted, model):
    part = detection_map(cube_at(hazy(planted.cube[5:30, 20:]), 22, 4), model)
    assert part == pytest.approx(detection_map(planted.raster, model)[5:30, 20:], abs=1e-3)


def test_the_very_same_pixels_are_matched_without_their_place(planted, model):
    scores = detection_map(np.moveaxis(hazy(planted.cube), -1, 0), model)
    assert scores == pytest.approx(detection_map(planted.raster, model), abs=1e-3)


def test_lines_that_share_only_their_boxes_are_not_the_same_ground(planted, log):
    rows, columns = np.indices((40, 50))
    is_first = ((rows + columns) // 10 % 2 == 0)[..., None]
    first = cube_at(np.where(is_first, planted.cube, np.nan))
    model = learn_signature(first, planted.labels, LearnOptions("mi-smf"))
    second = np.where(is_first, np.nan, planted.cube / 3 + SPECTRA[1] / 2)
    near, far = (detection_map(cube_at(second, x), model, progress=log.progress) for x in (0, 900))
    np.testing.assert_array_equal(near, far)
    assert not log.said("gain and offset")


def test_every_tool_that_takes_a_model_undoes_the_light(planted, tmp_path):
    trained, path = train_emil(planted.raster, planted.labels).model, tmp_path / "map.tif"
    learned = learn_signature(planted.raster, planted.labels, LearnOptions("efumi"))
    for tool, model in ((apply_emil, trained), (abundance_maps, learned)):
        maps = []
        for cube in (planted.cube, hazy(planted.cube)):
            tool(cube_at(cube), model, path)
            maps.append(read_map(path))
        assert maps[1] == pytest.approx(maps[0], abs=1e-3)


@pytest.mark.parametrize("units", [1, 10_000])
@pytest.mark.parametrize("brightness", [0.1, 1, 4])
def test_a_lake_elsewhere_keeps_its_values(model, log, units, brightness):
    lake = np.random.default_rng(0).normal(brightness * WATER + 0.001, 0.0005, (30, 30, 21))
    scores, expected = (
        detection_map(cube_at(units * lake, 900), model, scale=scale, progress=log.progress)
        for scale in (None, 1 / units)
    )
    assert np.array_equal(scores, expected)
    if units == 1:
        assert not log.said("multiplied")


@pytest.mark.parametrize("variety", [1, 0.4])
@pytest.mark.parametrize("units", [0.01, 10, 16, 100, 255, 1000, 10_000, 32_768])
def test_like_ground_elsewhere_is_brought_from_any_units(model, units, variety):
    ground = mixtures(2000, np.random.default_rng(9)).reshape(40, 50, 21)
    ground = variety * ground + (1 - variety) * ground.mean(axis=(0, 1))
    scores, expected = (detection_map(cube_at(k * ground, 900), model) for k in (units, 1))
    assert np.corrcoef(scores.ravel(), expected.ravel())[0, 1] > 0.99


@pytest.mark.parametrize("brightness", [5, 7.7, 25])
def test_in_three_bands_brighter_ground_of_one_colour_keeps_its_values(brightness):
    dark = band_quantiles(np.random.default_rng(0).normal(300, 60, (1000, 3)).round())
    assert scene_scale((brightness * dark).round(), dark, are_stated=False).factor == 1


def test_stated_units_settle_it(planted, log):
    def stated(name, cube, grid):
        raster = planted.variant(name, (10_000 * cube).astype("int16"), transform=grid)
        with rasterio.open(raster.path, "r+") as file:
            file.scales = [1e-4] * 21
        return raster

    first = stated("a.tif", planted.cube, GRID)
    shade = mixtures(2000, np.random.default_rng(9)).reshape(40, 50, 21) / 8
    second = stated("b.tif", shade, GRID * Affine.translation(50, 0))
    options = LearnOptions("mean")
    detection_map(second, learn_signature(first, planted.labels, options), progress=log.progress)
    learn_signature(first, planted.labels, options, more_rasters=[second], progress=log.progress)
    assert not log.said("multiplied")
    assert not log.warned("units")


@pytest.fixture
def forest(patchwork):
    features = patchwork.labels.features
    return learn_signature(patchwork.raster, Labels(features[features["kind"] == "forest"]))


def test_land_cover_is_found_on_like_ground_elsewhere_in_other_light(patchwork, forest):
    ground = patchwork.cube[:45] + np.linspace(0.15, 0.05, 21)
    scores, is_forest = detection_map(cube_at(ground, 500), forest), patchwork.values[:45] == 2
    home = detection_map(patchwork.raster, forest)[:45]
    assert np.median(scores[is_forest]) == pytest.approx(np.median(home[is_forest]), rel=0.25)
    assert np.median(scores[is_forest]) > np.quantile(scores[~is_forest], 0.95)


def test_land_cover_is_not_found_on_a_tile_of_other_ground(patchwork, forest):
    lake = np.random.default_rng(0).normal(WATER, 0.01, (60, 60, 21))
    lake[:, :30] += SPECTRA[2] - SPECTRA[1:].mean(axis=0)
    home = detection_map(patchwork.raster, forest)[patchwork.values == 2]
    assert np.quantile(detection_map(cube_at(lake, 500), forest), 0.9) < np.median(home) / 2
