"""A set of endmembers, and the map of their shares that they give."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..data.arrays import Floats, Indices, unit_length
from ..data.scorer import Scorer
from .unmixing import abundances

OTHER = "other"
SAME_ANGLE = np.radians(4)  # between two spectra of one thing, which differ only in their light


@dataclass(frozen=True, eq=False)
class Endmembers:
    """Spectra on the bands of a scene, and the band of the map to which each adds its share.

    Args:
        names: Those of the map's bands, before the residual.
        owners: Each spectrum's band. One past the last means other ground, which has no band yet.
        is_free: Whether a pixel may be brighter or darker than its mixture.
        factor: The scene's values are so many times the raster's, in whose units the residual is.
        deviations: The noise of each band, if the bands may be in different units.
    """

    names: list[str]
    spectra: Floats
    owners: Indices
    is_free: bool
    factor: float = 1.0
    deviations: Floats | None = None

    def with_ground(self, others: Floats) -> Endmembers:
        """Add spectra from the scene. One that has the shape of an endmember counts as that one."""
        cosines = unit_length(others) @ unit_length(self.spectra).T
        is_known = cosines.max(axis=1) > np.cos(SAME_ANGLE)
        owners = np.where(is_known, self.owners[cosines.argmax(axis=1)], len(self.names))
        spectra = np.vstack([self.spectra, others])
        return replace(self, spectra=spectra, owners=np.append(self.owners, owners))

    def with_other_band(self) -> Endmembers:
        """Give the other ground a band of its own."""
        return replace(self, names=[*self.names, OTHER])

    def scorer(self) -> Scorer:
        """Return what gives a pixel a share for each of the names, and then its residual."""
        to_bands = (self.owners[:, None] == np.arange(len(self.names))).astype(float)

        def unmix(pixels: Floats) -> Floats:
            rows = abundances(pixels, self.spectra, self.is_free, self.deviations)
            return np.column_stack([rows[:, :-1] @ to_bands, rows[:, -1] / self.factor])

        return Scorer(unmix)
