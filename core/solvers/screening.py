"""The background: the negative bags, and the scene less what the labels show to be the target.

Negative bags alone may miss whole kinds of ground, which would then score as target. The scene
alone may be full of the target, which would then score as nothing. The numbers below were set on
other draws than those of `./dev bench negatives`.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..data.arrays import Flags, Floats, Indices, in_steps, squared_lengths
from ..data.background import Background
from ..data.bags import Bags, Stack
from ..data.blas import times
from ..progress import check_cancelled
from .auto.views import spread
from .diagnosis import cut_patches
from .extent import measure_extent
from .rarity import Scenery, find_lift, find_oddity

# Objects and implants are mostly like under 2% of a scene, and common materials like over 7%.
RARE_SHARE = 0.05
LEAST_FILL = 0.15  # of its bags, that a common target takes up
LIKE_A_RARE_TARGET = 0.5

SCENE_PIXELS, NEGATIVE_PIXELS, POSITIVE_PIXELS, MAX_BAGS = 2000, 1000, 4000, 100
ROUNDS = 8
# Of each band's variance in the scene. With less, the filter keys on the quirks of a few bags.
RIDGE = 0.005
TARGET_SHARE = 0.3  # of each bag, the pixels that are taken for a common target
# A pixel is clear of the target if it scores under this, where the target scores 1, or no higher
# than most negative pixels do. Some of the scene always is, and more of it with no negatives.
TRACE, MOST_NEGATIVES, LEAST_CLEAR, CLEAR_UNAIDED = 0.05, 0.7, 0.05, 0.3
# A pixel is another thing if this many times as much of it is unexplained as of most target pixels.
OTHER_THING, MOST_TARGETS = 1.5, 0.9
LEAST_SCENE_PIXELS, LARGEST_PATCH = 2000, 64


@dataclass(frozen=True, eq=False)
class Screening:
    """Which pixels of the sample of the scene join the negative ones.

    Args:
        shared: Those of the one background that every class is scored against.
        own: Those that a common class is learned against, by its number, where they differ. The
            other classes stay in a class's background, so it must leave out only itself.
    """

    shared: Indices
    own: dict[int, Indices]


def screen_scene(bags: Bags, unmixes: bool = False, uses_scene: bool = False) -> Screening:
    """Find the pixels of the scene that are unlike every class.

    A detector needs the target's look-alikes in its background. To a method that `unmixes`, they
    may be mixtures with the target, so they are left out. Without negative bags, a method that
    `uses_scene` in its own way gets the whole of it.
    """
    is_clear, common = np.ones(len(bags.scene), bool), {}
    if bags.has_own_scene:
        is_clear = ~bags.scene_is_negative
    elif uses_scene:
        return Screening(np.flatnonzero(is_clear), {})
    scenery, numbers = Scenery.of(bags), np.unique(bags.positive_classes).tolist()
    for number in numbers:
        is_own = bags.positive_classes == number
        oddity = find_oddity(bags, is_own, scenery)
        if oddity.share >= RARE_SHARE and _is_common(bags, number, scenery):
            common[number] = _like_a_common_target(bags, is_own, unmixes)
        elif bags.has_own_scene:
            is_clear &= oddity.likeness(bags.scene) <= LIKE_A_RARE_TARGET
    own = {k: _enough(bags, np.flatnonzero(is_clear & ~is_like)) for k, is_like in common.items()}
    if own and len(numbers) == 1:
        return Screening(own[0], {})
    return Screening(_enough(bags, np.flatnonzero(is_clear)), own)


def _is_common(bags: Bags, number: int, scenery: Scenery) -> bool:
    """Whether a class that shows nothing rare is truly common, and not just faint or absent.

    To screen the scene by mere noise would set the bags off from it, even when they are held out.
    Negative bags make a mistake cheap, since they stand for the ground that is left out.
    """
    is_own = bags.positive_classes == number
    if not find_lift(bags, is_own, scenery).is_clear:
        return False
    if bags.has_own_scene:
        return True
    return bool(is_own.sum() > 1 and measure_extent(bags, number).fill > LEAST_FILL)


def _like_a_common_target(bags: Bags, chosen: Flags, unmixes: bool) -> Flags:
    """Flag the pixels of the scene that hold what the chosen bags do, and the negatives do not.

    A matched filter finds the target, and the background is measured again without it, which
    sharpens the filter. The negatives make half of that background, however few they are. With
    none, the part of the scene that is least like the target stands in for them.
    """
    scene = spread(bags.scene, SCENE_PIXELS)
    negative, positive = spread(bags.negative, NEGATIVE_PIXELS), _some_pixels(bags, chosen)
    variances = np.vstack([scene, negative, positive.rows]).var(axis=0)
    ridge = RIDGE * np.diag(np.where(variances > 0, variances, 1))
    clear, is_picked = scene, np.ones(len(positive.rows), bool)
    for _ in range(ROUNDS):
        check_cancelled()
        background = _in_halves(negative, clear, ridge)
        whitened = Stack(background.whiten(positive.rows), positive.sizes)
        target, is_picked = _pick_target(whitened, is_picked)
        to_score = target / max(float(target @ target), 1e-12)
        weights = background.whitener @ to_score
        scores, negatives = (times(one - background.mean, weights) for one in (scene, negative))
        if bags.has_own_scene:
            usual = max(np.quantile(negatives, MOST_NEGATIVES), np.quantile(scores, LEAST_CLEAR))
        else:
            usual = np.quantile(scores, CLEAR_UNAIDED)
        bar = max(TRACE, usual)
        clear = scene[scores <= bar]
        negative = negative if bags.has_own_scene else clear

    def unexplained(rows: Floats) -> Floats:
        return squared_lengths(rows - np.outer(times(rows, to_score), target))

    reach = OTHER_THING * np.quantile(unexplained(whitened.rows[is_picked]), MOST_TARGETS)

    def is_like(pixels: Floats) -> Flags:
        rows = background.whiten(pixels)
        scores = times(rows, to_score)
        if unmixes:
            return scores > bar
        return (scores > bar) & (unexplained(rows) <= reach * np.maximum(scores, 1) ** 2)

    return in_steps(is_like, bags.scene).astype(bool)


def _some_pixels(bags: Bags, chosen: Flags) -> Stack:
    numbers = spread(np.flatnonzero(chosen), MAX_BAGS)
    return Stack.of([spread(bags.positive[k], POSITIVE_PIXELS // len(numbers)) for k in numbers])


def _in_halves(first: Floats, second: Floats, ridge: Floats) -> Background:
    """Return the statistics of two sets of pixels that count alike, whatever their sizes."""
    mean = (first.mean(axis=0) + second.mean(axis=0)) / 2
    scatters = [times((one - mean).T, one - mean) / len(one) for one in (first, second)]
    return Background(mean, (scatters[0] + scatters[1]) / 2 + ridge)


def _pick_target(whitened: Stack, is_picked: Flags) -> tuple[Floats, Flags]:
    """Return the mean of the pixels that are picked in each bag, and pick those most like it."""
    wanted = whitened.per_row(np.ceil(TARGET_SHARE * whitened.sizes))
    for _ in range(2):
        weights = is_picked / whitened.per_row(whitened.sums(is_picked.astype(float)))
        target = times(weights, whitened.rows) / weights.sum()
        is_picked = whitened.ranks(times(whitened.rows, target)) < wanted
    return target, is_picked


def _enough(bags: Bags, rows: Indices) -> Indices:
    """Thin some rows of the scene, the more as there are negative pixels, down to as many as those.

    Negatives are often drawn on what was mistaken for the target, and must not be drowned. Whole
    patches are kept, since eMIL and the check of the labels compare bags with such patches.
    """
    labelled, bands = int(bags.is_labelled.sum()), bags.pixels.shape[1]
    wanted = max(len(rows) / (1 + labelled / bands), labelled, LEAST_SCENE_PIXELS)
    if wanted >= len(rows):
        return rows
    size = min(int(np.median(bags.stack.sizes)), LARGEST_PATCH)
    patches = cut_patches(bags.places[bags.scene_rows][rows], size)
    kept = spread(np.arange(len(patches)), round(wanted / size))
    return rows[np.sort(np.concatenate([patches[at] for at in kept]))]
