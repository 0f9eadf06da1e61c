from dataclasses import replace

import numpy as np
import pytest
from bagsight.core.data.bands import Bands
from bagsight.core.transfer.resampling import resampling
from hypothesis import given
from hypothesis import strategies as st
from spectral import BandResampler


def bands(*wavelengths, width=None):
    return Bands.at(np.array(wavelengths, float), width and np.full(len(wavelengths), float(width)))


def picked(source, target):
    link = resampling(source, target)
    assert link.is_exact
    return link.weights.indices.tolist()


def test_wavelengths_decide_over_position():
    target = bands(400, 500, 600, 700).select([0, 2, 3])
    assert picked(bands(700.4, 600, 500, 400), target) == [3, 1, 0]


def test_two_bands_at_one_wavelength_stay_apart():
    overlapping = bands(400, 500, 500, 600)
    assert picked(overlapping, overlapping) == [0, 1, 2, 3]


def test_numbers_serve_without_wavelengths():
    target = bands(400, 500, 600, 700).select([0, 2, 3])
    assert picked(Bands(4, np.arange(4) + 1), target) == [0, 2, 3]


@pytest.mark.parametrize("width", [10, 40])
def test_a_band_averages_over_its_width(width):
    """A Gaussian line seen through a Gaussian band is a wider one, of the same area."""
    fine, target = bands(*range(350, 1000)), bands(*np.arange(603.3, 800, 17), width=width)
    wide = np.hypot(30, width)
    line, expected = (
        30 / w * np.exp(-4 * np.log(2) * ((b.wavelengths - 700) / w) ** 2)
        for b, w in ((fine, 30), (target, wide))
    )
    ours = resampling(fine, target).weights @ line
    assert ours == pytest.approx(expected, abs=3e-3)
    # Spectral Python cuts the response off at half its height, so it blurs less.
    theirs = BandResampler(fine.wavelengths, target.wavelengths, None, target.widths)(line)
    assert np.corrcoef(ours, theirs)[0, 1] > 0.98


def test_nothing_is_made_up_past_the_ends_or_across_a_gap():
    source = bands(*range(500, 530, 2), *range(700, 730, 2))
    assert resampling(source, bands(490, 505, 600, 711, 740, width=3)).covered.tolist() == [1, 3]


@given(st.integers(0, 999))
def test_the_order_of_bands_does_not_matter_and_a_slope_is_kept(seed):
    rng = np.random.default_rng(seed)
    source = bands(*400 + rng.uniform(2, 4, 200).cumsum())
    target = bands(*rng.uniform(300, 1100, 30), width=rng.uniform(3, 20))
    shuffled = replace(
        source, wavelengths=rng.permutation(source.wavelengths), numbers=np.ones(200, int)
    )
    for known in (source, shuffled):
        link = resampling(known, target)
        centres = target.wavelengths[link.covered]
        assert source.wavelengths.min() < centres.min() < centres.max() < source.wavelengths.max()
        assert link.weights.min() >= 0
        assert link.weights @ np.ones(200) == pytest.approx(1)
        assert link.weights @ known.wavelengths == pytest.approx(centres, abs=target.widths[0] / 5)
