import contextlib

import numpy as np
import pytest
from bagsight.core.data.bands import Bands, list_numbers
from bagsight.core.errors import BagsightError
from bagsight.core.io.raster.band_lists import named_bands
from bagsight.test.scenes import WAVELENGTHS
from hypothesis import given, settings
from hypothesis import strategies as st

BANDS = Bands(21, np.arange(21) + 1, WAVELENGTHS)


def named(text, bands=BANDS):
    return bands.numbers[named_bands(text, bands)].tolist()


@pytest.mark.parametrize(
    ("text", "numbers"),
    [
        ("", []),
        ("1-4, 1340-1500 nm", [1, 2, 3, 4, 11, 12]),
        (" 3 ;5,7, ", [3, 5, 7]),
        ("4 to 2", [2, 3, 4]),
        ("1.3\u20131.45 µm", [10, 11]),
        ("1300NM - 1.4um", [10, 11]),
        ("1390 nm", [11]),
        ("1,2,1340-1450nm", [1, 2, 11]),
    ],
)
def test_reads(text, numbers):
    assert named(text) == numbers


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1340-1450", "add the unit"),
        ("0-3", "1 to 21"),
        ("1.5", "1 to 21"),
        ("water", "Cannot read 'water'"),
        ("9000 nm", "400-2400 nm"),
        ("1,3-1,45 µm", "decimal"),
    ],
)
def test_refuses(text, message):
    with pytest.raises(BagsightError, match=message):
        named(text)


def test_wavelengths_need_a_raster_that_has_them():
    with pytest.raises(BagsightError, match="states no wavelengths"):
        named("400-500 nm", Bands(3, np.arange(3) + 1))


@given(st.sets(st.integers(1, 21)))
def test_reads_what_the_log_prints(numbers):
    assert named(list_numbers(numbers)) == sorted(numbers)


@settings(max_examples=300)
@given(st.text("0123456789-,;. nmuµ", max_size=14))
def test_any_text_gives_bands_or_a_plain_error(text):
    with contextlib.suppress(BagsightError):
        assert set(named(text)) <= set(BANDS.numbers)
