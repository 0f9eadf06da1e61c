from itertools import product

import numpy as np
import pytest
from bagsight.core.data.arrays import unit_length
from bagsight.core.data.background import Background
from bagsight.core.data.options import LearnOptions
from bagsight.core.solvers.mi_ace import best_direction, learn_mi_smf
from bagsight.test.scenes import mixed_bags


@pytest.mark.parametrize("cosine", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_reaches_the_optimum_found_by_trying_every_choice_of_pixels(seed, cosine):
    bags = mixed_bags(seed, shares=(0.05,), size=7, count=3)
    background = Background.estimate(bags.negative)

    def whiten(pixels):
        return unit_length(background.whiten(pixels)) if cosine else background.whiten(pixels)

    choices = np.array(list(product(*map(whiten, bags.positive)))).mean(axis=1)
    best = np.linalg.norm(choices - whiten(bags.negative).mean(axis=0), axis=1).max()
    ascent = best_direction(bags, background, cosine)
    assert ascent.history[-1] == pytest.approx(best)
    assert (np.diff(ascent.history) >= -1e-12).all()


def test_mi_smf_leads_from_the_mean_to_the_picked_pixels():
    bags = mixed_bags(shares=(0.4,), size=1500)  # more pixels than are tried as starts
    background = Background.estimate(bags.negative)
    signature = learn_mi_smf(bags, background, LearnOptions()).detector
    assert signature.kind == "direction"
    assert signature.spectra[0] == pytest.approx(np.mean([b[0] for b in bags.positive], 0))
