"""What every kind of learned thing can do, and the record of how one was learned."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar, Literal, Protocol

import numpy as np

from ..errors import BagsightError
from .arrays import Floats
from .background import Background
from .bags import Diagnosis
from .exemplars import Exemplars
from .mixture import Mixture
from .scorer import Scorer, side_by_side
from .space import Space
from .stored import Part

if TYPE_CHECKING:
    from typing import Self

# Why a fit ended. "drift": the next step would have led the target away from the positive bags.
Ending = Literal["converged", "limit", "drift"]
Kept = Literal["spectrum", "direction"]


class SceneStatistics(Protocol):
    """The scene that is to be mapped. Each figure is measured only if a detector uses it."""

    @property
    def background(self) -> Background: ...

    @property
    def space(self) -> Space: ...

    @property
    def is_asked_for(self) -> bool:
        """Whether the user chose this scene's background."""


@dataclass(frozen=True)
class Shares:
    """The weight that a blend gave to each way of picking pixels, and of scoring them, by name."""

    guesses: dict[str, float]
    rules: dict[str, float]


class Detector(ABC):
    """What a method learns of one class. Each kind is a subclass, beside its solver.

    A kind must implement the four abstract methods, and the other members have defaults. Wherever
    a method takes a `background`, that is the model's: the negative pixels that it was learned on.
    """

    TITLE: ClassVar[str] = "Target signature"  # of its report
    KIND: ClassVar[str] = "a signature"
    TOOL: ClassVar[str] = "'Target detection map' (bagsight:detectionmap)"  # which applies it
    # A key of `to_dict`, and the keys under it that all the classes of a model have in common.
    SHARED: ClassVar[tuple[str, tuple[str, ...]]] = ("", ())

    @classmethod
    def required(cls, given: Detector) -> Self:
        """Return a detector of this kind, or refuse another and name the tool that takes it."""
        if not isinstance(given, cls):
            raise BagsightError(
                f"The model is {given.KIND}, not {cls.KIND}. Give it to {given.TOOL}."
            )
        return given

    @abstractmethod
    def scorer(self, background: Background) -> Scorer:
        """Return what scores pixels for this class. Higher means more like it."""

    @abstractmethod
    def resample(self, weights: Floats, background: Background) -> Self:
        """Return it on other bands, each of which is a row of weights on its own."""

    @abstractmethod
    def to_dict(self, background: Background) -> Part:
        """Return its keys in the model file. Values may be arrays."""

    @classmethod
    @abstractmethod
    def from_dict(cls, part: Part, background: Background) -> Self:
        """Read it from those keys."""

    @property
    def name(self) -> str:
        """What the log and the map's band call its way of scoring."""
        return type(self).__name__.lower()

    @property
    def spectra(self) -> Floats:
        """The physical spectrum of each material that it seeks, as rows. It may have none."""
        return np.empty((0, 0))

    @property
    def all_spectra(self) -> Floats:
        """Those spectra, each followed by any variants of it."""
        return self.spectra

    @property
    def keeps(self) -> Kept:
        """What holds against another background: each spectrum, or its direction from the mean.

        The wrong one gives a believable, wrong map.
        """
        return "spectrum"

    @property
    def is_cover(self) -> bool:
        """Whether the class is land cover, and not a rare thing."""
        return False

    @property
    def is_bounded(self) -> bool:
        """Whether it scores a height h as h / (3 + |h|), as a blend does."""
        return False

    @property
    def mixture(self) -> Mixture | None:
        """The background's endmembers, if it knows them."""
        return None

    @property
    def shares(self) -> list[Shares]:
        """For each material, the candidates that were blended."""
        return []

    @property
    def can_adapt(self) -> bool:
        """Whether `adapted` does anything."""
        return False

    @property
    def must_adapt(self) -> bool:
        """Whether it cannot score at all until it is adapted."""
        return False

    def adapted(self, scene: SceneStatistics) -> Self:
        """Return it set against the background of the scene that it is to map."""
        return self

    def yardstick(self, background: Background) -> Background:
        """Return the statistics by which it measures how alike two spectra are."""
        return background

    @classmethod
    def joint_scorer(cls, detectors: Sequence[Self], background: Background) -> Scorer:
        """Give a pixel a score for each class of a model. Override this to share their work."""
        scorers = [one.scorer(background) for one in detectors]
        return side_by_side(scorers, len(background.mean))


@dataclass(frozen=True)
class Accuracy:
    """How a classifier did on the bags that were held out of its training.

    Args:
        positives, negatives: How many bags of each class were held out.
        positives_right, negatives_right: How many of those were judged right.
    """

    positives: int
    positives_right: int
    negatives: int
    negatives_right: int

    @property
    def balanced(self) -> float:
        """The share judged right, averaged over the two classes."""
        return (self.positives_right / self.positives + self.negatives_right / self.negatives) / 2


@dataclass(frozen=True, eq=False)
class Fit:
    """A learner's result for one class.

    Args:
        detector: What it learned.
        settings: The settings that it used, by name.
        history: Its objective at each iteration.
        ending: Why it stopped.
        accuracy: How it classified held-out bags, if it classifies bags.
        diagnosis: Its check of the labels, if it holds bags out anyway. No file keeps this.
        unseen: For each positive bag, a detector that was learned without it, if there is one. No
            file keeps these.
        exemplars: What the bags' targets look like on its map, which a list is made by.
    """

    detector: Detector
    settings: dict[str, float] = field(default_factory=dict)
    history: tuple[float, ...] = ()
    ending: Ending = "converged"
    accuracy: Accuracy | None = None
    diagnosis: Diagnosis | None = None
    unseen: tuple[Detector | None, ...] = ()
    exemplars: Exemplars | None = None

    @property
    def converged(self) -> bool:
        return self.ending == "converged"
