"""Whole jobs, from inputs to files. Each Processing algorithm calls one."""

from .emil_apply import apply_emil
from .emil_train import train_emil
from .example import example_scene
from .extract import extract_detections
from .find import find_targets
from .learn import learn_signature
from .map import detection_map
from .score import score_map
from .unmix import abundance_maps

__all__ = [
    "abundance_maps",
    "apply_emil",
    "detection_map",
    "example_scene",
    "extract_detections",
    "find_targets",
    "learn_signature",
    "score_map",
    "train_emil",
]
