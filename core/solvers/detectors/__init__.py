"""The rules by which a detector scores pixels. Each module that is imported here adds its own."""

from . import builtin
from .rules import RULES, choices, pixel_scorer, scorer

__all__ = ["RULES", "choices", "pixel_scorer", "scorer"]
