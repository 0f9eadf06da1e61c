import numpy as np
import pytest
from bagsight.core.data.background import SHRINKAGE, Background, Moments
from bagsight.core.errors import BagsightError
from bagsight.test.scenes import mixtures
from hypothesis import given
from hypothesis import strategies as st

PIXELS = mixtures(300, np.random.default_rng(0))


@given(st.lists(st.integers(0, 300), max_size=8), st.sampled_from([0, 1e6]))
def test_blocks_give_numpys_statistics(cuts, offset):
    sums = Moments(PIXELS.shape[1])
    for part in np.split(PIXELS + offset, sorted(cuts)):
        own = Moments.of(part[:3])
        own.add(part[3:])
        sums.merge(own.table)
    background = sums.background()
    plain = np.cov(PIXELS.T)
    ridge = SHRINKAGE * np.diag(plain.diagonal())
    assert background.mean - offset == pytest.approx(PIXELS.mean(axis=0), abs=1e-8)
    assert background.covariance == pytest.approx(plain + ridge, abs=1e-10)


def test_whitening_gives_unit_covariance():
    background = Background.estimate(PIXELS)
    whitened = background.whitener.T @ background.covariance @ background.whitener
    assert whitened == pytest.approx(np.eye(len(whitened)), abs=1e-9)


@pytest.mark.parametrize("count", [0, 1, 5])
def test_a_background_without_variation_is_refused(count):
    with pytest.raises(BagsightError, match=f"{count} valid pixels"):
        Background.estimate(np.ones((count, 3)))
