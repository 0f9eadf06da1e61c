"""The automatic method, described in docs/auto.md."""

from .learner import learn_auto
from .scoring import blend_scorer

__all__ = ["blend_scorer", "learn_auto"]
