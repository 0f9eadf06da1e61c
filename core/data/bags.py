"""Bags of pixels, as the learners see them, and what holding some out says of them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from .. import log
from ..errors import BagsightError
from .arrays import Flags, Floats, Indices
from .background import Background
from .patches import Patches, Rim, cells_at
from .scorer import Scorer

FEW_VALUES = 1000  # in a group; with more, a loop over the groups is the quicker
# A pixel's class counts the targets from 0. These are the classes of the pixels that hold none.
NEGATIVE, FALSE_ALARM, UNLABELLED = -1, -2, -3
NONE = -1  # the bag and the feature of a pixel that no feature holds
COLUMNS = np.dtype([(n, np.intp) for n in ("bag", "class", "raster", "row", "column", "feature")])
RASTERS_APART = 2**24  # rows
MAX_LUCK = 0.01  # labels show a common target if random ones would do as well no more often


@dataclass(frozen=True, eq=False)
class Stack:
    """Groups of rows in one array, one after another. No group is empty."""

    rows: Floats
    sizes: Indices

    @classmethod
    def of(cls, groups: Sequence[Floats]) -> Stack:
        return cls(np.concatenate(groups), np.array([len(group) for group in groups], np.intp))

    @classmethod
    def checked(cls, bags: Sequence[ArrayLike], width: int | None = None) -> Stack:
        """Stack a caller's bags, and refuse any that is not a table of numbers of one width."""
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
        """The first row of each group."""
        return np.cumsum(self.sizes) - self.sizes

    def split(self) -> list[Floats]:
        """Return the rows of each group as an array."""
        return np.split(self.rows, self.starts[1:])

    def select(self, groups: Flags) -> Stack:
        """Keep the flagged groups."""
        return Stack(self.rows[self.per_row(groups)], self.sizes[groups])

    def per_row(self, values: np.ndarray) -> np.ndarray:
        """Repeat each group's value for every row of the group."""
        return np.repeat(values, self.sizes, axis=0)

    def sums(self, values: Floats) -> Floats:
        """Add up the values in each group."""
        return np.add.reduceat(values, self.starts)

    def maxima(self, values: Floats) -> Floats:
        """Return each group's highest value. The last axis runs over the rows."""
        return np.maximum.reduceat(values, self.starts, axis=-1)

    def best_rows(self, values: Floats) -> Indices:
        """Return the row with the highest value in each group, or the first of several."""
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
        """Return the mean and the sample deviation in each group. That of one row is 0."""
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


