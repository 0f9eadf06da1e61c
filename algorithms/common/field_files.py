"""Labels as they come from the field: a table of coordinates, or a KMZ with several folders."""

from __future__ import annotations

from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement  # nosec B405

from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsFeatureRequest,
    QgsFeatureSource,
    QgsGeometry,
    QgsMemoryProviderUtils,
    QgsPointXY,
    QgsProcessingUtils,
    QgsProviderRegistry,
    QgsVariantUtils,
    QgsVectorLayer,
)

from ...core import log
from ...core.data.sources import check_bag_count
from ...core.io.labels.coordinates import FOLDER, are_degrees, coordinate, coordinate_columns


def as_features(source: QgsFeatureSource, layer: QgsVectorLayer | None) -> QgsVectorLayer | None:
    """Return what a `source` from a `layer` is meant to be, or `None` if it is that already."""
    if (
        layer is not None
        and layer.providerType() == "ogr"
        and (whole := _every_folder(layer)) is not None
    ):
        return whole
    return _points(source) if source.wkbType() == Qgis.WkbType.NoGeometry else None


def _points(table: QgsFeatureSource) -> QgsVectorLayer:
    check_bag_count(table.featureCount())
    name, rows = table.sourceName(), [*table.getFeatures(QgsFeatureRequest())]
    columns, points = coordinate_columns(table.fields().names(), name), []
    for row in rows:
        cells = (None if QgsVariantUtils.isNull(row[one]) else row[one] for one in columns[:2])
        x, y = (coordinate(cell, name) for cell in cells)
        if x is not None and y is not None:
            points.append((x, y))
            row.setGeometry(QgsGeometry.fromPointXY(QgsPointXY(x, y)))
    crs = "EPSG:4326" if are_degrees(columns, points, name) else ""
    log.assume(f"'{name}' is placed by '{columns.x}' and '{columns.y}'{', on WGS 84' * bool(crs)}.")
    layer = QgsMemoryProviderUtils.createMemoryLayer(
        name, table.fields(), Qgis.WkbType.Point, QgsCoordinateReferenceSystem(crs), False
    )
    layer.dataProvider().addFeatures(rows)
    return layer


def _every_folder(layer: QgsVectorLayer) -> QgsVectorLayer | None:
    """GDAL makes a layer of each folder, and QGIS opens only the first of a file's layers."""
    registry = QgsProviderRegistry.instance()
    parts = registry.decodeUri("ogr", layer.source())
    path, is_chosen = Path(parts["path"]), "|layer" in layer.source()
    if path.suffix.lower() not in (".kml", ".kmz"):
        return None
    found = registry.providerMetadata("ogr").querySublayers(str(path))
    folders = dict.fromkeys(one.name() for one in found)
    if len(folders) < 2:
        return None
    if is_chosen:
        log.warn(
            f"'{layer.name()}' is one of the {len(folders)} folders of '{path.name}'. To use them "
            "all, give the file itself."
        )
        return None
    root = Element("OGRVRTDataSource")
    union = SubElement(root, "OGRVRTUnionLayer", name=path.stem)
    for name in folders:
        part = SubElement(union, "OGRVRTLayer", name=name)
        SubElement(part, "SrcDataSource").text = str(path.absolute())
    SubElement(union, "SourceLayerFieldName").text = FOLDER
    ElementTree(root).write(file := QgsProcessingUtils.generateTempFilename("folders.vrt"), "utf-8")
    log.assume(f"All {len(folders)} folders of '{path.name}' are read, and named in '{FOLDER}'.")
    return QgsVectorLayer(file, path.stem, "ogr")
