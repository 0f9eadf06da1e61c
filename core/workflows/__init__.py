"""Whole jobs, from inputs to files: the public Python API. Each algorithm calls one."""

from ..data.options import EfumiOptions, EmilOptions, LearnOptions, Limit
from ..data.sources import Labels, RasterSource
from ..errors import BagsightError, Cancelled
from ..io.model_file import read_model
from ..io.raster.cube import ArrayCube, Cube, View
from ..io.raster.masked import MaskedCube
from ..io.raster.scene import open_cube
from ..progress import Progress
from ..report.jobs import Report
from ..transfer import Dates, NotDates
from .campaign import Outcome, detection_maps
from .cover import class_map, classify
from .emil import apply_emil, train_emil
from .example import example_scene
from .extract import extract_detections
from .find import find_targets, target_list
from .identify import identify_detections
from .learn import learn_signature
from .map import detection_map
from .percent import cover_map, percent_cover
from .product import import_product
from .sample import draw_sample, estimate
from .score import score_map
from .search import find_anomalies, search_library
from .unmix import abundance_maps

__all__ = [
    "ArrayCube",
    "BagsightError",
    "Cancelled",
    "Cube",
    "Dates",
    "EfumiOptions",
    "EmilOptions",
    "Labels",
    "LearnOptions",
    "Limit",
    "MaskedCube",
    "NotDates",
    "Outcome",
    "Progress",
    "RasterSource",
    "Report",
    "View",
    "abundance_maps",
    "apply_emil",
    "class_map",
    "classify",
    "cover_map",
    "detection_map",
    "detection_maps",
    "draw_sample",
    "estimate",
    "example_scene",
    "extract_detections",
    "find_anomalies",
    "find_targets",
    "identify_detections",
    "import_product",
    "learn_signature",
    "open_cube",
    "percent_cover",
    "read_model",
    "score_map",
    "search_library",
    "target_list",
    "train_emil",
]
