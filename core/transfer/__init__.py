"""A model, a library or a further raster on another raster: its bands, its units and its light."""

from .background import detectors_for
from .step import LIBRARY_DETECTOR, Transfer, transfer
from .survey import Survey, names_of

__all__ = ["LIBRARY_DETECTOR", "Survey", "Transfer", "detectors_for", "names_of", "transfer"]
