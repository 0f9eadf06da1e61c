"""Labelled bags and the user's options, and the optimisation problem that they pose."""

from dataclasses import dataclass, replace

import numpy as np

from ...data.arrays import Flags
from ...data.options import EmilOptions
from ...data.stack import Stack
from ...progress import Progress
from .features import Features, learn_features
from .problem import Ellipsoids, Problem

PAPER_KAPPA = 1.0
PIXEL_KAPPA = 6.0
USUAL_PENALTY = 0.05  # times (1 + κ)², since scores grow with κ


@dataclass(frozen=True, eq=False)
class Posed:
    """A problem, the space that it lies in, and the positive bags' pixels there."""

    problem: Problem
    features: Features
    positive: Stack


@dataclass(frozen=True, eq=False)
class Task:
    bags: Stack
    positive: Flags
    options: EmilOptions
    pixels: bool

    def select(self, bags: Flags) -> "Task":
        return replace(self, bags=self.bags.select(bags), positive=self.positive[bags])

    def pose(self, progress: Progress) -> Posed:
        """Set up the problem, at the λ that was asked for or else the usual one."""
        features, bags = learn_features(
            self.bags, self.positive, self.options, self.pixels, progress.part(0, 0.6)
        )
        kappa = self.options.kappa_or(PIXEL_KAPPA if self.pixels else PAPER_KAPPA)
        penalty = self.options.penalty or USUAL_PENALTY * (1 + kappa) ** 2
        ellipsoids = Ellipsoids.of(bags, progress.part(0.6, 1))
        problem = Problem(ellipsoids, np.where(self.positive, 1.0, -1.0), penalty, kappa)
        return Posed(problem, features, bags.select(self.positive))
