"""Which classes of a class map are things: small, rare, and drawn round with room to spare.

Most of such a bag is plain ground. Taken for land cover, it would give its name to all that ground.
The numbers below were set on other draws than those of `./dev bench cover`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..data.arrays import Flags, Floats, Indices, RowFunction, in_steps, squared_gaps
from ..data.background import Background
from ..data.bags import Bags
from ..data.patches import ROW
from ..errors import BagsightError
from ..progress import check_cancelled
from .auto.views import centrality, spread
from .extent import Extent
from .rarity import Scenery, find_lift, find_oddity

# A pixel is of the thing above the first likeness, and plain ground below the second.
OF_THE_THING, OF_THE_GROUND = 0.5, 0.25
MOST_FILL = 0.5  # of a typical bag
# Fields share oddities too, such as their tracks, but seldom one that is so very rare. A commoner
# one must lie amid its bags, as what people draw round does, and be no mere speck.
VERY_RARE, RARE = 0.0075, 0.04
CENTRAL, CENTRAL_IF_ALONE = 0.68, 0.78
LEAST_ODD_FILL, LEAST_FILL = 0.02, 0.04
MOST_SPECKS = 5  # in a bag; rings round real objects held 1 or 2, and towns 13 or more
LEAST_ENRICHMENT = 3.0  # an oddity fills so many times as much of its bags as of the scene
# Of the pixels that are like a patch of real land cover, this share or more have this likeness.
MOSTLY_THE_SAME, THE_SAME = 0.35, 0.8
CORE, RIM = 0.75, 0.4  # a bag's core lies above this centrality, and its rim below that
LEAST_BAG = 30  # pixels, in which a rim can be told from a core
LEAST_MATCHED, MATCHED_PIXELS, SCENE_PIXELS = 8, 400, 2000
NEIGHBOURS, MOST_CORES = 3, 0.9
RIDGE = 1.0  # of each band's variance, or noise would decide which pixels are near
AXIS_LENGTH = 2.0  # from the scene's mean to the thing, where the scene's pixels lie about 1 away


@dataclass(frozen=True, eq=False)
class Thing:
    """What the bags of a class were drawn round.

    Args:
        likeness: Scores any pixels, up to about 1 for the thing itself.
        rows, scores: The rows of its bags' pixels, and their likeness.
        share: How much of the scene is like it.
    """

    likeness: RowFunction
    rows: Indices
    scores: Floats
    share: float

    @property
    def own(self) -> Indices:
        """The rows of the pixels that are of it."""
        return self.rows[self.scores > OF_THE_THING]

    @property
    def ground(self) -> Indices:
        """The rows of the pixels that only lie round it."""
        return self.rows[self.scores < OF_THE_GROUND]

    @property
    def is_rare(self) -> bool:
        """Whether little of the scene is like it."""
        return self.share < RARE

    def is_camouflaged(self, scene: Floats) -> bool:
        """Whether it is common in the scene, and its likes there shade off into other ground."""
        if self.is_rare:
            return False
        likeness = self.likeness(spread(scene, SCENE_PIXELS))
        return bool(np.mean(likeness > THE_SAME) < MOSTLY_THE_SAME * self.share)

    def axis(self, bags: Bags, scene: Background) -> Floats:
        """Return weights on the bands that show it against the scene."""
        step = bags.pixels[self.own].mean(axis=0) - scene.mean
        weights = scene.filter_weights(step)
        return AXIS_LENGTH * weights / (weights @ step)


def find_things(
    bags: Bags, scenery: Scenery, names: Sequence[str], extent_of: Callable[[int], Extent]
) -> dict[int, Thing]:
    """Return the classes that are things, by their numbers.

    `extent_of` is slow, so it is asked only of a class that has several bags and no rival.
    A thing that is common is a patch of land cover, and beside other land cover it is left to be
    learned as such. So is one that is strewn over its bags, as roofs are over a town. One that is
    camouflaged too is refused.
    """
    middles, things = centrality(bags), {}
    for number in range(len(names)):
        check_cancelled()
        chosen = bags.positive_classes == number
        odd = _odd_thing(bags, chosen, middles, scenery)
        if thing := odd or _thing_amid(bags, chosen, middles, scenery.background):
            things[number] = thing
    is_lone = len(names) == 1 and not bags.is_labelled.any() and len(bags.stack) > 1
    if is_lone and not things and (faint := _faint_thing(bags, extent_of(0), scenery)):
        things[0] = faint
    if len(things) < len(names):
        return {k: one for k, one in things.items() if one.is_rare and not _is_strewn(one, bags)}
    for number, thing in things.items():
        if thing.is_camouflaged(bags.scene):
            raise BagsightError(
                f"The bags of '{names[number]}' are drawn round something that, pixel by pixel, "
                f"looks like {thing.share:.0%} of the scene, so a class map would be mostly wrong. "
                "To list the likeliest places, use 'Find targets from rough labels'. If it is land "
                "cover, draw the bags inside it, or label the other kinds of ground too."
            )
    return things


def _odd_thing(bags: Bags, chosen: Flags, middles: Floats, scenery: Scenery) -> Thing | None:
    """Look in the chosen bags for what stands out in the whole scene."""
    oddity = find_oddity(bags, chosen, scenery)
    if oddity.share >= RARE:
        return None
    rows = np.flatnonzero(bags.stack.per_row(chosen))
    thing = Thing(oddity.likeness, rows, oddity.likeness(bags.pixels[rows]), oddity.share)
    fill = _fill(thing, bags, chosen)
    if not LEAST_ENRICHMENT * thing.share < fill < MOST_FILL:
        return None
    if thing.share < VERY_RARE and chosen.sum() > 1:  # any one polygon may take in a roof
        return thing
    return thing if fill >= LEAST_ODD_FILL and _is_central(thing, chosen, middles) else None


def _thing_amid(bags: Bags, chosen: Flags, middles: Floats, scene: Background) -> Thing | None:
    """Look in the chosen bags for what their cores share, and their rims lack.

    Each half of the pixels is judged by the other half, or a pixel would be most like its own
    neighbours. The halves are of whole bags, if there are several.
    """
    if np.median(bags.stack.sizes[chosen]) < LEAST_BAG:
        return None
    rows = np.flatnonzero(bags.stack.per_row(chosen))
    pixels, is_core, is_rim = bags.pixels[rows], middles[rows] > CORE, middles[rows] < RIM
    is_first = np.unique(bags.positive_owners[rows], return_inverse=True)[1] % 2 == 0
    if is_first.all():
        is_first = np.arange(len(rows)) < len(rows) / 2
    scores = np.empty(len(rows))
    for is_held in (is_first, ~is_first):
        cores, rims = pixels[is_core & ~is_held], pixels[is_rim & ~is_held]
        if min(len(cores), len(rims)) < LEAST_MATCHED:
            return None
        scores[is_held] = _nearer(cores, rims, scene)(pixels[is_held])
    thing = Thing(_nearer(pixels[is_core], pixels[is_rim], scene), rows, scores, share=0.0)
    fill = _fill(thing, bags, chosen)
    if not (LEAST_FILL <= fill < MOST_FILL and _is_central(thing, chosen, middles)):
        return None
    return replace(thing, share=_share(thing.likeness, bags))


def _faint_thing(bags: Bags, extent: Extent, scenery: Scenery) -> Thing | None:
    """Take a class for a thing if it fills little of its bags, and little of the scene."""
    ground = extent.rows[extent.scores < OF_THE_GROUND]
    if not (extent.is_small and len(ground)):
        return None
    if not (extent.has_evidence or find_lift(bags, bags.positive_classes == 0, scenery).is_clear):
        return None  # the bags may be plain samples of a class that covers the scene
    likeness = _nearer(bags.pixels[extent.own], bags.pixels[ground], scenery.background)
    return Thing(likeness, extent.rows, extent.scores, _share(likeness, bags))


def _share(likeness: RowFunction, bags: Bags) -> float:
    return float(np.mean(likeness(spread(bags.scene, SCENE_PIXELS)) > OF_THE_THING))


def _fill(thing: Thing, bags: Bags, chosen: Flags) -> float:
    counts = np.bincount(bags.positive_owners[thing.own], minlength=len(chosen))
    return float(np.median((counts / bags.stack.sizes)[chosen]))


def _is_strewn(thing: Thing, bags: Bags) -> bool:
    """Count its specks by their top left corners."""
    cells = bags.patches.cells[thing.own]
    above = np.isin(cells[:, None] - [1, ROW - 1, ROW, ROW + 1], cells).any(axis=1)
    return bool(np.sum(~above) > MOST_SPECKS * len(np.unique(bags.positive_owners[thing.rows])))


def _is_central(thing: Thing, chosen: Flags, middles: Floats) -> bool:
    return bool(middles[thing.own].mean() > (CENTRAL if chosen.sum() > 1 else CENTRAL_IF_ALONE))


def _nearer(cores: Floats, rims: Floats, scene: Background) -> RowFunction:
    """Score a pixel by how much nearer it is to some cores than to some rims: a half for twice.

    Far from both, to be nearer means nothing. So no pixel counts as farther from the rims than
    most of the cores are.
    """
    space = Background(scene.mean, scene.covariance + RIDGE * np.diag(scene.covariance.diagonal()))
    cores, rims = (space.whiten(spread(some, MATCHED_PIXELS)) for some in (cores, rims))
    farthest = np.quantile(_gaps(cores, rims), MOST_CORES)

    def score(pixels: Floats) -> Floats:
        whitened = space.whiten(pixels)
        return 1 - _gaps(whitened, cores) / np.minimum(_gaps(whitened, rims), farthest)

    return partial(in_steps, score)


def _gaps(points: Floats, others: Floats) -> Floats:
    """Return how far each point lies from the last of its few nearest others, which is never 0."""
    last = min(NEIGHBOURS, len(others)) - 1
    squares = np.partition(squared_gaps(points, others), last)[:, last]
    return np.sqrt(squares) + 1e-6
