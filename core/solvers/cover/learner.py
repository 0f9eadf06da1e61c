"""Land cover from rough polygons: find the pixels that belong, and then classify by them.

The classifier is kernel ridge regression on the classes' indicators. docs/methods.md has the steps,
and the numbers below were set on other draws than those of `./dev bench cover`.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from ... import log
from ...data.arrays import Flags, Floats, Indices, RowFunction, thinned
from ...data.bags import NEGATIVE, NONE, Bags, ClassBags, Stack
from ...data.blas import times
from ...data.detector import Fit
from ...data.model import typical_spectrum
from ...data.space import SPACE_PIXELS, Space
from ...progress import advance
from ..auto.views import centrality, scene_rows, spread
from ..extent import ONE_DEVIATION, Extent, measure_extent
from ..kernel import Kernel
from ..rarity import Scenery, find_lift
from ..things import OF_THE_THING, Thing, find_things
from .detector import Cover, chances_of, distances_to

# Principal components tell the main kinds of ground apart, and the smoothest ones fields of crops.
COMPONENTS, SMOOTH_SHARE = 14, 0.12
MAX_PIXELS, BAG_PIXELS, SCENE_PIXELS = 12_000, 250, 3000
LANDMARKS, LEAST_PER_CLASS = 160, 16
RIDGE = 2e-3
FOLDS, ROUNDS, LEAST_TRUST = 8, 2, 0.03
# A pixel is a stray if it lies this many times as far from its class as is usual.
STRAY = 2.5
# A pixel gets no class if it is too far from all of them. Take the distance within which nine in
# ten of a class's pixels lie from its other bags: the limit is REACH times that. If more than
# OTHER_COVER of the scene lies beyond SHORT_REACH times it, the scene has cover with no label, and
# that shorter limit is used.
REACH, SHORT_REACH, OTHER_COVER = 2.25, 1.6, 0.08
LEAST_GAP = 0.2  # in a scene whose pixels lie about 1 from their mean
LOOK_ALIKES = 0.05  # of the scene: the part most like a thing, which counts as much as the whole
# Ground is unlike a class if it scores under this share of the class's median, and so far below it.
UNLIKE, UNLIKE_DEVIATIONS = 0.25, 2.0
DOUBTED = 0.15  # a bag is named if the others bear out less than this share of it
BRIGHTER = 2.5  # times, as cloud is


@dataclass(frozen=True)
class CoverOptions:
    seed: int = 0


@dataclass(frozen=True, eq=False)
class _Examples:
    """Pixels in the kernel's coordinates, with each one's class, bag and weight.

    The class after the last is that of the negative bags.
    """

    points: Floats
    classes: Indices
    bags: Indices
    weights: Floats

    def select(self, rows: Flags | Indices, trust: Floats | float = 1.0) -> _Examples:
        weights = self.weights * trust
        return _Examples(self.points[rows], self.classes[rows], self.bags[rows], weights[rows])

    def with_negatives(self, points: Floats, number: int) -> _Examples:
        """Add points that lie in no bag, as one more class."""
        return _Examples(
            np.vstack([self.points, points]),
            np.r_[self.classes, np.full(len(points), number)],
            np.r_[self.bags, np.full(len(points), NONE)],
            np.r_[self.weights, np.ones(len(points))],
        )

    @property
    def shares(self) -> Floats:
        """The weights, scaled so that every class counts alike."""
        even = self.weights / np.bincount(self.classes, self.weights)[self.classes]
        return even / even.sum()

    def landmarks(self, rng: np.random.Generator) -> _Examples:
        """Draw as many from each class, by their weights."""
        present, drawn = np.unique(self.classes), []
        for rows in (np.flatnonzero(self.classes == number) for number in present):
            count = min(max(LANDMARKS // len(present), LEAST_PER_CLASS), len(rows))
            drawn.append(
                rng.choice(rows, count, False, self.weights[rows] / self.weights[rows].sum())
            )
        return self.select(np.concatenate(drawn))


@dataclass(frozen=True, eq=False)
class _Group:
    """Classes that one classifier tells apart, with their examples and landmarks (`marks`).

    The classes are counted from 0 here, and `numbers` has each one's place among all.
    """

    numbers: list[int]
    examples: _Examples
    marks: _Examples
    reaches: Floats
    spectra: list[Floats]
    are_things: bool


def learn_cover(classes: ClassBags, options: CoverOptions) -> list[Fit]:
    """Learn all the classes as one classifier, and warn of the bags that look wrong."""
    bags, names = classes.bags, classes.names
    rng, scenery = np.random.default_rng(options.seed), Scenery.of(bags)
    extent_of = cache(partial(measure_extent, bags))
    things = find_things(bags, scenery, names, extent_of)
    centre, projection = _axes(bags)
    axes = [thing.axis(bags, scenery.background) for thing in things.values()]
    projection = np.column_stack([projection, *axes])

    def place(pixels: Floats) -> Floats:
        return times(pixels - centre, projection)

    groups, agreed = [], np.zeros(len(bags.stack))
    if others := [k for k in range(len(names)) if k not in things]:
        unlike = np.empty(0, np.intp)
        if len(others) == 1 and not bags.is_labelled.any():
            lift = find_lift(bags, bags.positive_classes == others[0], scenery)
            if lift.is_clear:
                unlike = _unlike(extent_of(others[0]), is_minority=lift.squared > 1)
        group, agreed = _land_cover(bags, others, unlike, place, rng)
        groups.append(group)
    if things:
        groups.append(_things(bags, things, place, rng))
        for thing in things.values():
            agreed[bags.positive_owners[thing.own]] = 1
    advance(0.8)
    if things:
        log.assume(
            "These classes are taken for things that lie somewhere in their bags, and the rest "
            f"of those bags for plain ground: {log.list_some(names[k] for k in sorted(things))}."
        )
    doubted = [bags.names[at] for at in np.flatnonzero(agreed < DOUBTED)]
    log.warn_features("Bags are mostly unlike the others of their class", doubted)
    log.warn_features(
        "Bags are far brighter than others of their class. If they lie under cloud, exclude "
        "it, or the cloud is mapped as that class",
        _brightened(bags),
    )
    return [Fit(cover) for cover in _covers(groups, centre, projection)]


def _brightened(bags: Bags) -> list[object]:
    """Name the bags that outshine both the scene and their class's darkest, in most bands."""
    usual = typical_spectrum(thinned(bags.scene, 2000))
    if usual.min() <= 0:
        return []
    spectra = np.array([typical_spectrum(bag) for bag in bags.positive])
    levels, classes = np.median(spectra / usual, axis=1), bags.positive_classes
    darkest = np.array([levels[classes == k].min() for k in range(classes.max() + 1)])[classes]
    return [bags.names[at] for at in np.flatnonzero(levels > BRIGHTER * np.maximum(darkest, 0.8))]


