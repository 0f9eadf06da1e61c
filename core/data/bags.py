"""Labelled pixels, as the learners see them."""

from dataclasses import dataclass
from functools import cached_property

from .arrays import Floats, Indices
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
    feature's position in `negative_names`, or the length of that if it has no label.
    """

    positive_names: tuple[object, ...]
    positive_places: Indices
    negative_names: tuple[object, ...]
    negative_owners: Indices
    negative_places: Indices
