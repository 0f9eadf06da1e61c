"""What the automatic method learns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np

from ...data.arrays import Floats
from ...data.background import Background
from ...data.detector import Detector, SceneStatistics, Shares
from ...data.scorer import Scorer
from ...data.space import Space
from ...data.stored import Part, array, expect, read_background
from ..kernel import Kernel
from .experts import Material
from .scoring import Committee, bounded

# As shares of the variance in the scene learned on. Among tiles of one real image whose ground is
# unlike, about one pair in a thousand stays within these bounds.
MAIN_COMPONENTS, LEAST_VARIANCE, MOST_VARIANCE = 2, 0.5, 2.5


@dataclass(frozen=True, eq=False)
class Ensemble(Detector):
    """Scores a pixel, from -1 to 1, as the likeliest of its materials.

    Their experts work in the `space` and the `kernel`, which the classes of a model share.
    """

    space: Space
    kernel: Kernel
    materials: tuple[Material, ...]

    SHARED = ("ensemble", ("space", "kernel"))

    @property
    def name(self) -> str:
        return "blend"

    @property
    def spectra(self) -> Floats:
        return np.array([material.spectra[0] for material in self.materials])

    @property
    def all_spectra(self) -> Floats:
        return np.vstack([material.spectra for material in self.materials])

    @property
    def is_cover(self) -> bool:
        return all(material.is_cover for material in self.materials)

    @property
    def is_bounded(self) -> bool:
        return True

    @property
    def shares(self) -> list[Shares]:
        return [Shares(material.guesses, material.rules) for material in self.materials]

    @property
    def can_adapt(self) -> bool:
        return True

    def scorer(self, background: Background) -> Scorer:
        return self.joint_scorer([self], background)

    @classmethod
    def joint_scorer(cls, detectors: Sequence[Ensemble], background: Background) -> Scorer:
        return cls.heights(detectors).then(bounded)

    @staticmethod
    def heights(ensembles: Sequence[Ensemble]) -> Scorer:
        """Score before bounding, on a scale where one pixel of the scene in 100 reaches 1."""
        classes = [[material.experts for material in one.materials] for one in ensembles]
        return Committee(ensembles[0].space, ensembles[0].kernel, classes).scorer()

    def yardstick(self, background: Background) -> Background:
        return self.space.background

    def adapted(self, scene: SceneStatistics) -> Ensemble:
        """Targets keep their step from the background, and not their spectrum.

        A faint target's spectrum is nearly all the old background. Land cover follows the new
        mean only where the ground is of the same kinds, or where the user asks.
        """
        kernel = self.kernel
        if scene.is_asked_for or _varies_alike(self.space, scene.space):
            shift = scene.space.background.mean - self.space.background.mean
            kernel = replace(kernel, centre=kernel.centre + shift)
        return Ensemble(scene.space, kernel, self.materials)

    def resample(self, weights: Floats, background: Background) -> Ensemble:
        materials = tuple(material.resample(weights) for material in self.materials)
        kernel = self.kernel.resample(weights, self.space.background)
        return Ensemble(self.space.resample(weights), kernel, materials)

    def to_dict(self, background: Background) -> Part:
        return {"ensemble": asdict(self)}

    @classmethod
    def from_dict(cls, part: Part, background: Background) -> Ensemble:
        own, bands = part["ensemble"], len(background.mean)
        roughness = array(own["space"], "roughness", bands, bands)
        space = Space(read_background(own["space"]["background"], bands), roughness)
        kernel = Kernel.from_dict(own["kernel"], bands)
        expect(own["materials"], "materials")
        materials = tuple(Material.from_dict(one, bands, kernel.size) for one in own["materials"])
        return cls(space, kernel, materials)


def _varies_alike(learned: Space, other: Space) -> bool:
    """Whether two scenes have the same kinds of ground, so that their means can be compared.

    Ground that one of them lacks takes variance from a main component, or adds it to any.
    """
    to_components = learned.background.whitener @ learned.components[1]
    covariance = to_components.T @ other.background.covariance @ to_components
    least = np.linalg.eigvalsh(covariance[:MAIN_COMPONENTS, :MAIN_COMPONENTS])[0]
    return bool(least > LEAST_VARIANCE and np.linalg.eigvalsh(covariance)[-1] < MOST_VARIANCE)