def _unlike(extent: Extent, is_minority: bool) -> Indices:
    """Return the rows of the scene that score well under the pixels of a class.

    A class with no rival would otherwise take all the ground that its rough bags have any of.
    """
    middle, high = np.quantile(extent.scores, [0.5, ONE_DEVIATION])
    bar = min(UNLIKE * middle, middle - UNLIKE_DEVIATIONS * (high - middle))
    if is_minority:
        bar = max(bar, min(UNLIKE * middle, np.median(extent.scene_scores)))
    return extent.scene_rows[extent.scene_scores < bar]


def _land_cover(
    bags: Bags,
    numbers: list[int],
    unlike: Indices,
    place: RowFunction,
    rng: np.random.Generator,
) -> tuple[_Group, Floats]:
    """Find the pixels that belong to some classes, and what share of each bag they are.

    The `unlike` rows of the scene count as negative.
    """
    count = len(numbers)
    rows, facts = _labelled(bags, numbers, rng)
    labelled = _Examples(place(bags.pixels[rows]), *facts)
    trust, agreed = np.ones(len(rows)), np.ones(len(rows), bool)
    for done in range(ROUNDS):
        advance(0.7 * done / ROUNDS)
        trust, agreed = _trust(labelled, trust, count, rng)
    is_kept = ~_strays(labelled, trust, count, rng)
    examples = labelled.select(is_kept, trust).with_negatives(place(bags.pixels[unlike]), count)
    marks = examples.landmarks(rng)
    reaches = _reaches(examples, marks, place(spread(bags.scene, SCENE_PIXELS)), count)
    spectra = []
    for number in range(count):
        weights = labelled.weights * trust * is_kept * (labelled.classes == number)
        spectra.append(weights @ bags.pixels[rows] / weights.sum())
    is_positive = labelled.classes < count
    owners, size = labelled.bags[is_positive], len(bags.stack)
    borne_out = np.bincount(owners, (agreed & is_kept)[is_positive], size)
    shares = borne_out / np.maximum(np.bincount(owners, minlength=size), 1)
    return _Group(numbers, examples, marks, reaches, spectra, are_things=False), shares


