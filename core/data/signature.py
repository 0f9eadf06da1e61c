"""What a learner finds: the target's signature and, from eFUMI, the mixture that it lies in."""

from dataclasses import dataclass, field, replace
from typing import Literal

from .arrays import Floats
from .background import Background
from .blend import Blend
from .diagnosis import Diagnosis

# Why a fit ended. "drift": the next step would have led the target away from the positive bags.
Ending = Literal["converged", "limit", "drift"]


@dataclass(frozen=True, eq=False)
class Signature:
    """A spectrum, or a direction from the background mean, in the raster's physical units.

    The two must be told apart: to take the mean from a direction, or to leave it in a spectrum,
    gives a believable, wrong map.
    """

    values: Floats
    kind: Literal["spectrum", "direction"]

    def spectrum(self, background: Background) -> Floats:
        return self.values if self.kind == "spectrum" else background.mean + self.values

    def direction(self, background: Background) -> Floats:
        return self.values if self.kind == "direction" else self.values - background.mean


@dataclass(frozen=True)
class Presence:
    """How eFUMI's E-step judges whether a pixel holds the target; see docs/methods.md."""

    rule: str
    beta: float
    slack_penalty: float


@dataclass(frozen=True, eq=False)
class Mixture:
    """The background endmembers, (count, bands), that eFUMI mixes with the target's spectrum."""

    endmembers: Floats
    presence: Presence
    unit_norm: bool


@dataclass(frozen=True, eq=False)
class Fit:
    """A learner's result, with the settings that it chose and its objective at each iteration.

    A learner that holds bags out anyway gives its `diagnosis` of them, which no file keeps.
    """

    signature: Signature
    mixture: Mixture | None = None
    settings: dict[str, float] = field(default_factory=dict)
    history: tuple[float, ...] = ()
    ending: Ending = "converged"
    blend: Blend | None = None
    diagnosis: Diagnosis | None = None

    @property
    def converged(self) -> bool:
        return self.ending == "converged"

    def resample(self, weights: Floats) -> "Fit":
        signature = replace(self.signature, values=weights @ self.signature.values)
        mixture = self.mixture and replace(
            self.mixture, endmembers=self.mixture.endmembers @ weights.T
        )
        blend = self.blend and self.blend.resample(weights)
        return replace(self, signature=signature, mixture=mixture, blend=blend)
