"""A second opinion on which pixels are the target, and a plane that follows it.

eMIL sees only a bag's mean and spread. Clutter can widen the positive bags as well as the target
does, and the best plane may then score the target no higher than the ground, or lower.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import cast

import numpy as np

from ...data.arrays import Floats, Indices
from ...data.bags import MAX_LUCK, Bags, Diagnosis, Stack
from ..auto.learner import learn_ensemble, likeliest_rows
from .optimisers import is_upright, plane_along
from .problem import Setup, Task

# A plane misses the target if this share of the witnesses score under so many of the ground's
# deviations above its mean.
MOST_WITNESSES, LEAST_LIFT = 0.75, 1.0


@dataclass(frozen=True, eq=False)
class Witnesses:
    """The row of each positive bag's likeliest pixel, and the evidence that they are a target."""

    rows: Indices
    diagnosis: Diagnosis

    @classmethod
    def of(cls, task: Task) -> Witnesses:
        """Have the automatic method pick them."""
        positive, negative = task.bags.select(task.positive), task.bags.select(~task.positive)
        bags = Bags.of(positive.split(), negative.rows)
        ensemble, diagnosis = learn_ensemble(bags, task.options.seed)
        return cls(likeliest_rows(ensemble, bags), diagnosis)

    def overrule(self, plane: Floats, setup: Setup) -> bool:
        """Whether they agree on a target that the plane takes for ground."""
        scores = setup.positive.rows[self.rows] @ plane[:-1]
        ground = cast(Stack, setup.negative).rows @ plane[:-1]
        is_missed = np.quantile(scores, MOST_WITNESSES) < LEAST_LIFT * ground.std()
        if not (is_missed and self.diagnosis.has_evidence):
            return False
        # Witnesses can be clutter too. If their own plane is upside down, they must be past luck.
        return is_upright(self.plane(setup), setup) or cast(float, self.diagnosis.luck) <= MAX_LUCK

    def plane(self, setup: Setup) -> Floats:
        """Return the plane that faces their mean."""
        return plane_along(setup.problem, setup.positive.rows[self.rows].mean(axis=0))
