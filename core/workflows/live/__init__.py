"""The steps of a loop of marking, looking and reviewing, each quick enough to wait for."""

from .checking import estimate_so_far, map_of
from .coverage import Coverage, coverage, rough_coverage
from .flights import RESULTS, Flight, flights_in, is_product, write_summary
from .inspection import Inspection, Inspector, export_spectra
from .lesson import Lesson
from .marked import Carried, Marked
from .preview import Preview, preview
from .review import Listing, Suggestion, by_instruction, rank, rescored
from .teaching import apply, open_model, sketch, teach, teach_with, write_model
from .workspace import Workspace

__all__ = [
    "RESULTS",
    "Carried",
    "Coverage",
    "Flight",
    "Inspection",
    "Inspector",
    "Lesson",
    "Listing",
    "Marked",
    "Preview",
    "Suggestion",
    "Workspace",
    "apply",
    "by_instruction",
    "coverage",
    "estimate_so_far",
    "export_spectra",
    "flights_in",
    "is_product",
    "map_of",
    "open_model",
    "preview",
    "rank",
    "rescored",
    "rough_coverage",
    "sketch",
    "teach",
    "teach_with",
    "write_model",
    "write_summary",
]
