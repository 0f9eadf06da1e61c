import numpy as np
import pytest
from bagsight.core.data.bags import Stack
from bagsight.core.solvers.emil.problem import Ellipsoids, Problem


@pytest.fixture(scope="session")
def problem_of():
    """Make a problem in five dimensions, whose bags have from one pixel to many."""

    def make(seed, penalty=0.1, kappa=1.0, lift=3.0, count=24):
        rng = np.random.default_rng(seed)
        bags = [rng.normal(size=(size, 5)) for size in np.resize([1, 2, 4, 5, 12], count)]
        labels = np.resize([1.0, -1.0, -1.0], count)
        for bag, label in zip(bags, labels):
            bag[0, :2] += lift * (label > 0)
        return Problem(Ellipsoids.of(Stack.of(bags)), labels, penalty, kappa), bags

    return make
