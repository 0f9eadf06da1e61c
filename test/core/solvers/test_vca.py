import numpy as np
import pytest
from bagsight.core.solvers.unmixing import vca
from bagsight.test.scenes import SPECTRA


@pytest.mark.parametrize("seed", range(5))
def test_finds_the_pure_pixels(seed):
    rng = np.random.default_rng(seed)
    pixels = np.vstack([rng.dirichlet(np.ones(4), 300) @ SPECTRA, SPECTRA])
    gaps = np.linalg.norm(vca(pixels, 4, rng)[:, None] - SPECTRA, axis=-1)
    assert gaps.min(axis=0) == pytest.approx(0, abs=1e-9)


def test_one_endmember_is_the_mean():
    assert vca(SPECTRA, 1, np.random.default_rng(0))[0] == pytest.approx(SPECTRA.mean(axis=0))
