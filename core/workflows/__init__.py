"""Whole jobs, from inputs to files. Each Processing algorithm calls one."""

from .learn import learn_signature
from .map import detection_map

__all__ = ["detection_map", "learn_signature"]
