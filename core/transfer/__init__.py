"""A model, a library or a further raster on another raster: its bands, its units and its light."""

from .background import adapt
from .dates import Dates
from .step import LIBRARY_DETECTOR, Transfer, transfer
from .survey import Survey, names_of

__all__ = ["LIBRARY_DETECTOR", "Dates", "Survey", "Transfer", "adapt", "names_of", "transfer"]
