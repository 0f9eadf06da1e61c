"""Labels as they come from the field: a table, a GPX file, or a KMZ with several folders."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ElementTree, SubElement  # nosec B405

from qgis.core import (
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingFeatureSource,
    QgsProcessingUtils,
    QgsProviderRegistry,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QUrl

from ...core import log
from ...core.io.labels.layers import FOLDER, GPX_LAYERS, KML_SUFFIXES, STYLES, gpx_layer
from .held_features import Source


def with_text_tables(
    algorithm: QgsProcessingAlgorithm, parameters: dict[str, Any]
) -> dict[str, Any]:
    """Name each .txt table among the `parameters` of an `algorithm` so that QGIS can open it."""
    names = [one.name() for one in algorithm.parameterDefinitions() if one.type() == "source"]
    tables = {}
    for name in names:
        path = parameters.get(name)
        if isinstance(path, str) and path.lower().endswith(".txt") and os.path.isfile(path):
            url = QUrl.fromLocalFile(os.path.abspath(path)).toEncoded().data().decode()
            tables[name] = f"delimitedtext://{url}?type=csv&geomType=none"
    return parameters | tables


def as_features(
    source: QgsProcessingFeatureSource,
    layer: QgsVectorLayer | None,
    context: QgsProcessingContext,
    is_narrowed: bool = False,
) -> Source:
    """Return the features that a `source` from a `layer` is meant to have.

    It `is_narrowed` if it has only some of that layer's. The `context` keeps any other layer.
    """
    from .table_layers import read_table_layer

    if layer is not None and layer.providerType() == "ogr":
        is_narrowed = is_narrowed or bool(layer.subsetString())
        if (other := _other_layer(layer, is_narrowed or layer.isModified())) is not None:
            context.temporaryLayerStore().addMapLayer(other)
            return QgsProcessingFeatureSource(other, context)
    return read_table_layer(source, layer, is_narrowed) or source


def _other_layer(layer: QgsVectorLayer, is_narrowed: bool) -> QgsVectorLayer | None:
    """QGIS opens only the first of a file's layers. GDAL makes one of each folder of a KML."""
    registry = QgsProviderRegistry.instance()
    path = Path(registry.decodeUri("ogr", layer.source())["path"])
    is_chosen, suffix = is_narrowed or "|layer" in layer.source(), path.suffix.lower()
    if suffix not in KML_SUFFIXES and (
        is_chosen or suffix not in (".gpx", ".gpkg", ".xlsx", ".ods")
    ):
        return None
    if suffix == ".gpx":
        parts = {one: QgsVectorLayer(f"{path}|layername={one}", path.stem) for one in GPX_LAYERS}
        is_filled = {name: any(True for _ in one.getFeatures()) for name, one in parts.items()}
        return parts[gpx_layer(str(path), is_filled)]
    found = registry.providerMetadata("ogr").querySublayers(str(path))
    names = [*dict.fromkeys(one.name() for one in found if one.name() != STYLES)]
    if len(names) < 2:
        return None
    if suffix not in KML_SUFFIXES:
        log.assume(
            f"Of the layers in '{path.name}', '{names[0]}' is read, and not "
            f"{log.list_some(names[1:])}. To choose one, add |layername=NAME to the path."
        )
        return None
    if is_chosen:
        log.warn(
            f"'{layer.name()}' is one of the {len(names)} folders of '{path.name}'. To use them "
            "all, give the file itself."
        )
        return None
    return _every_folder(path, names)


def _every_folder(path: Path, folders: list[str]) -> QgsVectorLayer:
    root = Element("OGRVRTDataSource")
    union = SubElement(root, "OGRVRTUnionLayer", name=path.stem)
    for name in folders:
        part = SubElement(union, "OGRVRTLayer", name=name)
        SubElement(part, "SrcDataSource").text = str(path.absolute())
    SubElement(union, "SourceLayerFieldName").text = FOLDER
    ElementTree(root).write(file := QgsProcessingUtils.generateTempFilename("folders.vrt"), "utf-8")
    log.assume(f"All {len(folders)} folders of '{path.name}' are read, and named in '{FOLDER}'.")
    return QgsVectorLayer(file, path.stem, "ogr")
