"""Which of a file's layers hold the labels."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from ... import log

FOLDER = "folder"  # the field that names the folder of a feature from a KML file
KML_SUFFIXES = (".kml", ".kmz")
GPX_LAYERS = ("waypoints", "tracks", "routes")
STYLES = "layer_styles"  # QGIS's own table in a GeoPackage


def gpx_layer(path: str, is_filled: Mapping[str, bool]) -> str:
    """Choose among the layers of the GPX file at `path`, given which of them `is_filled`."""
    name, *others = [one for one in GPX_LAYERS if is_filled[one]] or GPX_LAYERS[:1]
    unread = f", and not its {' or '.join(others)}" if others else ""
    log.assume(f"The {name} of '{Path(path).name}' are read{unread}.")
    return name
