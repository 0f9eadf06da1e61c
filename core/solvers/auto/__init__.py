"""The automatic method, described in docs/auto.md."""

from .learner import learn_auto, learn_ensembles
from .scoring import ensemble_scorer

__all__ = ["ensemble_scorer", "learn_auto", "learn_ensembles"]
