"""The targets in the bags, as a map shows them. A list is made by comparing objects with these."""

from __future__ import annotations

from dataclasses import dataclass, fields

import numpy as np

from .arrays import Flags, Floats
from .stored import Part, amount, array, expect

# What is measured of an object on a map. docs/lists.md describes each.
TRAITS = (
    "height",
    "peak",
    "core",
    "near",
    "far",
    "roughness",
    "grain",
    "size",
    "width",
    "length",
    "saddle",
    "rival",
)
LEAST_RADIUS, MAX_RADIUS = 0.5, 64.0  # pixels
MAX_EXEMPLARS = 100
SPILLS = 0.5  # a patch with less than this share of itself in a bag is more than one object
STANDS_ABOVE = 0.8  # a summit is a thing on high ground if that is under this share of its height
IN_A_BAG, IS_CONFIRMED, IS_REJECTED = 0, 1, -1


@dataclass(frozen=True, eq=False)
class Exemplars:
    """The object in each of some bags of one class, and in each of some rejected detections.

    Args:
        radius: How large a target is, in pixels.
        pixel_metres: The size of those pixels, or 0 if it is not known.
        is_bounded: Whether the scores are h / (3 + |h|) of heights h, as a blend's are.
        is_held_out: Whether each bag was measured on a map that was learned without it.
        is_cover: Whether they are parts of land cover, and not separate things.
        enclosed: The share of a typical object that lies inside its bag.
        origins: For each, `IN_A_BAG`, `IS_CONFIRMED` or `IS_REJECTED`.
        traits: A row of the `TRAITS` for each.
        bag_pixels: How many pixels each one's bag has.
        fitted: Each one's height under the whole model, which has seen it.
        marks: For each, the row, the column and the whole model's score of two pixels: that summit,
            and the bag's lowest. By these a map is known to be of the raster that was learned on.
    """

    radius: float
    pixel_metres: float
    is_bounded: bool
    is_held_out: bool
    is_cover: bool
    enclosed: float
    origins: Floats
    traits: Floats
    bag_pixels: Floats
    fitted: Floats
    marks: Floats

    @property
    def places(self) -> Floats:
        """The row and the column of each one's summit."""
        return self.marks[:, 0, :2]

    @property
    def typical_score(self) -> float:
        """What the whole model gives a usual target's summit."""
        return float(np.median(self.marks[self.is_target, 0, 2]))

    @property
    def is_target(self) -> Flags:
        return self.origins != IS_REJECTED

    def to_dict(self) -> Part:
        return {one.name: np.asarray(getattr(self, one.name)).tolist() for one in fields(self)}

    @classmethod
    def from_dict(cls, part: Part) -> Exemplars:
        origins = array(part, "origins", None)
        count = len(origins)
        expect(count <= MAX_EXEMPLARS and (origins != IS_REJECTED).any(), "origins")
        expect(LEAST_RADIUS <= amount(part, "radius") <= MAX_RADIUS, "radius")
        expect((array(part, "bag_pixels", count) >= 1).all(), "bag_pixels")
        return cls(
            amount(part, "radius"),
            amount(part, "pixel_metres"),
            bool(part["is_bounded"]),
            bool(part["is_held_out"]),
            bool(part["is_cover"]),
            amount(part, "enclosed"),
            origins,
            array(part, "traits", count, len(TRAITS)),
            array(part, "bag_pixels", count),
            array(part, "fitted", count),
            array(part, "marks", count, 2, 3),
        )


def rescaled(radius: float, pixel_metres: float, other_metres: float) -> float:
    """Return a radius in pixels of another size, if both sizes are known, and within its bounds."""
    if pixel_metres and other_metres:
        radius *= round(pixel_metres / other_metres, 3)
    return float(np.clip(radius, LEAST_RADIUS, MAX_RADIUS))
