"""Whole jobs, from inputs to files. Each Processing algorithm calls one."""

from .emil_apply import apply_emil
from .emil_train import train_emil
from .learn import learn_signature
from .map import detection_map

__all__ = ["apply_emil", "detection_map", "learn_signature", "train_emil"]
