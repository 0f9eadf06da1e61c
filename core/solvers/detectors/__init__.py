"""The rules by which a detector scores pixels. Each module that is imported here adds its own."""

from . import builtin
from .rules import RULES, bag_scores, choices, pixel_scorer, scorer, scores_apart

__all__ = ["RULES", "bag_scores", "choices", "pixel_scorer", "scorer", "scores_apart"]
