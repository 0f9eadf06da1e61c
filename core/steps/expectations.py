"""How right a class map should be, with no truth to check it by, and how to say so."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from pandas import DataFrame

from .. import log
from ..data.arrays import Floats
from ..solvers.cover.detector import Cover, mean_certainty
from ..solvers.cover.expectation import Expectation
from .change import MOST_HIDDEN

POOR = 0.6  # an expected accuracy under this is warned of
MOSTLY = 0.5  # of a class, which must outlast the smallest patch for no warning
AMPLE, ENOUGH_FIELDS = 0.95, 3  # a class that is so right in so many needs no more polygons


@dataclass(frozen=True, eq=False)
class Losses:
    """What one raster's map lacks, which no held-out field could show.

    Args:
        hidden: In a map of change, the share of the ground of which some date was filled.
        sieved: Each class's area before and after the small patches were merged, if they were.
    """

    hidden: float = 0.0
    sieved: Floats | None = None


@dataclass(frozen=True)
class Outlook:
    """What is expected of each class of a map, by its name.

    Args:
        by_labels: The same without the `Losses`, which no further label would make good.
    """

    classes: dict[str, Expectation]
    by_labels: dict[str, Expectation] | None = None

    @classmethod
    def of(cls, names: list[str], covers: list[Cover]) -> Outlook | None:
        """Return what a model expects of its own scene, if its file records that."""
        known = {name: one.expected for name, one in zip(names, covers) if one.expected}
        return cls(known) if len(known) == len(names) else None

    @classmethod
    def elsewhere(cls, names: list[str], moved: list[tuple[list[Cover], Floats]]) -> Outlook | None:
        """Return what a model expects of other rasters, given it on each with a sample of that.

        It is lowered by as much as the model is less certain there than of its own scene.
        """
        covers = moved[0][0]
        if not (own := cls.of(names, covers)):
            return None
        certainty = float(np.mean([mean_certainty(*pair) for pair in moved]))
        share = min(certainty / max(covers[0].calibration.usual, 1e-9), 1)
        return cls({name: one.lowered(share) for name, one in own.classes.items()})

    def at_most(self, shares: Floats) -> Outlook:
        """Expect of each class no more than a share."""
        each = zip(self.classes.items(), shares.tolist())
        return Outlook({name: one.at_most(share) for (name, one), share in each}, self.classes)

    @property
    def overall(self) -> Expectation:
        return Expectation.overall([*self.classes.values()])

    @property
    def answer(self) -> str:
        overall, (low, high) = self.overall.accuracy, self.overall.interval
        subject = "the class" if len(self.classes) == 1 else "each class"
        return (
            f"About {overall:.0%} of {subject} should be mapped rightly (95% interval {low:.0%} to "
            f"{high:.0%})"
        )

    @property
    def meaning(self) -> str:
        """Say what that figure is, and what it is not."""
        if len(self.classes) == 1:
            return (
                "That is judged from labelled fields that were held out. It does not show how much "
                "other ground is taken for the class."
            )
        return "That is the mean over the classes, judged from labelled fields that were held out."

    @property
    def neediest(self) -> str | None:
        """The class that most needs another polygon, if any does."""
        wanting = {
            name: one.need
            for name, one in (self.by_labels or self.classes).items()
            if one.accuracy < AMPLE or one.fields < ENOUGH_FIELDS
        }
        return max(wanting, key=wanting.__getitem__, default=None)

    @property
    def advice(self) -> str:
        if (name := self.neediest) is None:
            return "No class needs another polygon: each was found in its held-out fields."
        own = self.classes[name]
        fields = "only one field" if own.fields == 1 else f"{own.fields} fields"
        return (
            f"The class that most needs another polygon is '{name}'. It is labelled in {fields}, "
            f"and about {own.accuracy:.0%} of it should be found. Draw one far from the others."
        )

    def added_to(self, areas: DataFrame) -> DataFrame:
        """Add each class's `expected` accuracy and its `fields` to the table of areas."""
        own = self.classes.values()
        return areas.assign(
            expected=[*(one.accuracy for one in own), np.nan],
            fields=[*(one.fields for one in own), np.nan],
        )

    def log(self) -> None:
        log.info(f"{self.answer}. {self.meaning}")
        log.info(self.advice)
        if alone := [name for name, one in self.classes.items() if one.fields == 1]:
            log.assume(
                "These classes are labelled in only one field, so their accuracy is a guess from "
                f"its two halves: {log.list_some(alone)}."
            )
        if self.overall.accuracy < POOR:
            log.warn(
                f"Only about {self.overall.accuracy:.0%} of each class should be mapped rightly, "
                "so the areas may be far off. Label more fields, or merge classes that look alike."
            )


def shares_left(losses: list[Losses], names: list[str], covers: list[Cover]) -> Floats:
    """Return the most of each class that some maps can hold, and warn if that is little."""
    shares = np.ones(len(names))
    if sieved := [one.sieved for one in losses if one.sieved is not None]:
        before, after = np.sum(sieved, axis=0)
        np.divide(after, before, out=shares, where=after < before)
        if lost := [f"{name} ({1 - k:.0%})" for name, k in zip(names, shares) if k < MOSTLY]:
            log.warn(
                "Most of each of these classes lay in patches under the smallest area, and is "
                f"merged away: {log.list_some(lost)}. Lower that area if their hectares matter."
            )
    if hidden := float(np.mean([one.hidden for one in losses])):
        shares[[one.has_changed for one in covers]] *= 1 - hidden
        say = log.warn if hidden > MOST_HIDDEN else log.info
        say(
            f"Cloud or nodata hides a date on about {log.figure(100 * hidden, 2)}% of the ground. "
            "Change on that date is not seen, and counts as unchanged. For areas of only the "
            "ground that was seen, exclude the cloud."
        )
    return shares
