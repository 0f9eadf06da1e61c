"""Whole jobs, from inputs to files: the public Python API. Each algorithm calls one."""

from ..data.options import EfumiOptions, EmilOptions, LearnOptions, Limit
from ..data.sources import Labels, RasterSource
from ..errors import BagsightError, Cancelled
from ..io.model_file import read_model
from ..io.raster.cube import ArrayCube, Cube
from ..progress import Progress
from .campaign import Outcome, detection_maps
from .emil import apply_emil, train_emil
from .example import example_scene
from .extract import extract_detections
from .find import find_targets
from .learn import learn_signature
from .map import detection_map
from .reporting import Report
from .score import score_map
from .unmix import abundance_maps

__all__ = [
    "ArrayCube",
    "BagsightError",
    "Cancelled",
    "Cube",
    "EfumiOptions",
    "EmilOptions",
    "Labels",
    "LearnOptions",
    "Limit",
    "Outcome",
    "Progress",
    "RasterSource",
    "Report",
    "abundance_maps",
    "apply_emil",
    "detection_map",
    "detection_maps",
    "example_scene",
    "extract_detections",
    "find_targets",
    "learn_signature",
    "read_model",
    "score_map",
    "train_emil",
]
