"""Detectors that look at a pixel's neighbours, and models that meet other light."""

from pathlib import Path

import numpy as np
import pytest
import shapely
from bagsight import Labels, LearnOptions, Limit, detection_map, find_targets, learn_signature
from bagsight.core.data.arrays import neighbour_means
from bagsight.test.scenes import SPECTRA, mixtures, on_map, read_map
from scipy.ndimage import gaussian_filter

SAMPLES = Path(__file__).parents[2] / "samples"
CHANGES = {
    "gain": lambda cube: 1.1 * cube,
    "offset": lambda cube: cube + 0.03,
    "gain by band": lambda cube: cube * np.random.default_rng(0).normal(1, 0.01, 21),
    "haze": lambda cube: 0.8 * cube + np.linspace(0.1, 0.01, 21),
}


@pytest.fixture
def draw(planted):
    def draw(raster, model, **options):
        detection_map(raster, model, planted.folder / "map.tif", **options)
        return read_map(planted.folder / "map.tif")

    return draw


@pytest.mark.parametrize("detector", ["local-ace", "local-smf"])
def test_a_local_detector_is_the_plain_one_on_pixels_less_their_neighbours(planted, draw, detector):
    model = learn_signature(planted.raster, planted.labels, LearnOptions("mi-ace"))
    steps = (planted.cube - neighbour_means(planted.cube)).reshape(2000, 21)
    inverse, target = np.linalg.inv(steps.T @ steps / 2000), model.spectrum - model.background.mean
    expected = steps @ inverse @ target / np.sqrt(target @ inverse @ target)
    if detector == "local-ace":  # with the squared length padded from 21 bands to 40
        expected /= np.sqrt(np.sum(steps @ inverse * steps, axis=1) + 19)
    scores = draw(planted.raster, model, detector=detector)
    assert scores.ravel() == pytest.approx(expected, abs=0.002 * expected.max())


@pytest.mark.parametrize("detector", ["blend", "local-ace"])
def test_the_map_is_the_same_at_any_block_size_and_on_a_cluster(planted, draw, client, detector):
    planted.cube[10:13, 20:23], planted.cube[11, 21] = np.nan, planted.cube[0, 0]  # a lone pixel
    raster = planted.variant("gaps.tif", np.tile(planted.cube, (1, 6, 1)))
    model = learn_signature(raster, planted.labels)
    whole = draw(raster, model, detector=detector)
    assert np.isnan(whole).sum() == 6 * 8
    for options in ({"block_pixels": 170}, {"block_pixels": 2000, "client": client}):
        np.testing.assert_allclose(
            draw(raster, model, detector=detector, **options), whole, 0, 1e-5
        )


def test_a_faint_target_on_patchy_ground_is_found(planted):
    rng = np.random.default_rng(1)
    cube = gaussian_filter(rng.normal(size=(40, 50, 21)), (3, 3, 2)) + 0.4
    cube += rng.normal(0, 0.001, cube.shape)
    for place in planted.LABELLED + planted.HIDDEN:
        cube[place] += 0.06 * (SPECTRA[0] - cube[place])
    find_targets(
        planted.variant("patchy.tif", cube), planted.labels, output_map=planted.folder / "a.tif"
    )
    assert planted.found_in(planted.folder / "a.tif")


def test_a_bags_score_is_its_best_on_the_map(planted, draw):
    tables = []
    model = learn_signature(planted.raster, planted.labels, write_bags=tables.append)
    best = draw(planted.raster, model)[tuple(np.transpose(planted.LABELLED))]
    assert tables[0]["score"].to_numpy() == pytest.approx(best, abs=1e-4)


@pytest.mark.parametrize("method", ["auto", "efumi"])
@pytest.mark.parametrize("change", CHANGES)
def test_a_change_of_gain_or_offset_is_undone(planted, draw, log, method, change):
    model = learn_signature(planted.raster, planted.labels, LearnOptions(method))
    own = draw(planted.raster, model, progress=log.progress)
    assert not log.said("gain and offset")
    changed = planted.variant("other.tif", CHANGES[change](planted.cube))
    np.testing.assert_allclose(draw(changed, model, progress=log.progress), own, atol=1e-4)
    assert not log.warnings


def test_other_ground_in_other_light_is_mapped_against_its_own_background(planted, draw, log):
    model, rng = learn_signature(planted.raster, planted.labels), np.random.default_rng(5)
    cube = mixtures(2000, rng).reshape(40, 50, 21)
    cube[:, 25:] = 0.7 * SPECTRA[1] + 0.3 * cube[:, 25:]
    for place in planted.LABELLED + planted.HIDDEN:
        cube[place] += 0.5 * (SPECTRA[0] - cube[place])
    draw(np.moveaxis(CHANGES["haze"](cube), -1, 0), model, progress=log.progress)
    assert planted.found_in(planted.folder / "map.tif")
    assert log.said("its own background is used")
    assert not log.said("gain and offset")


def test_a_model_of_version_1_is_not_calibrated(planted, draw, log):
    changed = planted.variant("other.tif", CHANGES["offset"](planted.cube))
    draw(changed, SAMPLES / "model-v1-auto.json", progress=log.progress)
    assert not log.said("gain and offset")
    assert log.said("its own background is used")


@pytest.mark.parametrize("limit", [Limit(top_n=12), Limit(), Limit(threshold=0.2)])
def test_a_rejected_detection_has_no_rank_and_takes_no_place(planted, limit):
    rejected = [shapely.box(c, r, c + 1, r + 1) for r, c in planted.HIDDEN[2:]]  # which score high
    labels = Labels(planted.labels.features, reviewed=on_map(rejected, review=["rejected"] * 2))
    table = find_targets(planted.raster, labels, limit=limit, with_crs=False).detections
    ranked = table[table["rank"].notna()]
    assert ranked["rank"].tolist() == list(range(1, (limit.top_n or len(ranked)) + 1))
    assert not ranked.intersects(shapely.union_all(labels.reviewed.geometry).buffer(-0.1)).any()
    assert table["review"][len(ranked) :].tolist() == ["rejected"] * 2
