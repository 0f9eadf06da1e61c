"""The labelled pixels that a classifier of land cover learns from."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace

import numpy as np

from ...data.arrays import Flags, Floats, Indices, RowFunction
from ...data.bags import NEGATIVE, NONE, Bags, Stack
from ..auto.views import centrality

MAX_PIXELS, BAG_PIXELS = 12_000, 250
LANDMARKS, LEAST_PER_CLASS = 96, 12  # 160 landmarks were no more accurate, and slower
EDGE_WEIGHT = 0.3  # of a pixel at a bag's edge, where one in its middle has 1


@dataclass(frozen=True, eq=False)
class Examples:
    """Pixels in the kernel's coordinates, with each one's row, class, bag and weight.

    The class after the last is that of the negative bags.
    """

    points: Floats
    rows: Indices
    classes: Indices
    bags: Indices
    weights: Floats

    @classmethod
    def sample(
        cls, bags: Bags, numbers: list[int], place: RowFunction, rng: np.random.Generator
    ) -> Examples:
        """Sample the bags of some classes, and the negative ones.

        A large bag is not so many more witnesses, and the edge of any is the likeliest to be wrong.
        """
        table, weights = bags.table, np.ones(len(bags.pixels))
        weights[: len(bags.positive_pixels)] = EDGE_WEIGHT + (1 - EDGE_WEIGHT) * centrality(bags)
        rows = np.flatnonzero((table["bag"] >= 0) & np.isin(table["class"], [*numbers, NEGATIVE]))
        rows = rows[np.argsort(table["bag"][rows], kind="stable")]
        stack = Stack(weights[rows], np.unique(table["bag"][rows], return_counts=True)[1])
        most = int(np.clip(MAX_PIXELS // len(stack), 1, BAG_PIXELS))
        weights[rows] *= stack.per_row(np.sqrt(stack.sizes) / np.minimum(stack.sizes, most))
        rows = rows[stack.ranks(rng.random(len(rows))) < most]
        kinds = table["class"][rows]
        classes = np.where(kinds == NEGATIVE, len(numbers), np.searchsorted(numbers, kinds))
        return cls(place(bags.pixels[rows]), rows, classes, table["bag"][rows], weights[rows])

    def __len__(self) -> int:
        return len(self.rows)

    def select(self, chosen: Flags | Indices) -> Examples:
        return Examples(*(getattr(self, column.name)[chosen] for column in fields(self)))

    def weighed(self, trust: Floats) -> Examples:
        return replace(self, weights=self.weights * trust)

    def with_negatives(self, points: Floats, rows: Indices, number: int) -> Examples:
        """Add points that lie in no bag, as one more class."""
        return Examples(
            np.vstack([self.points, points]),
            np.r_[self.rows, rows],
            np.r_[self.classes, np.full(len(rows), number)],
            np.r_[self.bags, np.full(len(rows), NONE)],
            np.r_[self.weights, np.ones(len(rows))],
        )

    @property
    def shares(self) -> Floats:
        """The weights, scaled so that every class counts alike."""
        even = self.weights / np.bincount(self.classes, self.weights)[self.classes]
        return even / even.sum()

    def landmarks(self, rng: np.random.Generator) -> Examples:
        """Draw as many from each class, by their weights."""
        present, drawn = np.unique(self.classes), []
        for rows in (np.flatnonzero(self.classes == number) for number in present):
            count = min(max(LANDMARKS // len(present), LEAST_PER_CLASS), len(rows))
            drawn.append(
                rng.choice(rows, count, False, self.weights[rows] / self.weights[rows].sum())
            )
        return self.select(np.concatenate(drawn))
