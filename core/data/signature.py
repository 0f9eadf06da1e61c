"""What a learner finds: most often a signature, with the record of how the fit went."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Literal

from .arrays import Floats
from .background import Background
from .bags import Diagnosis
from .blend import Blend
from .classifier import Accuracy, Classifier
from .cover import Cover
from .ensemble import Ensemble

# Why a fit ended. "drift": the next step would have led the target away from the positive bags.
Ending = Literal["converged", "limit", "drift"]


@dataclass(frozen=True)
class Presence:
    """eFUMI's E-step: its `rule`, `beta` and `slack_penalty`, as in docs/methods.md."""

    rule: str
    beta: float
    slack_penalty: float


@dataclass(frozen=True, eq=False)
class Mixture:
    """What eFUMI mixes with the target's spectrum.

    Args:
        endmembers: The background's, of shape (count, bands).
        presence: How to judge whether a pixel holds the target.
        unit_norm: Whether pixels are scaled to length 1 first.
        deviations: What each band is divided by to measure a misfit, unless that is physical.
    """

    endmembers: Floats
    presence: Presence
    unit_norm: bool
    deviations: Floats | None = None

    def resample(self, weights: Floats) -> Mixture:
        """Return it on other bands, each a row of `weights`."""
        deviations = None if self.deviations is None else weights @ self.deviations
        return replace(self, endmembers=self.endmembers @ weights.T, deviations=deviations)


@dataclass(frozen=True, eq=False)
class Signature:
    """A target's spectrum, or its direction from the background mean.

    Args:
        values: One for each band, in the raster's physical units.
        kind: Which of the two it is. To take the mean from a direction, or to leave it in a
            spectrum, gives a believable, wrong map.
        mixture: The rest of eFUMI's model, if eFUMI learned it.
    """

    values: Floats
    kind: Literal["spectrum", "direction"]
    mixture: Mixture | None = None

    def spectrum(self, background: Background) -> Floats:
        """Return the target's spectrum, given the `background` that it was learned against."""
        return self.values if self.kind == "spectrum" else background.mean + self.values

    def direction(self, background: Background) -> Floats:
        """Return the step from the mean of a `background` to the target."""
        return self.values if self.kind == "direction" else self.values - background.mean

    def resample(self, weights: Floats, background: Background) -> Signature:
        """Return it on other bands, each a row of `weights`. It needs no `background` for that."""
        mixture = self.mixture and self.mixture.resample(weights)
        return Signature(weights @ self.values, self.kind, mixture)


@dataclass(frozen=True, eq=False)
class Fit:
    """A learner's result.

    Args:
        learned: What it found.
        settings: The settings that it used, by name.
        history: Its objective at each iteration.
        ending: Why it stopped.
        accuracy: How eMIL did on held-out bags.
        diagnosis: Its view of the labels, if it holds bags out anyway. No file keeps this.
    """

    learned: Signature | Ensemble | Blend | Cover | Classifier
    settings: dict[str, float] = field(default_factory=dict)
    history: tuple[float, ...] = ()
    ending: Ending = "converged"
    accuracy: Accuracy | None = None
    diagnosis: Diagnosis | None = None

    @property
    def converged(self) -> bool:
        """Whether the fit settled."""
        return self.ending == "converged"

    @property
    def mixture(self) -> Mixture | None:
        """The background's endmembers, if eFUMI learned it."""
        return self.learned.mixture if isinstance(self.learned, Signature) else None
