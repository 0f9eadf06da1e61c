"""Land cover from rough polygons: find the pixels that belong, and then classify by them.

docs/methods.md has the steps. The numbers in this folder were set on other draws than those of
`./dev bench cover`.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from ... import log
from ...data.arrays import Flags, Floats, Indices, RowFunction, in_steps, thinned
from ...data.background import Background
from ...data.bags import Bags, ClassBags
from ...data.detector import Fit
from ...data.model import typical_spectrum
from ...data.space import SPACE_PIXELS
from ...progress import step
from ..auto.views import spread
from ..extent import ONE_DEVIATION, Extent, measure_extent
from ..rarity import Scenery, find_lift
from ..things import OF_THE_THING, Thing, find_things
from .axes import Axes
from .change import Change, find_change
from .cleaning import clean
from .examples import MAX_PIXELS, Examples
from .fitting import Group, Training
from .validation import Trial, hold_out

SCENE_PIXELS = 3000
LOOK_ALIKES = 0.05  # of the scene: the part most like a thing, which counts as much as the whole
# Ground is unlike a class if it scores under this share of the class's median, and so far below it.
UNLIKE, UNLIKE_DEVIATIONS = 0.25, 2.0
DOUBTED = 0.15  # a bag is named if the others bear out less than this share of it
UNLIKE_BAGS = (
    "Bags are mostly unlike the others of their class. If they are right, add more like them"
)
BRIGHTER = 2.5  # times, as cloud is
# Spectra alone also learn the ground round a change, which is in the bags but is not the class. So
# they must make under this share of the errors on held-out bags, to be preferred to change.
SPECTRAL_ERRORS = 0.45


@dataclass(frozen=True)
class CoverOptions:
    """The `dates` have each band's date, if the raster is a stack of several."""

    seed: int = 0
    dates: tuple[int, ...] = ()


@dataclass(frozen=True, eq=False)
class _Attempt:
    """One way to tell the classes apart, and how it did on held-out fields.

    Args:
        things: The classes that it takes for things.
        borne_out: The share of each positive bag that the other bags bear out.
    """

    training: Training
    trial: Trial
    things: dict[int, Thing]
    borne_out: Floats


def learn_cover(classes: ClassBags, options: CoverOptions) -> list[Fit]:
    """Learn all the classes as one classifier, test it, and warn of the bags that look wrong."""
    bags, names = classes.bags, classes.names
    rng, scenery = np.random.default_rng(options.seed), Scenery.of(bags)
    extent_of = cache(partial(measure_extent, bags))
    things = find_things(bags, scenery, names, extent_of)
    others = [k for k in range(len(names)) if k not in things]
    unlike = np.empty(0, np.intp)
    if len(others) == 1 and not bags.is_labelled.any():
        lift = find_lift(bags, bags.positive_classes == others[0], scenery)
        if lift.is_clear:
            unlike = _unlike(extent_of(others[0]), is_minority=lift.squared > 1)

    is_filled = np.zeros(len(bags.pixels), bool) if classes.is_filled is None else classes.is_filled
    attempt = partial(_attempt, bags, is_filled, Axes.of_scene(bags), scenery.background, rng)
    with step(0.45):
        best = attempt(things, unlike, None, [])
    if options.dates and (found := find_change(bags, np.array(options.dates), is_filled)):
        change, changed = found
        unchanged_things = {k: thing for k, thing in things.items() if k not in changed}
        with step(0.45):
            by_change = attempt(unchanged_things, unlike[:0], change, changed)
        if 1 - best.trial.agreement >= SPECTRAL_ERRORS * (1 - by_change.trial.agreement):
            best = by_change
            log.assume(
                "The classes are first told apart by whether the ground changed between the dates. "
                f"Those that changed are: {log.list_some(names[k] for k in changed) or 'none'}."
            )
    _explain(best, bags, names)
    knows_background = len(names) - len(best.things) < 2 or bool(bags.is_labelled.any())
    return [Fit(cover) for cover in best.trial.assess(best.training.fit(rng), knows_background)]


