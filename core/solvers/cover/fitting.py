"""From cleaned examples to a classifier, with all of the fields or with some left out."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ...data.arrays import Flags, Floats
from ...data.blas import times
from ..kernel import Kernel
from .axes import Axes, within_class_whitener
from .change import Change
from .detector import Cover
from .examples import Examples
from .ridge import distances_to, kernel_width, normal_equations, solve, terms_of

# A pixel gets no class if it is too far from all of them. Take the distance within which nine in
# ten of a class's pixels lie from its other bags: the limit is REACH times that. If more than
# OTHER_COVER of the scene lies beyond SHORT_REACH times it, the scene has cover with no label, and
# that shorter limit is used.
REACH, SHORT_REACH, OTHER_COVER = 2.25, 1.6, 0.08
# Changed and unchanged ground are each of many kinds. On Taizhou, REACH gave a kappa of 0.87, this
# 0.93, and no limit 0.94.
CHANGE_REACH = 4.0
LEAST_GAP = 0.2  # in a scene whose pixels lie about 1 from their mean


@dataclass(frozen=True, eq=False)
class Group:
    """Classes that one classifier tells apart, with their examples.

    The classes are counted from 0 here, and `numbers` has each one's place among all. If the
    ground's change counts, they are all classes that `have_changed`, or all that have not.
    """

    numbers: list[int]
    examples: Examples
    spectra: list[Floats]
    are_things: bool = False
    have_changed: bool = False


@dataclass(frozen=True, eq=False)
class Training:
    """All that the classifier is fitted from.

    Args:
        axes, scene: The coordinates of the examples, and a sample of the scene in those.
        groups: The land cover, in one group or two, and then any things.
        spectral: How many of the coordinates are the scene's own. Those of things come after them.
        change: What parts two groups of land cover.
    """

    axes: Axes
    scene: Floats
    groups: list[Group]
    spectral: int
    change: Change | None

    def without(self, is_left_out: Flags) -> Training:
        """Leave out the examples at some flagged rows of the bags, but never a whole class."""
        groups = []
        for group in self.groups:
            examples = group.examples
            is_kept = ~is_left_out[examples.rows]
            is_kept |= ~np.isin(examples.classes, examples.classes[is_kept])
            groups.append(replace(group, examples=examples.select(is_kept)))
        return replace(self, groups=groups)

    def fit(self, rng: np.random.Generator) -> list[Cover]:
        """Fit a classifier for each group, on its own landmarks of one kernel."""
        turn = self._turn()
        each = [
            replace(one.examples, points=times(one.examples.points, turn)) for one in self.groups
        ]
        marks = [examples.landmarks(rng) for examples in each]
        width, scene = kernel_width(marks[0].points), times(self.scene, turn)
        landmarks = np.vstack([one.points for one in marks]) / width
        kernel = Kernel(self.axes.centre, self.axes.projection @ turn / width, landmarks)
        covers, first = {}, 0
        for group, examples, own in zip(self.groups, each, marks):
            count = len(group.numbers)
            terms, mixing = terms_of(examples.points, own.points, width)
            sums = normal_equations(terms, examples.shares, examples.classes, count)
            solution = solve(sums, count)
            reaches = self._reaches(group, examples, own, scene) / width
            for at, number in enumerate(group.numbers):
                weights = np.zeros(len(landmarks))
                weights[first : first + len(own)] = mixing @ solution[:-1, at]
                covers[number] = Cover(
                    kernel,
                    weights,
                    float(solution[-1, at]),
                    first + np.flatnonzero(own.classes == at),
                    float(reaches[at]),
                    group.spectra[at],
                    group.are_things,
                    self.change,
                    group.have_changed,
                )
            first += len(own)
        return [covers[number] for number in sorted(covers)]

    def _turn(self) -> Floats:
        """A lone class has no rival, and must stand out from any ground in any direction."""
        classes = [
            group.examples.select(group.examples.classes == number)
            for group in self.groups
            if not group.are_things
            for number in range(len(group.numbers))
        ]
        if len(classes) < 2:
            return np.eye(self.scene.shape[1])
        return within_class_whitener(classes, self.scene, self.spectral)

    def _reaches(self, group: Group, examples: Examples, marks: Examples, scene: Floats) -> Floats:
        count = len(group.numbers)
        gaps = np.array([_usual_gap(examples, marks, number) for number in range(count)])
        if group.are_things:
            return gaps * REACH
        if self.change:
            return gaps * CHANGE_REACH
        is_own = marks.classes < count
        distances = distances_to(scene, marks.points[is_own]) / gaps[marks.classes[is_own]]
        has_other_cover = np.mean(distances.min(axis=1) > SHORT_REACH) > OTHER_COVER
        return gaps * (SHORT_REACH if has_other_cover else REACH)


def _usual_gap(examples: Examples, marks: Examples, number: int) -> float:
    """Go by how far the class's pixels lie from its landmarks in other bags, if it has any."""
    own, theirs = examples.select(examples.classes == number), marks.select(marks.classes == number)
    distances = distances_to(own.points, theirs.points)
    is_apart = own.bags[:, None] != theirs.bags
    held_out = np.where(is_apart, distances, np.inf).min(axis=1)
    gaps = np.where(is_apart.any(axis=1), held_out, np.median(distances, axis=1))
    order = np.argsort(gaps)
    far = gaps[order][np.searchsorted(np.cumsum(own.shares[order]), 0.9)]
    return max(float(far), LEAST_GAP)
