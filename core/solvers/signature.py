"""The plainest thing to learn: a spectrum, which one of the classic rules looks for."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..data.arrays import Floats, best_of_groups
from ..data.background import Background
from ..data.detector import Detector, Kept, SceneStatistics
from ..data.mixture import Mixture
from ..data.scorer import Scorer
from ..data.space import Space
from ..data.stored import Part, array, expect
from .rules import RULES, Targets


@dataclass(frozen=True, eq=False)
class Signature(Detector):
    """Scores a pixel as the spectrum that it is most like.

    Args:
        rows: The spectrum of each material, in physical units. A learner finds one.
        rule: A key of `RULES`.
        kind: What it `keeps` against another background.
        endmembers: The rest of eFUMI's model, if eFUMI learned it.
        of_cover: Whether the spectra were taken from a model of land cover.
        scene_background, scene_space: What it is set against, once it is adapted to a scene.
    """

    rows: Floats
    rule: str
    kind: Kept = "spectrum"
    endmembers: Mixture | None = None
    of_cover: bool = False
    scene_background: Background | None = None
    scene_space: Space | None = None

    @property
    def name(self) -> str:
        return self.rule

    @property
    def spectra(self) -> Floats:
        return self.rows

    @property
    def is_cover(self) -> bool:
        return self.of_cover

    @property
    def mixture(self) -> Mixture | None:
        return self.endmembers

    @property
    def keeps(self) -> Kept:
        return self.kind

    @property
    def can_adapt(self) -> bool:
        return RULES[self.rule].uses_background

    @property
    def must_adapt(self) -> bool:
        return RULES[self.rule].is_local

    @classmethod
    def of(cls, detector: Detector, rule: str) -> Signature:
        """Take the spectra of any kind of detector, to score them by another rule."""
        return cls(detector.spectra, rule, detector.keeps, detector.mixture, detector.is_cover)

    def scorer(self, background: Background) -> Scorer:
        return self.joint_scorer([self], background)

    @classmethod
    def joint_scorer(cls, detectors: Sequence[Signature], background: Background) -> Scorer:
        first = detectors[0]
        against = first.yardstick(background)
        spectra = np.vstack([one.rows for one in detectors])
        origin = background.mean if first.kind == "direction" else against.mean
        mixtures = [one.mixture for one in detectors for _ in one.rows]
        targets = Targets(spectra, spectra - origin, mixtures, against, first.scene_space)
        sizes = [len(one.rows) for one in detectors]
        return RULES[first.rule].prepare(targets).then(lambda each: best_of_groups(each, sizes))

    def yardstick(self, background: Background) -> Background:
        return self.scene_background or background

    def adapted(self, scene: SceneStatistics) -> Signature:
        if RULES[self.rule].is_local:
            return replace(self, scene_space=scene.space)
        return replace(self, scene_background=scene.background)

    def resample(self, weights: Floats, background: Background) -> Signature:
        endmembers = self.endmembers and self.endmembers.resample(weights)
        return replace(self, rows=self.rows @ weights.T, endmembers=endmembers)

    def to_dict(self, background: Background) -> Part:
        values = self.rows[0] - background.mean if self.kind == "direction" else self.rows[0]
        return {
            "signature": {"values": values, "kind": self.kind},
            "mixture": self.endmembers and self.endmembers.to_dict(),
        }

    @classmethod
    def from_dict(cls, part: Part, background: Background) -> Signature:
        bands, kind = len(background.mean), part["signature"]["kind"]
        expect(kind in ("spectrum", "direction"), "kind")
        expect(part["detector"] in RULES, "detector")
        values = array(part["signature"], "values", bands)
        spectrum = values + background.mean if kind == "direction" else values
        mixture = None if part["mixture"] is None else Mixture.from_dict(part["mixture"], bands)
        return cls(spectrum[None], part["detector"], kind, mixture)