@dataclass(frozen=True, eq=False)
class Bags:
    """The pixels to learn from, and one row of a table for each.

    A positive bag holds some target somewhere. A negative label speaks for each pixel alone, so
    the learners pool those. The positive pixels come first, bag by bag.

    Args:
        pixels: Finite values of shape (pixels, bands). A pixel that bags share is there for each.
        table: Each pixel's `bag`, `class`, `raster`, `row`, `column` and `feature`. The bags count
            from 0: the positive ones, then the negative ones, then the rejected detections.
        feature_names: What messages call each feature that the table numbers.
        rim: The pixels round these, as far as the method looks. With them each lies in a patch.
    """

    pixels: Floats
    table: np.ndarray
    feature_names: tuple[object, ...]
    rim: Rim

    @classmethod
    def numbered(cls, pixels: Floats, table: np.ndarray, names: Iterable[object], rim: Rim) -> Bags:
        """Make a bag of each feature that holds a pixel. This fills in the table's `bag`."""
        is_held = table["feature"] != NONE
        table["bag"][is_held] = np.unique(table["feature"][is_held], return_inverse=True)[1]
        return cls(pixels, table, tuple(names), rim)

    @classmethod
    def of(cls, positive: Sequence[Floats], negative: Floats) -> Bags:
        """Make bags of pixels that lie on no raster."""
        bags = [(bag, 0, feature) for feature, bag in enumerate(positive)]
        return cls.in_line([*bags, (negative, NEGATIVE, NONE)])

    @classmethod
    def in_line(cls, groups: Sequence[tuple[Floats, int, int]]) -> Bags:
        """Make bags from (pixels, class, feature) groups, and give the pixels places in a line."""
        pixels, kinds, features = zip(*groups)
        sizes = [len(group) for group in pixels]
        places = np.column_stack([np.zeros(sum(sizes), np.intp), np.arange(sum(sizes))])
        table = rows_for(np.repeat(kinds, sizes), np.repeat(features, sizes), places)
        rim = Rim.none(pixels[0].shape[1])
        return cls.numbered(np.concatenate(pixels), table, range(max(features) + 1), rim)

    def select(self, rows: Flags) -> Bags:
        """Keep some rows, and number the bags that are left afresh."""
        rim = self.patches.rim_of(rows)
        return self.numbered(self.pixels[rows], self.table[rows], self.feature_names, rim)

    def with_background(self, chosen: Indices) -> Bags:
        """Let these pixels of the sample of the scene, and no others of it, be negative too."""
        end = self.negative_rows.start + int(self.is_labelled.sum())  # of the labelled ones
        stop = self.negative_rows.stop
        if not self.has_own_scene and len(chosen) == stop - end:
            return self
        first = self.scene_rows.start if self.has_own_scene else end
        rows = np.r_[:end, first + chosen, stop : len(self.pixels)]
        table = self.table[rows]
        table["class"][end : end + len(chosen)] = NEGATIVE
        return Bags(self.pixels[rows], table, self.feature_names, self.patches.rim_of(rows))

    def around(self, rows: Indices | slice) -> Floats:
        """Return the mean of the neighbours of some rows, or NaN where there are none."""
        return self.patches.neighbour_means(rows)

    def scores(self, scorer: Scorer, rows: Indices) -> Floats:
        """Return what the first band of a scorer's map shows at some rows."""
        return self.patches.scores(scorer, rows)[:, 0]

    @cached_property
    def patches(self) -> Patches:
        return Patches(self.pixels, cells_of(self.table), self.rim)

    @property
    def has_neighbours(self) -> bool:
        """Whether the pixels were read from a raster together with those round them."""
        return self.rim.margin > 0

    def only(self, chosen: Flags) -> Bags:
        """Drop the positive bags that are not chosen."""
        others = np.ones(len(self.pixels) - len(self.positive_pixels), bool)
        return self.select(np.r_[self.stack.per_row(chosen), others])

    def of_class(self, number: int, others_count: bool) -> Bags:
        """Keep the positive bags of one class, and number the features afresh.

        With `others_count`, the bags of the other classes become negative ones.
        """
        kinds = self.table["class"]
        count = len(self.positive_pixels)
        is_own = kinds == number
        is_other = (kinds >= 0) & ~is_own
        if not is_other.any():
            return self
        is_first = np.zeros(count, bool)
        is_first[np.unique(self.positive_ids, return_index=True)[1]] = True
        is_shared = np.isin(self.positive_ids, self.positive_ids[is_own[:count]])
        is_other[:count] &= is_first & ~is_shared & others_count
        rows = np.r_[np.flatnonzero(is_own), np.flatnonzero(is_other), count : len(kinds)]
        table = self.table[rows]
        table["class"] = np.where(is_own, 0, np.where(is_other, NEGATIVE, kinds))[rows]
        owners = np.unique(self.table["feature"][is_own])
        order = np.r_[owners, np.delete(np.arange(len(self.feature_names)), owners)]
        table["feature"] = np.r_[np.argsort(order), NONE][table["feature"]]
        names = [self.feature_names[feature] for feature in order]
        return self.numbered(self.pixels[rows], table, names, self.patches.rim_of(rows))

    @cached_property
    def features(self) -> Indices:
        """The feature of each bag."""
        return np.unique(self.table["feature"][self.table["bag"] != NONE])

    @cached_property
    def names(self) -> list[object]:
        """The name of each bag."""
        return [self.feature_names[feature] for feature in self.features]

    @cached_property
    def places(self) -> Indices:
        """The row and the column of each pixel, as if each raster lay far below the one before."""
        rows = self.table["row"] + RASTERS_APART * self.table["raster"]
        return np.column_stack([rows, self.table["column"]])

    @cached_property
    def stack(self) -> Stack:
        """The positive bags."""
        sizes = np.bincount(self.table["bag"][self.table["class"] >= 0])
        return Stack(self.pixels[: sizes.sum()], sizes)

    @cached_property
    def positive(self) -> list[Floats]:
        """The pixels of each positive bag."""
        return self.stack.split()

    @property
    def positive_pixels(self) -> Floats:
        """The pixels of all the positive bags."""
        return self.stack.rows

    @property
    def positive_owners(self) -> Indices:
        """The bag of each positive pixel."""
        return self.table["bag"][: len(self.positive_pixels)]

    @cached_property
    def positive_classes(self) -> Indices:
        """The class of each positive bag."""
        return self.table["class"][self.stack.starts]

    @cached_property
    def positive_ids(self) -> Indices:
        """A number for each positive pixel, which is the same in all the bags that share it."""
        own = self.table[["raster", "row", "column"]][: len(self.positive_pixels)]
        return np.unique(own, return_inverse=True)[1]

    @cached_property
    def negative_rows(self) -> slice:
        """Where the background's pixels are: the labelled ones, and then those of the scene."""
        return self._rows(NEGATIVE)

    @property
    def negative(self) -> Floats:
        """The background's pixels."""
        return self.pixels[self.negative_rows]

    @cached_property
    def background(self) -> Background:
        """The statistics of the negative pixels."""
        return Background.estimate(self.negative)

    @property
    def is_labelled(self) -> Flags:
        """Which negative pixels come from a feature, and not from the rest of the scene."""
        return self.table["bag"][self.negative_rows] != NONE

    @property
    def has_own_scene(self) -> bool:
        """Whether there is a sample of the scene apart from the negative pixels."""
        return self.scene_rows != self.negative_rows

    @property
    def scene_is_negative(self) -> Flags:
        """Which pixels of the sample of the scene are among the negative ones already."""
        cells = self.patches.cells
        return np.isin(cells[self.scene_rows], cells[self.negative_rows])

    @cached_property
    def negative_sizes(self) -> Indices:
        """How many pixels each negative bag has."""
        owners = self.table["bag"][self.negative_rows][self.is_labelled]
        return np.bincount(owners - len(self.stack))

    @property
    def negative_owners(self) -> Indices:
        """Each negative pixel's position among the negative bags; past them all if it has none."""
        owners = self.table["bag"][self.negative_rows] - len(self.stack)
        return np.where(self.is_labelled, owners, len(self.negative_sizes))

    @cached_property
    def scene_rows(self) -> slice:
        """Where a sample of everything away from the positive bags is. It may hold targets."""
        rows = self._rows(UNLABELLED)
        return rows if rows.stop > rows.start else self.negative_rows

    @property
    def scene(self) -> Floats:
        """The pixels of the sample of the scene."""
        return self.pixels[self.scene_rows]

    @property
    def rejected(self) -> list[Floats]:
        """The pixels of each detection that the user found false."""
        rows = self._rows(FALSE_ALARM)
        sizes = np.unique(self.table["bag"][rows], return_counts=True)[1]
        return Stack(self.pixels[rows], sizes).split() if len(sizes) else []

    def _rows(self, kind: int) -> slice:
        found = np.flatnonzero(self.table["class"] == kind)
        return slice(found[0], found[-1] + 1) if len(found) else slice(0, 0)


