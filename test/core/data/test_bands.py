import numpy as np
import pytest
from bagsight.core.data.bands import Bands, list_numbers


@pytest.mark.parametrize("unit", [1, 1e-3, 1e-6, 1e-9])
@pytest.mark.parametrize("widths_in_nm", [False, True])
def test_the_unit_is_told_by_size(unit, widths_in_nm):
    centres, widths = np.array([450.0, 860, 2200]), np.array([10.0, 20, 90])
    bands = Bands.at(centres * unit, widths * (1 if widths_in_nm else unit))
    assert bands.wavelengths == pytest.approx(centres)
    assert bands.widths == pytest.approx(widths)


def test_numbers_are_listed_as_ranges():
    assert list_numbers([9, 1, 2, 3, 11, 12]) == "1-3, 9, 11-12"
