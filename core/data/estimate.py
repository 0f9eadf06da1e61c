"""How many targets there are outside the bags, and how good a list of them is."""

from __future__ import annotations

from dataclasses import dataclass

from .arrays import Floats
from .options import LIKELY


@dataclass(frozen=True)
class Count:
    """A number of targets, with its 95% interval. It need not be whole."""

    expected: float = 0.0
    low: int = 0
    high: int = 0

    def __add__(self, other: Count) -> Count:
        return Count(self.expected + other.expected, self.low + other.low, self.high + other.high)


@dataclass(frozen=True)
class Estimate:
    """What a list is expected to hold, and to lack.

    Args:
        count: The targets that lie outside the bags, listed or not.
        confirmed: The entries that the user has confirmed, which count as bags.
        listed, likely, right: The new entries, those over `LIKELY`, and how many should be right.
    """

    count: Count
    confirmed: int
    listed: int
    likely: int
    right: float

    @classmethod
    def of(cls, count: Count, confirmed: int, confidences: Floats) -> Estimate:
        """Sum up a list by the confidences of its new entries."""
        right = float(confidences.sum())
        expected = max(count.expected, right)
        likely = int((confidences >= LIKELY).sum())
        low, high = min(count.low, round(expected)), max(count.high, round(expected))
        return cls(Count(expected, low, high), confirmed, len(confidences), likely, right)

    @property
    def missed(self) -> float:
        return self.count.expected - self.right

    @property
    def precision(self) -> float:
        return self.right / self.listed if self.right else 0.0

    @property
    def recall(self) -> float:
        return self.right / self.count.expected if self.right else 0.0

    @property
    def figures(self) -> dict[str, float]:
        """The figures that a job returns."""
        return {
            "new_targets": round(self.count.expected),
            "new_targets_low": self.count.low,
            "new_targets_high": self.count.high,
            "expected_precision": self.precision,
            "expected_recall": self.recall,
        }
