"""How amounts are written in messages."""

import pytest
from bagsight.core.log import figure


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (14_382.4, "14,382"),
        (1.2e7, "12,000,000"),
        (999.96, "1,000"),
        (100, "100"),
        (4.0, "4"),
        (0.123456, "0.1235"),
        (0.00004, "0.00004"),
        (0, "0"),
    ],
)
def test_an_amount_never_has_an_exponent(value, text):
    assert figure(value) == text
