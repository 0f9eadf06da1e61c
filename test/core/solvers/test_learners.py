"""What every row of the table of learners must do."""

import numpy as np
import pytest
from bagsight.core.data.bags import Bags, ClassBags
from bagsight.core.data.options import LearnOptions
from bagsight.core.solvers.learners import LEARNERS, methods
from bagsight.test.scenes import SPECTRA, angle, mixed_bags

pytestmark = pytest.mark.parametrize("method", methods())


def learn(method, bags):
    (fit,) = LEARNERS[method].learn(ClassBags.only(bags), LearnOptions(method))
    assert type(fit.detector) is LEARNERS[method].kind
    return fit.detector.spectra[0], bags.background


def changed(bags, change):
    return Bags.of(tuple(map(change, bags.positive)), change(bags.negative))


@pytest.mark.parametrize(("count", "size"), [(4, 40), (1, 40), (3, 1)])
def test_points_at_the_target(method, count, size):
    spectrum, background = learn(method, mixed_bags(shares=(0.8,), count=count, size=size))
    assert angle(background.whiten(spectrum), background.whiten(SPECTRA[0])) < 0.4


@pytest.mark.parametrize("scale", [1e-6, 1e4])
def test_does_not_depend_on_units(method, scale):
    bags = mixed_bags()
    scaled = learn(method, changed(bags, lambda pixels: pixels * scale))[0]
    assert scaled / scale == pytest.approx(learn(method, bags)[0], rel=1e-6)


def test_does_not_depend_on_band_order(method):
    bags, order = mixed_bags(), np.random.default_rng(0).permutation(SPECTRA.shape[1])
    shuffled = learn(method, changed(bags, lambda pixels: pixels[:, order]))[0]
    tolerance = 1e-3 if method == "auto" else 1e-6  # some of its guesses prefer a smooth spectrum
    assert shuffled == pytest.approx(learn(method, bags)[0][order], rel=tolerance)


@pytest.mark.parametrize(
    ("bands", "negatives"), [([10, 10, 1, 1, 5, 17], 400), (slice(None), 8), ([1, 10], 400)]
)
def test_survives_duplicate_bands_few_negatives_and_few_bands(method, bands, negatives):
    bags = changed(
        mixed_bags(shares=(0.9,) * 5, size=8, negatives=negatives), lambda p: p[:, bands]
    )
    spectrum, background = learn(method, bags)
    assert angle(background.whiten(spectrum), background.whiten(SPECTRA[0, bands])) < 0.4
