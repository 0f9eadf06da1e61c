"""Labelled pixels, as the learners see them."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress

import numpy as np

from .arrays import Flags, Floats, Indices
from .stack import Stack


@dataclass(frozen=True, eq=False)
class Bags:
    """Each positive bag holds some target somewhere; the negative pixels hold none.

    Every array is (pixels, bands), finite and not empty. The negative bags are pooled, since a
    negative label speaks for each pixel alone. With `is_whole_scene`, they stand for all the rest
    of the scene, labelled or not.
    """

    positive: tuple[Floats, ...]
    negative: Floats
    is_whole_scene: bool = False

    @cached_property
    def stack(self) -> Stack:
        """The positive bags in one array."""
        return Stack.of(self.positive)

    @property
    def positive_pixels(self) -> Floats:
        return self.stack.rows


@dataclass(frozen=True, eq=False, kw_only=True)
class PlacedBags(Bags):
    """Bags read from a scene, with the features and places that they came from.

    The places are each pixel's row and column. For a negative pixel, `negative_owners` has its
    feature's position in `negative_names`, or the length of that if it has no label. `scene` is a
    sample of everything away from the positive bags, labelled or not, so it may hold targets.
    `rejected` has the pixels of each detection that the user found false, by its name.
    """

    positive_names: tuple[object, ...]
    positive_places: Indices
    negative_names: tuple[object, ...]
    negative_owners: Indices
    negative_places: Indices
    scene: Floats
    scene_places: Indices
    rejected: dict[object, Floats] = field(default_factory=dict)

    @classmethod
    def of(cls, bags: Bags) -> "PlacedBags":
        """Return bags with places. Plain ones are laid out in a line, so that none overlap."""
        if isinstance(bags, PlacedBags):
            return bags
        count = len(bags.positive_pixels)
        columns = np.arange(count + len(bags.negative))
        places = np.column_stack([np.zeros_like(columns), columns])
        return cls(
            bags.positive,
            bags.negative,
            True,
            positive_names=tuple(range(len(bags.positive))),
            positive_places=places[:count],
            negative_names=(),
            negative_owners=np.zeros(len(bags.negative), np.intp),
            negative_places=places[count:],
            scene=bags.negative,
            scene_places=places[count:],
        )

    @cached_property
    def positive_ids(self) -> Indices:
        """A number for each positive pixel, which is the same in all the bags that share it."""
        return np.unique(self.positive_places, axis=0, return_inverse=True)[1].ravel()

    @property
    def positive_owners(self) -> Indices:
        return self.stack.per_row(np.arange(len(self.positive)))

    @property
    def is_labelled(self) -> Flags:
        """Which negative pixels come from a feature, and not from the rest of the scene."""
        return self.negative_owners < len(self.negative_names)

    @property
    def negative_sizes(self) -> Indices:
        """How many pixels each negative feature has; it may be none."""
        count = len(self.negative_names)
        return np.bincount(self.negative_owners, minlength=count)[:count]

    def only(self, chosen: Flags) -> "PlacedBags":
        """Keep some of the positive bags."""
        return replace(
            self,
            positive=tuple(compress(self.positive, chosen)),
            positive_names=tuple(compress(self.positive_names, chosen)),
            positive_places=self.positive_places[self.stack.per_row(chosen)],
        )
