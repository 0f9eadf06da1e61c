"""A model, a library or a further raster on another raster: its bands, its units and its light."""

from .background import adapt
from .dates import Dates
from .same_ground import NotDates, refuse_dates
from .step import LIBRARY_DETECTOR, Transfer, transfer
from .survey import Survey, names_of, survey_order

__all__ = [
    "LIBRARY_DETECTOR",
    "Dates",
    "NotDates",
    "Survey",
    "Transfer",
    "adapt",
    "names_of",
    "refuse_dates",
    "survey_order",
    "transfer",
]
