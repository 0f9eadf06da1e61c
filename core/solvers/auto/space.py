"""The pixels that the candidates work on, whitened once for each view."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...data.arrays import Flags, Floats, Indices, in_steps, squared_lengths
from ...data.bags import Bags, Stack
from ...data.blend import View
from ..diagnosis import Folds
from .scoring import damp

MAX_BAGS = 200
MAX_PIXELS = 12_000
MAX_REFERENCE = 10_000
SOFTNESS = 2.0


@dataclass(frozen=True, eq=False)
class Positives:
    """The positive `bags` to learn from, with their part of the `ids`, `folds` and `seen`."""

    bags: Stack
    ids: Indices
    folds: Indices
    seen: Flags

    @classmethod
    def of(cls, folds: Folds, view: View) -> "Positives":
        """Thin the bags of `folds`: many evenly, large ones to a spread and a `view`'s oddest."""
        stack = folds.bags.stack
        chosen = np.isin(range(len(stack)), spread(np.argsort(folds.positive), MAX_BAGS))
        # However unequal the folds, each keeps a bag to judge on and a pixel to learn from.
        needed = folds.seen.argmax(axis=1)
        chosen[np.unique(folds.positive, return_index=True)[1]] = True
        chosen[folds.bags.positive_owners[needed]] = True
        kept = stack.per_row(chosen)
        if kept.sum() > MAX_PIXELS:
            half = MAX_PIXELS // chosen.sum() // 2
            oddness = in_steps(view.background.squared_distances, stack.rows)
            position = np.arange(len(kept)) - stack.per_row(stack.starts)
            stride = stack.per_row(-(-stack.sizes // half))
            kept &= (stack.ranks(oddness) < half) | (position % stride == 0)
            kept[needed] = True
        sizes = np.add.reduceat(kept, stack.starts, dtype=np.intp)[chosen]
        ids = folds.bags.positive_ids[kept]
        return cls(Stack(stack.rows[kept], sizes), ids, folds.positive[chosen], folds.seen[:, kept])


@dataclass(frozen=True, eq=False)
class Space:
    """The `positives`, `whitened` in one view, with samples of its `background` and `negative`.

    The samples are scaled as `pixels` are. `typical` is the first's median squared length before.
    """

    positives: Positives
    whitened: Floats
    background: Floats
    negative: Floats
    typical: float

    @classmethod
    def of(cls, positives: Positives, view: View, bags: Bags) -> "Space":
        """Whiten the `positives`, and samples of the rest of the `bags`, in a `view`."""
        whitened = in_steps(view.whiten, positives.bags.rows)
        negative = view.whiten(spread(bags.negative, MAX_REFERENCE // 2))
        own = negative if view.unit_norm else view.whiten(spread(bags.scene, MAX_REFERENCE // 2))
        typical = max(float(np.median(squared_lengths(own))), 1e-12)
        own, negative = (_soften(sample, SOFTNESS * typical) for sample in (own, negative))
        return cls(positives, whitened, own, negative, typical)

    def softened(self, softness: float) -> Floats:
        """Scale pixels to length 1 at a `softness` of 0, as ACE does. More leaves more of SMF."""
        return _soften(self.whitened, softness * self.typical)

    @cached_property
    def pixels(self) -> Floats:
        """What signatures are averaged from: a strong pixel counts more, but none can dominate."""
        return self.softened(SOFTNESS)

    @cached_property
    def oddness(self) -> Floats:
        """Each pixel's squared Mahalanobis distance from the background."""
        return squared_lengths(self.whitened)

    @cached_property
    def directions(self) -> Floats:
        """The pixels, scaled so that their products with a signature are their scores."""
        return damp(self.whitened)

    @cached_property
    def pull(self) -> Floats:
        """The factor by which `pixels` scales each."""
        return 1 / np.sqrt(self.oddness + SOFTNESS * self.typical)


def spread(rows: np.ndarray, most: int) -> np.ndarray:
    """Return all the `rows`, or an even spread of at `most` so many."""
    return rows if len(rows) <= most else rows[np.arange(most) * len(rows) // most]


def _soften(whitened: Floats, offset: float) -> Floats:
    return whitened / np.sqrt(squared_lengths(whitened) + max(offset, 1e-30))[:, None]
