"""How right a class map will be, judged by fields that its classifier did not learn from."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ...data.arrays import Floats, Indices
from ...data.bags import Bags
from ...progress import steps
from ..auto.views import centrality, spread
from ..things import Thing
from .detector import Cover, chance_scorer, class_numbers, mean_certainty
from .expectation import Calibration, Expectation
from .fields import fields_of
from .fitting import Training

FOLDS = 8
TESTED_PIXELS, BAG_PIXELS, SCENE_PIXELS = 6000, 150, 5000
# The two halves of a class's only field agree better than other fields would: on nine scenes,
# those got about this share of the halves' accuracy, on the ground that was given any class.
ONE_FIELD = 0.65
# Only the pixels that were taken for a thing can test it, and its edges and its other paints were
# not. Of real objects in 15 tasks, this share of what the test promised was found.
OF_A_THING = 0.65
# Of a field's accuracy: the variance that is left even if all the labelled ones are right, and the
# share of a coin's variance that a class has. So set, 95% intervals held in 19 runs of 20.
LEAST_VARIANCE, COIN = 0.04, 0.8


@dataclass(frozen=True, eq=False)
class Trial:
    """What became of some pixels of each field, when that field was held out.

    Args:
        bags, rows: The pixels.
        weights: How well each speaks for its class. A rough bag's edge may be of another.
        doubts: The chance that each is known not to be of its class, on other grounds.
        chances: Each one's chance of each class.
        fields: How many fields each class has.
    """

    bags: Bags
    rows: Indices
    weights: Floats
    doubts: Floats
    chances: Floats
    fields: Indices

    @property
    def agreement(self) -> float:
        """The share that got their bag's class, doubted or not. Every class weighs the same."""
        return float(self._shares_right(self.chances, self.weights).mean())

    def assess(self, covers: list[Cover], knows_background: bool) -> list[Cover]:
        """Give the classes that were learned from all the fields their accuracy and certainty.

        The whole model knows one more field of a class than a held-out one did. So of the gap to
        its accuracy on the fields that it learned, it is credited with one field's share.
        """
        weights = _even(self.weights * (1 - self.doubts) + 1e-12, self._classes)
        held_out = self._shares_right(self.chances, weights)
        learned = self._shares_right(_chances(self.bags, covers, self.rows), weights)
        credited = held_out + (learned - held_out) / self.fields
        accuracies = np.where(self.fields > 1, credited, ONE_FIELD * held_out)
        accuracies[[one.is_thing for one in covers]] *= OF_A_THING
        calibration = Calibration.fit(
            self.chances.max(axis=1), weights, float(accuracies.mean()), knows_background
        )
        sure = [replace(one, calibration=calibration) for one in covers]
        scene = spread(self.bags.scene, SCENE_PIXELS)
        calibration = replace(calibration, usual=mean_certainty(sure, scene))
        if not knows_background:  # a few pixels reach little of their class, and cannot show it
            classed = np.mean(class_numbers(chance_scorer(covers).alone(scene)[:, :-1]) > 0)
            accuracies[self.fields == 1] *= classed
        variances = (COIN * accuracies * (1 - accuracies) + LEAST_VARIANCE) / self.fields
        figures = zip(accuracies.tolist(), np.sqrt(variances).tolist(), self.fields.tolist())
        return [
            replace(one, expected=Expectation(*own), calibration=calibration)
            for one, own in zip(covers, figures)
        ]

    @property
    def _classes(self) -> Indices:
        return self.bags.table["class"][self.rows]

    def _shares_right(self, chances: Floats, weights: Floats) -> Floats:
        is_right = class_numbers(chances) == self._classes + 1
        return np.minimum(np.bincount(self._classes, weights * is_right), 1)


def hold_out(
    bags: Bags,
    training: Training,
    things: dict[int, Thing],
    doubts: Floats,
    rng: np.random.Generator,
) -> Trial:
    """Fit the classifier again without each fold of fields, and classify some of their pixels."""
    fields, counts = fields_of(bags, training.axes.place, things)
    rows, weights = _tested(bags, things, rng)
    folds = np.full(len(bags.pixels), -1)
    folds[: len(fields)] = fields % FOLDS
    chances = np.zeros((len(rows), len(counts)))
    for fold in steps(np.unique(folds[rows])):
        is_held = folds[rows] == fold
        chances[is_held] = _chances(bags, training.without(folds == fold).fit(rng), rows[is_held])
    return Trial(bags, rows, weights, doubts[rows], chances, counts)


def _tested(
    bags: Bags, things: dict[int, Thing], rng: np.random.Generator
) -> tuple[Indices, Floats]:
    """Choose some rows of each bag, and give them weights that sum to 1 in each class."""
    stack, weights = bags.stack, np.square(centrality(bags), dtype=float)
    for thing in things.values():  # the rest of its bags is ground
        weights[thing.rows] = 0
        weights[thing.own] = 1
    most = np.clip(TESTED_PIXELS // len(stack), 1, BAG_PIXELS)
    order = np.where(weights > 0, rng.random(len(weights)), -1)
    rows = np.flatnonzero((stack.ranks(order) < most) & (weights > 0))
    owners, classes = bags.positive_owners[rows], bags.table["class"][rows]
    weights = weights[rows] * np.sqrt(stack.sizes[owners]) / np.bincount(owners)[owners]
    return rows, _even(weights, classes)


def _even(weights: Floats, classes: Indices) -> Floats:
    return weights / np.bincount(classes, weights)[classes]


def _chances(bags: Bags, covers: list[Cover], rows: Indices) -> Floats:
    return bags.patches.scores(chance_scorer(covers), rows)[:, :-1]