@dataclass(frozen=True, eq=False)
class ClassBags:
    """The bags of each class, made only as they are needed, since each has all the background.

    Args:
        bags, names: The pixels of all the classes, and what messages call each class.
        backgrounds: Where a class has a background of its own, its rows in the sample of the scene.
        others_count: Whether the bags of the other classes are negative for each. A signature does
            better without them, since they may hold some of its own target too.
        is_filled: In a stack of dates, the pixels of which some date was only predicted.
    """

    bags: Bags
    names: Sequence[str]
    backgrounds: dict[int, Indices]
    others_count: bool = False
    is_filled: Flags | None = None

    @classmethod
    def only(cls, bags: Bags) -> ClassBags:
        return cls(bags, [""], {})

    def about(self, number: int) -> AbstractContextManager[None]:
        """Name a class in all that is said within the block, if it has rivals."""
        return log.about(self.names[number] if len(self) > 1 else "")

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, number: int) -> Bags:
        own = self.bags.of_class(number, self.others_count)
        return own.with_background(self.backgrounds[number]) if number in self.backgrounds else own

    def __iter__(self) -> Iterator[Bags]:
        return (self[number] for number in range(len(self)))


def cells_of(table: np.ndarray) -> Indices:
    """Return the cell of each row of a table, as if each raster lay far below the one before."""
    return cells_at(table["row"] + RASTERS_APART * table["raster"], table["column"])


def rows_for(kind: ArrayLike, feature: ArrayLike, places: Indices, raster: int = 0) -> np.ndarray:
    """Return rows of the table for pixels at some places on a raster."""
    table = np.zeros(len(places), COLUMNS)
    table["raster"] = raster
    table["bag"], table["class"], table["feature"] = NONE, kind, feature
    table["row"], table["column"] = places.T
    return table


@dataclass(frozen=True, eq=False)
class Diagnosis:
    """How each positive bag, then each negative one, did when it was held out of learning.

    Args:
        held_out: The bag's score under a model learned without it, or NaN if there was none.
        chances: How often a patch of background as large as the bag scores as high.
        suspect: Whether the bag's score belies its label.
        luck: The chance that bags placed at random would do as well as all the positive ones, or
            `None` if none was held out.
        is_convincing: A method's own verdict on the evidence, which then counts and not the luck.
        has_rival: Whether the positive bags share a second thing, which may be the one meant.
        scores: Each bag's score under the whole model, if that is not its best pixel's.
    """

    held_out: Floats
    chances: Floats
    suspect: Flags
    luck: float | None
    is_convincing: bool | None = None
    has_rival: bool = False
    scores: Floats | None = None

    @property
    def has_evidence(self) -> bool:
        """Whether the positive bags show a common target."""
        if self.luck is None:
            return False
        return self.luck <= MAX_LUCK if self.is_convincing is None else self.is_convincing