def sketch_cover(bags: Bags, axes: Axes) -> list[Fit]:
    """Learn in a moment: every class as land cover, with no search for things and no test."""
    rng, numbers = np.random.default_rng(0), [*range(bags.positive_classes.max() + 1)]
    none, no_doubts = np.empty(0, np.intp), np.zeros(len(bags.pixels))
    group, _ = _land_cover(bags, numbers, none, no_doubts, axes.place, rng)
    scene = axes.place(spread(bags.scene, SCENE_PIXELS))
    training = Training(axes, scene, [group], axes.projection.shape[1], None)
    return [Fit(cover) for cover in training.fit(rng)]


def _attempt(
    bags: Bags,
    is_filled: Flags,
    axes: Axes,
    background: Background,
    rng: np.random.Generator,
    things: dict[int, Thing],
    unlike: Indices,
    change: Change | None,
    changed: list[int],
) -> _Attempt:
    """With a `change`, the `changed` classes are one group of land cover, and the rest another."""
    spectral = axes.projection.shape[1]
    towards = [thing.axis(bags, background) for thing in things.values()]
    axes = replace(axes, projection=np.column_stack([axes.projection, *towards]))
    kinds = bags.table["class"]
    others = [k for k in range(kinds.max() + 1) if k not in things and k not in changed]
    doubts = np.zeros(len(kinds))
    if change:
        chances = in_steps(change.chances, bags.pixels)
        doubts = np.select(
            [is_filled & (kinds >= 0), np.isin(kinds, changed), np.isin(kinds, others)],
            [1, 1 - chances, chances],
        )
    groups, borne_out = [], np.zeros(len(bags.stack))
    for numbers, have_changed in ((others, False), (changed, True)):
        if numbers:
            group, shares = _land_cover(bags, numbers, unlike, doubts, axes.place, rng)
            groups.append(replace(group, have_changed=have_changed))
            borne_out += shares
    if things:
        groups.append(_things(bags, things, axes.place))
    for thing in things.values():
        borne_out[bags.positive_owners[thing.own]] = 1
    scene = axes.place(spread(bags.scene, SCENE_PIXELS))
    training = Training(axes, scene, groups, spectral, change)
    return _Attempt(training, hold_out(bags, training, things, doubts, rng), things, borne_out)


def _explain(attempt: _Attempt, bags: Bags, names: Sequence[str]) -> None:
    if attempt.things:
        things = log.list_some(names[k] for k in sorted(attempt.things))
        log.assume(
            "These classes are taken for things that lie somewhere in their bags, and the rest "
            f"of those bags for plain ground: {things}."
        )
    doubted = [bags.names[at] for at in np.flatnonzero(attempt.borne_out < DOUBTED)]
    log.warn_features(UNLIKE_BAGS, doubted, log.doubt)
    log.warn_features(
        "Bags are far brighter than others of their class. If they lie under cloud, exclude "
        "it, or the cloud is mapped as that class",
        _brightened(bags),
    )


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
    doubts: Floats,
    place: RowFunction,
    rng: np.random.Generator,
) -> tuple[Group, Floats]:
    """Find the pixels that belong to some classes, and what share of each bag they are.

    The `unlike` rows of the scene count as negative. A doubt lowers a pixel's weight.
    """
    count = len(numbers)
    labelled = Examples.sample(bags, numbers, place, rng)
    labelled = labelled.weighed(np.maximum(1 - doubts[labelled.rows], 1e-3))
    examples, agreed = clean(labelled, count, rng)
    spectra = []
    for number in range(count):
        own = examples.select(examples.classes == number)
        spectra.append(np.average(bags.pixels[own.rows], axis=0, weights=own.weights))
    examples = examples.with_negatives(place(bags.pixels[unlike]), unlike, count)
    is_positive = labelled.classes < count
    owners, size = labelled.bags[is_positive], len(bags.stack)
    borne_out = np.bincount(owners, agreed[is_positive], size)
    shares = borne_out / np.maximum(np.bincount(owners, minlength=size), 1)
    return Group(numbers, examples, spectra), shares


def _things(bags: Bags, things: dict[int, Thing], place: RowFunction) -> Group:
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
    examples = Examples(place(bags.pixels[rows]), rows, classes, owners, weights)
    spectra = [bags.pixels[rows].mean(axis=0) for rows in own]
    return Group([*things], examples, spectra, are_things=True)
