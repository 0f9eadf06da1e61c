"""Ellipsoidal multiple instance learning (Krummenacher, Ong and Buhmann, ICML 2013).

`fit_emil` takes plain arrays, so the bags need not be pixels.
"""

from ...data.options import EmilOptions
from .training import Training, fit_emil

__all__ = ["EmilOptions", "Training", "fit_emil"]
