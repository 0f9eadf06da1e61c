"""Bagsight: find a material in a spectral raster from rough labels."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .plugin import BagsightPlugin


def classFactory(iface: object) -> "BagsightPlugin":
    """QGIS's entry point. The import waits until here so that `core` works without QGIS."""
    from .plugin import BagsightPlugin

    return BagsightPlugin()
