"""Which bags are held out of the learning together, and what is then left to learn from."""

from dataclasses import dataclass

import numpy as np

from ..data.arrays import Flags, Floats, Indices, shapes_differ
from ..data.bags import Bags, PlacedBags

MAX_FOLDS = 8
TWINS = 0.5  # bags that overlap more than this are taken to lie on the same target


@dataclass(frozen=True, eq=False)
class Folds:
    """The fold of each positive bag and of each negative pixel, or -1 if it is never held out.

    `seen` has a row for each fold, of the positive pixels that it may learn from, and a last row
    for the whole fit. A pixel that bags share is held out with each of them.
    """

    bags: PlacedBags
    positive: Indices
    negative: Indices
    seen: Flags

    @classmethod
    def deal(cls, bags: PlacedBags, seed: int) -> "Folds":
        groups = group_overlaps(bags, TWINS)
        dealt = np.random.default_rng(seed).permutation(groups.max() + 1)[groups] % MAX_FOLDS
        ids, owners = bags.positive_ids, bags.stack.per_row(dealt)
        seen = np.array([~np.isin(ids, ids[owners == fold]) for fold in range(dealt.max() + 1)])
        usable = seen.any(axis=1)
        positive = np.where(usable, np.cumsum(usable) - 1, -1)[dealt]
        is_held = bags.is_labelled & usable.any()
        negative = np.where(is_held, bags.negative_owners % max(int(usable.sum()), 1), -1)
        return cls(bags, positive, negative, np.vstack([seen[usable], np.ones(len(ids), bool)]))

    def __len__(self) -> int:
        return len(self.seen) - 1

    def negatives_left(self, fold: int) -> Floats:
        """Return the negative pixels to learn from: all, if the rest are too few or too alike."""
        every, left = self.bags.negative, self.bags.negative[self.negative != fold]
        return left if 2 * len(left) > len(every) and shapes_differ(left) else every

    def bags_left(self, fold: int) -> Bags:
        masks = np.split(self.seen[fold], self.bags.stack.starts[1:])
        pairs = zip(self.bags.positive, masks, strict=True)
        return Bags(
            tuple(bag[mask] for bag, mask in pairs if mask.any()), self.negatives_left(fold)
        )


def group_overlaps(bags: PlacedBags, share: float = 0) -> Indices:
    """Group the positive bags that have more than a share of their joint pixels in common."""
    from scipy.sparse import csr_matrix
    from scipy.sparse.csgraph import connected_components

    owners, sizes = bags.positive_owners, bags.stack.sizes
    holds = csr_matrix((np.ones(len(owners)), (owners, bags.positive_ids)))
    links = (holds @ holds.T).tocoo()
    links.data = links.data > share * (sizes[links.row] + sizes[links.col] - links.data)
    links.eliminate_zeros()
    return connected_components(links, directed=False)[1]
