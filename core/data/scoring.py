"""How a map of scores did against the truth."""

from dataclasses import dataclass

import numpy as np

from .arrays import Flags, Floats


@dataclass(frozen=True, eq=False)
class Scoring:
    """For each target scored: its best score, and the background that scores at least as high.

    That is counted both in pixels and in detections; the latter is NaN past those that were
    listed. `limit` is the most pixels that NAUC allows, and `hectares` the background's area.
    """

    peaks: Floats
    false_pixels: Floats
    false_detections: Floats
    limit: float
    hectares: float
    auc: float

    @property
    def found(self) -> Flags:
        return self.false_pixels < self.limit

    @property
    def nauc(self) -> float:
        """The area under the curve of targets found against false alarms, up to the limit."""
        return float(np.clip(1 - self.false_pixels / self.limit, 0, 1).mean())
