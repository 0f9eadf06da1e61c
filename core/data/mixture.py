"""The linear mixture that eFUMI fits, less its target."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace

from .arrays import Floats
from .options import EFUMI_E_STEPS
from .stored import LARGEST, Part, amount, array, expect, optional_array, without_empty


@dataclass(frozen=True)
class Presence:
    """The settings of eFUMI's E-step, which docs/methods.md describes."""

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
        deviations = None if self.deviations is None else weights @ self.deviations
        return replace(self, endmembers=self.endmembers @ weights.T, deviations=deviations)

    def to_dict(self) -> Part:
        return without_empty(asdict(self), "deviations")

    @classmethod
    def from_dict(cls, part: Part, bands: int) -> Mixture:
        rule = part["presence"]
        expect(rule["rule"] in EFUMI_E_STEPS, "rule")
        presence = Presence(rule["rule"], amount(rule, "beta"), amount(rule, "slack_penalty"))
        deviations = optional_array(part, "deviations", bands)
        expect(deviations is None or (deviations > 1 / LARGEST).all(), "deviations")
        endmembers = array(part, "endmembers", None, bands)
        return cls(endmembers, presence, bool(part["unit_norm"]), deviations)
