"""Groups of rows kept in one array, so that work on thousands of bags needs no loop."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from ..errors import BagsightError
from .arrays import Flags, Floats, Indices

FEW_VALUES = 1000  # in a group; with more, a loop over the groups is the quicker


@dataclass(frozen=True, eq=False)
class Stack:
    """`rows` holds one group after another, and `sizes` their lengths. No group is empty."""

    rows: Floats
    sizes: Indices

    @classmethod
    def of(cls, groups: Sequence[Floats]) -> "Stack":
        return cls(np.concatenate(groups), np.array([len(group) for group in groups], np.intp))

    @classmethod
    def checked(cls, bags: Sequence[ArrayLike], width: int | None = None) -> "Stack":
        """Stack a caller's bags, which must all have `width` columns, or as many as the first."""
        groups = []
        for number, bag in enumerate(bags):
            groups.append(_numbers(bag, number))
            width = width or groups[0].shape[1]
            if groups[-1].shape[1] != width:
                raise BagsightError(
                    f"Bag {number} has {groups[-1].shape[1]} features, not {width}."
                )
        if not groups:
            raise BagsightError("There are no bags. Give at least one.")
        return cls.of(groups)

    def __len__(self) -> int:
        return len(self.sizes)

    @cached_property
    def starts(self) -> Indices:
        return np.cumsum(self.sizes) - self.sizes

    def split(self) -> list[Floats]:
        return np.split(self.rows, self.starts[1:])

    def select(self, groups: Flags) -> "Stack":
        return Stack(self.rows[self.per_row(groups)], self.sizes[groups])

    def per_row(self, values: np.ndarray) -> np.ndarray:
        """Repeat each group's value for every row of the group."""
        return np.repeat(values, self.sizes, axis=0)

    def sums(self, values: Floats) -> Floats:
        """Add up, in each group, values that are given for every row."""
        return np.add.reduceat(values, self.starts)

    def maxima(self, values: Floats) -> Floats:
        """Return each group's highest value; the rows lie along the last axis."""
        return np.maximum.reduceat(values, self.starts, axis=-1)

    def best_rows(self, values: Floats) -> Indices:
        """Return the first row of each group that has the group's highest value."""
        if values.size > FEW_VALUES * len(self):
            parts = np.split(values, self.starts[1:], axis=-1)
            return np.stack([part.argmax(axis=-1) for part in parts], axis=-1) + self.starts
        tops = np.repeat(self.maxima(values), self.sizes, axis=-1)
        rows = np.where(values == tops, np.arange(len(self.rows)), len(self.rows))
        return np.minimum.reduceat(rows, self.starts, axis=-1)

    def ranks(self, values: Floats) -> Indices:
        """Return each row's rank in its group, from 0 for the highest value."""
        order = np.lexsort((-values, self.per_row(np.arange(len(self)))))
        return np.argsort(order) - self.per_row(self.starts)

    def moments(self, values: Floats) -> tuple[Floats, Floats]:
        """Return each group's mean and sample standard deviation, which is 0 for one row."""
        means = self.sums(values) / self.sizes
        squares = self.sums((values - self.per_row(means)) ** 2)
        return means, np.sqrt(squares / np.maximum(self.sizes - 1, 1))


def _numbers(bag: ArrayLike, number: int) -> Floats:
    try:
        rows = np.asarray(bag, dtype=float)
    except (TypeError, ValueError) as error:
        raise BagsightError(f"Bag {number} is not an array of numbers: {error}") from error
    if rows.ndim != 2 or not rows.size:
        raise BagsightError(
            f"Bag {number} has shape {rows.shape}. It must be (instances, features), and not empty."
        )
    if not np.isfinite(rows).all():
        raise BagsightError(f"Bag {number} holds NaN or infinity. Drop or fill those instances.")
    return rows
