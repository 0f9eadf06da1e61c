"""What `find_anomalies` lists in a stack of dates."""

import numpy as np
import pytest
from bagsight import ArrayCube, BagsightError, Dates, Limit, MaskedCube, find_anomalies
from bagsight.core.solvers.change import fit_alteration
from bagsight.test.scenes import CRS, GRID, SPECTRA, read_map
from rasterio.features import rasterize
from scipy import ndimage, stats

SHAPE = 60, 70
PATCHES = np.s_[10:18, 10:16], np.s_[40:44, 50:53]


def ground():
    rng = np.random.default_rng(0)
    shares = np.exp(6 * ndimage.gaussian_filter(rng.normal(size=(*SHAPE, 3)), (2, 2, 0)))
    return shares @ SPECTRA[1:] / 3


def seen(image, seed):
    """Return an image in some light of its own, with noise."""
    rng = np.random.default_rng(seed)
    noisy = image + rng.normal(0, 0.004, image.shape)
    return noisy * rng.uniform(0.7, 1.3, 21) + rng.uniform(0, 0.1, 21)


def changed():
    image, truth = ground(), np.zeros(SHAPE, bool)
    for patch in PATCHES:
        image[patch], truth[patch] = SPECTRA[0], True
    return image, truth


def stack(*images):
    first, *further = (ArrayCube(np.moveaxis(one, -1, 0), GRID, CRS) for one in images)
    return Dates(first, further)


def listed(found):
    return rasterize(found.geometry, SHAPE, transform=GRID) > 0


@pytest.mark.parametrize("kind", ["other light", "other sensor", "the same pixels", "three dates"])
def test_the_patches_that_changed_are_listed_with_their_areas(kind):
    before, (after, truth) = ground(), changed()
    images = {
        "other light": [seen(before, 1), seen(after, 2)],
        "other sensor": [seen(before, 1), 1e4 * seen(after, 2).reshape(*SHAPE, 7, 3).mean(-1)],
        "the same pixels": [before, after],
        "three dates": [seen(before, 1), seen(after, 2), seen(before, 3)],
    }[kind]
    found = find_anomalies(stack(*images))
    assert np.array_equal(listed(found), truth)
    assert found["area_m2"].tolist() == pytest.approx([48 * 4, 12 * 4], rel=0.01)


@pytest.mark.parametrize("shift", [None, 0, 0.4])
def test_no_change_lists_nothing(shift):
    before = seen(ground(), 1)
    moved = ndimage.shift(ground(), (shift or 0, 0, 0), order=1, mode="nearest")
    found = find_anomalies(stack(before, before if shift is None else seen(moved, 2)))
    assert found.empty


def test_a_flood_over_most_of_the_ground_is_the_change():
    flooded, truth = ground(), np.zeros(SHAPE, bool)
    flooded[:36], truth[:36] = 0.02, True
    found = find_anomalies(stack(seen(ground(), 1), seen(flooded, 2)))
    assert np.mean(listed(found) == truth) > 0.9
    assert not listed(found)[~truth].any()


def test_what_cloud_hides_is_no_change_but_other_dates_still_show_it(tmp_path, log):
    after, truth = changed()
    before, cloudy, last = seen(ground(), 1), seen(after, 2), seen(after, 3)
    cloudy[:25, :30] = np.nan
    mask = np.zeros(SHAPE)
    mask[-1] = 1
    masked = MaskedCube(stack(before, cloudy), mask=mask)
    found = find_anomalies(masked, output_map=tmp_path / "a.tif", progress=log.progress)
    assert found["pixels"].tolist() == [12]
    assert log.warned("about 18% of the ground")
    scores = read_map(tmp_path / "a.tif")
    assert not scores[:25, :30].any()
    assert np.isnan(scores[-1]).all()
    find_anomalies(masked, output_map=tmp_path / "b.tif", block_pixels=700)
    assert read_map(tmp_path / "b.tif") == pytest.approx(scores, abs=1e-3, nan_ok=True)
    assert np.array_equal(listed(find_anomalies(stack(before, cloudy, last))), truth)


def test_limits():
    dates = stack(seen(ground(), 1), seen(changed()[0], 2))
    assert find_anomalies(dates, Limit(1))["pixels"].tolist() == [48]
    assert find_anomalies(dates, Limit(threshold=1000)).empty


def test_dates_that_share_no_clear_ground_are_refused():
    before, after = seen(ground(), 1), seen(ground(), 2)
    before[:30] = after[30:] = np.nan
    with pytest.raises(BagsightError, match="No two dates"):
        find_anomalies(stack(before, after))


def test_the_variates_are_those_of_canonical_correlation():
    """Each band is a known pair of canonical variates, before the later date's are mixed."""
    rng, correlations = np.random.default_rng(0), np.array([0.95, 0.8, 0.6])
    before = rng.normal(size=(5000, 3))
    after = correlations * before + np.sqrt(1 - correlations**2) * rng.normal(size=(5000, 3))
    pixels = np.hstack([before, 7 + after @ rng.normal(size=(3, 3))])
    squares = np.sum(fit_alteration(pixels, np.repeat([0, 1], 3)).variates(pixels) ** 2, axis=1)
    expected = np.sum((before - after) ** 2 / (2 * (1 - correlations)), axis=1)
    assert stats.spearmanr(squares, expected)[0] > 0.9
    assert np.median(squares) == pytest.approx(stats.chi2.median(3), rel=0.25)
