"""The parts of an ensemble: for each material, a few weighted experts."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ...data.arrays import Floats
from ...data.stored import LARGEST, Part, amount, array, expect

VIEWS = ("pixel", "local", "area")
OF_COVER = ("all pixels", "the likelier half")  # the guesses that take most of a bag
MOSTLY_COVER = 0.25
OWN_SHARE = 0.25  # of a pixel in its blur, which is close to a Gaussian one of one pixel


@dataclass(frozen=True, eq=False)
class Expert:
    """One detector of a material.

    Args:
        view: One of `VIEWS`: the pixel itself, the pixel less its neighbours, or the kernel.
        is_cosine: Whether it scores as ACE does, or else as the matched filter.
        directions: The target's step from the background in physical units, then any variants.
            In the area view it is one row of weights on the kernel's terms.
        centre, scale: Its score of typical background, and how much higher one pixel in 100 is.
        weight: Its share of the material's score.
    """

    view: str
    is_cosine: bool
    directions: Floats
    centre: float
    scale: float
    weight: float

    def __str__(self) -> str:
        if self.view == "area":
            return "land-cover classifier"
        rule = "ACE" if self.is_cosine else "matched filter"
        if self.view == "local":
            rule = f"local {rule}"
        return f"{rule} with variants" if len(self.directions) > 1 else rule

    def resample(self, weights: Floats) -> Expert:
        if self.view == "area":  # its weights are on the kernel's terms, and not on bands
            return self
        return replace(self, directions=self.directions @ weights.T)

    @classmethod
    def from_dict(cls, part: Part, bands: int, terms: int) -> Expert:
        view, is_cosine = part["view"], bool(part["is_cosine"])
        expect(view in VIEWS and not (view == "area" and is_cosine), "view")
        expect(amount(part, "scale") > 1 / LARGEST, "scale")
        shape = (1, terms) if view == "area" else (None, bands)
        directions = array(part, "directions", *shape)
        centre = float(array(part, "centre"))
        return cls(
            view, is_cosine, directions, centre, amount(part, "scale"), amount(part, "weight")
        )


@dataclass(frozen=True, eq=False)
class Material:
    """One thing that the positive bags hold.

    Args:
        experts: Its detectors.
        spectra: Its spectrum in physical units, as a row, and then any variants of it.
        guesses: The share that each way to pick its pixels had in the experts, by name.
        confidence: The estimated chance that the experts have found a real, common target.
    """

    experts: tuple[Expert, ...]
    spectra: Floats
    guesses: dict[str, float]
    confidence: float

    @property
    def is_cover(self) -> bool:
        """Whether it is land cover, by the weight of the guesses and experts that suit that."""
        area = sum(one.weight for one in self.experts if one.view == "area")
        return area > (0.5 if self.fills_its_bags else 0.85)

    @property
    def fills_its_bags(self) -> bool:
        """Whether much weight went to the guesses that take most of a bag."""
        return sum(self.guesses.get(name, 0) for name in OF_COVER) > MOSTLY_COVER

    @property
    def rules(self) -> dict[str, float]:
        """The weight of each way to score, by name."""
        names = dict.fromkeys(map(str, self.experts))
        return {name: sum(one.weight for one in self.experts if str(one) == name) for name in names}

    def resample(self, weights: Floats) -> Material:
        experts = tuple(one.resample(weights) for one in self.experts)
        return replace(self, experts=experts, spectra=self.spectra @ weights.T)

    @classmethod
    def from_dict(cls, part: Part, bands: int, terms: int) -> Material:
        expect(part["experts"], "experts")
        return cls(
            tuple(Expert.from_dict(one, bands, terms) for one in part["experts"]),
            array(part, "spectra", None, bands),
            {name: amount(part["guesses"], name) for name in dict(part["guesses"])},
            amount(part, "confidence"),
        )
