import numpy as np
import pytest
from bagsight.core.data.bands import Bands, list_numbers
from bagsight.core.errors import BagsightError


def bands(*wavelengths):
    return Bands(len(wavelengths), np.arange(len(wavelengths)) + 1, np.array(wavelengths, float))


MODEL = bands(400, 500, 600, 700).select([0, 2, 3])


def test_wavelengths_decide_over_position():
    assert list(MODEL.positions_in(bands(700.4, 600, 500, 400))) == [3, 1, 0]
    assert list(MODEL.positions_in(bands(400, 600, 700))) == [0, 1, 2]


def test_two_bands_at_one_wavelength_stay_apart():
    overlapping = bands(400, 500, 500, 600)
    assert list(overlapping.positions_in(overlapping)) == [0, 1, 2, 3]


def test_position_serves_without_wavelengths():
    assert list(MODEL.positions_in(Bands(4, np.arange(4) + 1))) == [0, 2, 3]


@pytest.mark.parametrize(
    ("other", "described"),
    [(bands(900, 1000, 1100, 1200), "900-1200 nm"), (Bands(3, np.arange(3) + 1), "3 bands")],
)
def test_other_bands_are_refused_with_both_ranges(other, described):
    with pytest.raises(BagsightError, match=f"400-700 nm.*{described}"):
        MODEL.positions_in(other)


def test_numbers_are_listed_as_ranges():
    assert list_numbers([9, 1, 2, 3, 11, 12]) == "1-3, 9, 11-12"
