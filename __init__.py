"""Bagsight: find a material in a spectral raster from rough labels.

The names of `bagsight.core.workflows` are here too. They load on first use, since QGIS must be able
to import this package without the libraries that they need.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .core.workflows import *
    from .plugin import BagsightPlugin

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


def classFactory(iface: object) -> "BagsightPlugin":
    """QGIS's entry point. The import waits until here so that `core` works without QGIS."""
    from .plugin import BagsightPlugin

    return BagsightPlugin(iface)


def __getattr__(name: str) -> object:
    if name == "__version__":
        return import_module(".core.version", __name__).version()
    if name == "estimators":
        return import_module(".estimators", __name__)
    if name in __all__:
        return getattr(import_module(".core.workflows", __name__), name)
    raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
