"""The steps of a loop of marking, looking and reviewing, each quick enough to wait for."""

from .inspection import Inspection, Inspector
from .preview import Preview, preview
from .review import Suggestion, by_instruction, rank, rescored
from .workspace import Lesson, Workspace

__all__ = [
    "Inspection",
    "Inspector",
    "Lesson",
    "Preview",
    "Suggestion",
    "Workspace",
    "by_instruction",
    "preview",
    "rank",
    "rescored",
]
