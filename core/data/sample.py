"""A sample to check: its fields, its strata, and the answers that it offers."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass

from .style import NO_CLASS

POINT, ANSWER, STRATUM = "point", "answer", "stratum"
UNSURE = "unsure"
MAP_KINDS = ("auto", "classes", "scores")
USUAL_SIZE, MAX_SIZE = 300, 100_000
MOST_OFFERED = 20  # targets in a cell, in a drop-down
_RANKS = re.compile(r"peaks (\d{1,9}) to (\d{1,9}) of (\d{1,9})")


@dataclass(frozen=True, order=True)
class Ranks:
    """A stratum of a map of scores: the peaks from one rank to another, among so many.

    Its name says all this, so a sample shows what it stands for after any points are deleted.
    """

    first: int
    last: int
    peaks: int

    def __str__(self) -> str:
        return f"peaks {self.first} to {self.last} of {self.peaks}"

    @property
    def size(self) -> int:
        return self.last - self.first + 1

    @classmethod
    def parse(cls, name: str) -> Ranks | None:
        """Read a stratum's name, or return `None` if it is no range of peaks."""
        found = _RANKS.fullmatch(name)
        return cls(*map(int, found.groups())) if found else None


def offered_answers(strata: Iterable[str]) -> list[str]:
    """Return the answers for the drop-down of a sample whose points have these strata."""
    names = sorted(set(strata) - {NO_CLASS})
    if names and all(map(Ranks.parse, names)):
        return [*map(str, range(MOST_OFFERED + 1)), UNSURE]
    return [*names, NO_CLASS, UNSURE]
