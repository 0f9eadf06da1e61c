"""The marks that the air leaves on a spectrum: noise where it is opaque, and radiance's dips."""

from dataclasses import replace

import numpy as np

from ..data.arrays import Floats
from ..data.library import Spectrum

OPAQUE_NM = ((1340, 1460), (1790, 1970), (2400, 2600))  # to water vapour
MARGIN_NM = 60
# Oxygen's dip, and two of water vapour. Each has a range of wavelengths between its two shoulders.
DIPS_NM = (
    ((740, 754), (757, 767), (772, 790)),
    ((855, 890), (930, 960), (1000, 1060)),
    ((1020, 1070), (1115, 1150), (1225, 1265)),
)
DEEP = 0.75


def without_vapour(spectrum: Spectrum) -> Spectrum:
    """Blank the ranges that no sunlight reaches, if they hold 0 or wild values."""
    centres, values = spectrum.bands.wavelengths, spectrum.values
    if centres is None:
        return spectrum
    ranges = [(centres >= low) & (centres <= high) for low, high in OPAQUE_NM]
    clear = values[~np.any(ranges, axis=0) & ~np.isnan(values)]
    if not (len(clear) and np.quantile(clear, 0.25) > 0):
        return spectrum
    top = np.quantile(clear, 0.95)
    is_wild = (values == 0) | (values < -0.1 * top) | (values > 3 * top)
    blank = np.zeros(len(values), bool)
    for inside, (low, high) in zip(ranges, OPAQUE_NM):
        if is_wild[inside].any():
            blank |= inside | (is_wild & (centres > low - MARGIN_NM) & (centres < high + MARGIN_NM))
    return replace(spectrum, values=np.where(blank, np.nan, values)) if blank.any() else spectrum


def has_dips(centres: Floats, scene: Floats, known: Floats) -> bool:
    """Whether the scene's spectrum has the dips of radiance, and the known spectrum has not."""
    for dip in DIPS_NM:
        parts = [(centres >= low) & (centres <= high) for low, high in dip]
        if not all(part.any() for part in parts):
            continue
        left, middle, right = (scene[part].mean() for part in parts)
        scene_dips = 0 < middle < DEEP * min(left, right)
        left, middle, right = (known[part].mean() for part in parts)
        if scene_dips and middle > DEEP * min(left, right):
            return True
    return False
