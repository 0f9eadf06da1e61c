"""A raster's marks and verdicts as labels, alone or together with those of other rasters."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from geopandas import GeoDataFrame
from pandas import Index, concat

from ...data.sources import (
    BACKGROUND,
    CLASS,
    CONFIRMED,
    REVIEW,
    Labels,
    ReviewedFeature,
    SecondLayer,
)
from ...io.raster.scene import Raster


@dataclass(frozen=True, eq=False)
class Marked:
    """Two layers with the fields `class` and `review`. An outline allows for its position error."""

    marks: GeoDataFrame | None = None
    verdicts: GeoDataFrame | None = None

    @property
    def has_positive_mark(self) -> bool:
        if self.marks is None:
            return False
        return bool((~self.marks[CLASS].fillna("").isin([BACKGROUND, ""])).any())

    @property
    def rests_on_verdicts(self) -> bool:
        """Whether the verdicts serve as the bags, since no mark is positive."""
        return self.verdicts is not None and not self.has_positive_mark

    @property
    def can_teach(self) -> bool:
        is_confirmed = self.verdicts is not None and (self.verdicts[REVIEW] == CONFIRMED).any()
        return self.has_positive_mark or bool(is_confirmed)

    @property
    def labels(self) -> Labels | None:
        if self.rests_on_verdicts:
            return Labels(self.verdicts, CLASS, negatives=self.marks, position_error=0)
        if self.marks is None:
            return None
        return Labels(self.marks, CLASS, position_error=0, reviewed=self.verdicts)


@dataclass(frozen=True, eq=False)
class Carried:
    """Another raster with its name, and its marks in the CRS of the one that is being worked on."""

    raster: Raster
    name: str
    marked: Marked


@dataclass(frozen=True)
class _Elsewhere:
    """A feature that was made on another raster."""

    feature: object
    position: int
    raster: str

    def __str__(self) -> str:
        return f"{self.feature} on '{self.raster}'"


def joined(own: Marked, others: Sequence[Carried]) -> tuple[Marked, list[set[object]]]:
    """Put the marks of several rasters together. Also name, for each, those that are not its own.

    The names are those that the labels will have once they are placed.
    """
    each = [own, *(_renamed(one, at) for at, one in enumerate(others))]
    every = Marked(_stacked([one.marks for one in each]), _stacked([one.verdicts for one in each]))
    names = [_names(one, every.rests_on_verdicts) for one in each]
    return every, [set().union(*names) - mine for mine in names]


def _renamed(carried: Carried, position: int) -> Marked:
    def renamed(layer: GeoDataFrame | None) -> GeoDataFrame | None:
        if layer is None:
            return None
        names = [_Elsewhere(one, position, carried.name) for one in layer.index]
        return layer.set_axis(Index(names, dtype=object))

    return Marked(renamed(carried.marked.marks), renamed(carried.marked.verdicts))


def _stacked(layers: list[GeoDataFrame | None]) -> GeoDataFrame | None:
    plain = [
        GeoDataFrame(one[[CLASS, REVIEW]], geometry=one.geometry.to_numpy())
        for one in layers
        if one is not None
    ]
    return concat(plain) if plain else None


def _names(marked: Marked, rests_on_verdicts: bool) -> set[object]:
    marks, verdicts = ([] if one is None else one.index for one in (marked.marks, marked.verdicts))
    if rests_on_verdicts:
        return {*verdicts, *map(SecondLayer, marks)}
    return {*marks, *map(ReviewedFeature, verdicts)}