def _things(
    bags: Bags, things: dict[int, Thing], place: RowFunction, rng: np.random.Generator
) -> _Group:
    """Set the pixels of some things against all ground, and above all against their look-alikes.

    The scene holds more of a rare thing too, but so little that the thing still wins.
    """
    count, every = len(things), np.arange(len(bags.pixels))
    own = [spread(thing.own, MAX_PIXELS // count) for thing in things.values()]
    scene = spread(every[bags.scene_rows], SPACE_PIXELS)
    for thing in things.values():
        if not thing.is_rare:
            scene = scene[thing.likeness(bags.pixels[scene]) <= OF_THE_THING]
    likeness = np.max([one.likeness(bags.pixels[scene]) for one in things.values()], axis=0)
    grounds = [
        scene,
        scene[likeness >= np.quantile(likeness, 1 - LOOK_ALIKES)],
        np.concatenate([thing.ground for thing in things.values()]),
        every[bags.negative_rows][bags.is_labelled],
    ]
    groups = own + [spread(rows, SCENE_PIXELS) for rows in grounds if len(rows)]
    rows, sizes = np.concatenate(groups), np.array([len(group) for group in groups])
    classes = np.repeat(np.minimum(np.arange(len(groups)), count), sizes)
    owners, weights = bags.table["bag"][rows], np.repeat(1 / sizes, sizes)
    examples = _Examples(place(bags.pixels[rows]), classes, owners, weights)
    marks = examples.landmarks(rng)
    reaches = np.array([REACH * _usual_gap(examples, marks, number) for number in range(count)])
    spectra = [bags.pixels[rows].mean(axis=0) for rows in own]
    return _Group([*things], examples, marks, reaches, spectra, are_things=True)


def _covers(groups: list[_Group], centre: Floats, projection: Floats) -> list[Cover]:
    """Fit a classifier for each group, on its own landmarks of one kernel."""
    scale, landmarks = _scale(groups[0].marks.points), [one.marks.points for one in groups]
    kernel = Kernel(centre, projection / scale, np.vstack(landmarks) / scale)
    covers, first = {}, 0
    for group in groups:
        examples, marks, count = group.examples, group.marks, len(group.numbers)
        terms, mixing = _terms(examples.points, marks.points, scale)
        solution = _solve(_sums(terms, examples.shares, examples.classes, count), count)
        for at, number in enumerate(group.numbers):
            weights = np.zeros(len(kernel.landmarks))
            weights[first : first + len(marks.points)] = mixing @ solution[:-1, at]
            own, bias = first + np.flatnonzero(marks.classes == at), float(solution[-1, at])
            reach, spectrum = float(group.reaches[at] / scale), group.spectra[at]
            covers[number] = Cover(kernel, weights, bias, own, reach, spectrum, group.are_things)
        first += len(marks.points)
    return [covers[number] for number in sorted(covers)]


def _axes(bags: Bags) -> tuple[Floats, Floats]:
    """Return the scene's mean, and what takes a pixel less that to the kernel's coordinates."""
    rows = np.r_[scene_rows(bags), spread(np.arange(len(bags.positive_pixels)), SCENE_PIXELS)]
    space = Space.estimate(bags.pixels[rows], bags.around(rows))
    covariance, (steps, axes) = space.background.covariance, space.components
    deviations = np.sqrt(covariance.diagonal())
    principal = np.linalg.eigh(covariance / np.outer(deviations, deviations))[1][:, ::-1]
    both = principal / deviations[:, None], space.background.whitener @ axes / steps
    parts = []
    for part, share in zip(both, (1 - SMOOTH_SHARE, SMOOTH_SHARE)):
        first = part[:, :COMPONENTS]
        parts.append(first * np.sqrt(share / np.trace(first.T @ covariance @ first)))
    return space.background.mean, np.hstack(parts)


def _labelled(
    bags: Bags, numbers: list[int], rng: np.random.Generator
) -> tuple[Indices, tuple[Indices, Indices, Floats]]:
    """Return a sample of the rows of some classes' bags, and each one's class, bag and weight.

    A large bag is not so many more witnesses, and the edge of any is the likeliest to be wrong.
    """
    table, weights = bags.table, np.ones(len(bags.pixels))
    weights[: len(bags.positive_pixels)] = 0.45 + 0.5 * centrality(bags)
    rows = np.flatnonzero((table["bag"] >= 0) & np.isin(table["class"], [*numbers, NEGATIVE]))
    rows = rows[np.argsort(table["bag"][rows], kind="stable")]
    stack = Stack(weights[rows], np.unique(table["bag"][rows], return_counts=True)[1])
    most = int(np.clip(MAX_PIXELS // len(stack), 1, BAG_PIXELS))
    weights[rows] *= stack.per_row(np.sqrt(stack.sizes) / np.minimum(stack.sizes, most))
    rows = rows[stack.ranks(rng.random(len(rows))) < most]
    kinds = table["class"][rows]
    classes = np.where(kinds == NEGATIVE, len(numbers), np.searchsorted(numbers, kinds))
    return rows, (classes, table["bag"][rows], weights[rows])


def _trust(
    labelled: _Examples, trust: Floats, count: int, rng: np.random.Generator
) -> tuple[Floats, Flags]:
    """Weigh each pixel by what a classifier says that has not seen its bag, and flag agreement.

    Each bag is measured against its own best pixels, since every one holds some of its class.
    """
    examples = labelled.select(np.ones(len(trust), bool), trust)
    classes, shares = examples.classes, examples.shares
    landmarks = examples.landmarks(rng).points
    terms, _ = _terms(examples.points, landmarks, _scale(landmarks))
    firsts, sizes = np.unique(examples.bags, return_index=True, return_counts=True)[1:]
    folds = np.repeat(np.argsort(np.argsort(classes[firsts], kind="stable")) % FOLDS, sizes)
    parts = [folds == fold for fold in np.unique(folds)]
    sums = np.array([_sums(terms[own], shares[own], classes[own], count) for own in parts])
    chances = np.ones((len(classes), count + 1))
    for own, part in zip(parts, sums):
        seen = own & np.isin(classes, classes[~own])  # else no other bag can speak for it
        if seen.any():
            chances[seen] = chances_of(times(terms[seen], _solve(sums.sum(axis=0) - part, count)))
    own_chances = chances[np.arange(len(classes)), classes]
    tops = [np.quantile(part, 0.8) for part in np.split(own_chances, firsts[1:])]
    relative = np.minimum(own_chances / np.repeat(tops, sizes), 1)
    trust = np.where(classes < count, LEAST_TRUST + (1 - LEAST_TRUST) * relative, 1)
    return trust, own_chances >= chances.max(axis=1)


def _strays(labelled: _Examples, trust: Floats, count: int, rng: np.random.Generator) -> Flags:
    """Flag the pixels that are far from the bulk of their class, and of their own bag.

    No classifier doubts those if they are of a kind that has no class, such as a pond in a wood.
    """
    marks = labelled.select(np.ones(len(trust), bool), trust).landmarks(rng)
    gaps = np.zeros(len(trust))
    for number in range(count):
        own, theirs = labelled.classes == number, marks.points[marks.classes == number]
        gaps[own] = np.quantile(distances_to(labelled.points[own], theirs), 0.35, axis=1)
    usual = np.array([np.median(gaps[labelled.classes == k]) for k in range(count)] + [0])
    firsts, sizes = np.unique(labelled.bags, return_index=True, return_counts=True)[1:]
    in_bag = np.repeat([np.quantile(part, 0.3) for part in np.split(gaps, firsts[1:])], sizes)
    return np.asarray(gaps > STRAY * np.maximum(usual[labelled.classes], in_bag))


def _reaches(examples: _Examples, marks: _Examples, scene: Floats, count: int) -> Floats:
    gaps = np.array([_usual_gap(examples, marks, number) for number in range(count)])
    is_own = marks.classes < count
    distances = distances_to(scene, marks.points[is_own]) / gaps[marks.classes[is_own]]
    has_other_cover = np.mean(distances.min(axis=1) > SHORT_REACH) > OTHER_COVER
    return gaps * (SHORT_REACH if has_other_cover else REACH)


def _usual_gap(examples: _Examples, marks: _Examples, number: int) -> float:
    """Go by how far the class's pixels lie from its landmarks in other bags, if it has any."""
    own, theirs = examples.select(examples.classes == number), marks.select(marks.classes == number)
    distances = distances_to(own.points, theirs.points)
    is_apart = own.bags[:, None] != theirs.bags
    held_out = np.where(is_apart, distances, np.inf).min(axis=1)
    gaps = np.where(is_apart.any(axis=1), held_out, np.median(distances, axis=1))
    order = np.argsort(gaps)
    far = gaps[order][np.searchsorted(np.cumsum(own.shares[order]), 0.9)]
    return max(float(far), LEAST_GAP)


def _scale(landmarks: Floats) -> float:
    return float(np.median(distances_to(landmarks, landmarks)))


def _terms(points: Floats, landmarks: Floats, scale: float) -> tuple[Floats, Floats]:
    """Return Nyström's features and a 1 for each point, and their mixing."""
    among = distances_to(landmarks, landmarks)
    values, vectors = np.linalg.eigh(np.exp(-among / scale))
    mixing = vectors[:, values > 1e-4] / np.sqrt(values[values > 1e-4])
    features = times(np.exp(-distances_to(points, landmarks) / scale), mixing)
    return np.column_stack([features, np.ones(len(points))]), mixing


def _sums(terms: Floats, shares: Floats, classes: Indices, count: int) -> Floats:
    """Return both sides of the normal equations, side by side."""
    return times(terms.T * shares, np.hstack([terms, classes[:, None] == np.arange(count)]))


def _solve(sums: Floats, count: int) -> Floats:
    ridge = np.diag(np.r_[np.full(len(sums) - 1, RIDGE), 0])
    return np.linalg.solve(sums[:, :-count] + ridge, sums[:, -count:])
