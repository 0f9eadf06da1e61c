"""Labels as they come from the field: a table of coordinates, or a KMZ with several folders."""

from pathlib import Path

from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsFeature,
    QgsFeatureRequest,
    QgsFeatureSource,
    QgsField,
    QgsFields,
    QgsGeometry,
    QgsMemoryProviderUtils,
    QgsPointXY,
    QgsProviderRegistry,
    QgsVariantUtils,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QMetaType

from ...core import log
from ...core.data.sources import check_bag_count
from ...core.io.labels.coordinates import are_degrees, coordinate, coordinate_columns

FOLDER = "folder"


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
    return _layer(name, table.fields(), Qgis.WkbType.Point, QgsCoordinateReferenceSystem(crs), rows)


def _every_folder(layer: QgsVectorLayer) -> QgsVectorLayer | None:
    """GDAL makes a layer of each folder, and QGIS opens only the first of a file's layers."""
    registry = QgsProviderRegistry.instance()
    parts = registry.decodeUri("ogr", layer.source())
    path, is_chosen = Path(parts["path"]), "|layer" in layer.source()
    if path.suffix.lower() not in (".kml", ".kmz"):
        return None
    folders = [one for one in registry.querySublayers(str(path)) if one.providerKey() == "ogr"]
    if len(folders) < 2:
        return None
    if is_chosen:
        log.warn(
            f"'{layer.name()}' is one of the {len(folders)} folders of '{path.name}'. To use them "
            "all, give the file itself."
        )
        return None
    layers = [QgsVectorLayer(one.uri(), one.name(), "ogr") for one in folders]
    fields, rows = QgsFields(), []
    for field in [
        *(field for one in layers for field in one.fields()),
        QgsField(FOLDER, QMetaType.Type.QString),
    ]:
        fields.append(field)  # which refuses a name that it has
    for one in layers:
        for feature in one.getFeatures():
            values = {FOLDER: one.name()} | feature.attributeMap()
            rows.append(QgsFeature(fields))
            rows[-1].setGeometry(feature.geometry())
            rows[-1].setAttributes([values.get(name) for name in fields.names()])
    log.assume(f"All {len(folders)} folders of '{path.name}' are read, and named in '{FOLDER}'.")
    kinds = {row.geometry().wkbType() for row in rows if row.hasGeometry()}
    kind = kinds.pop() if len(kinds) == 1 else Qgis.WkbType.Unknown
    return _layer(path.stem, fields, kind, QgsCoordinateReferenceSystem("EPSG:4326"), rows)


def _layer(
    name: str,
    fields: QgsFields,
    kind: Qgis.WkbType,
    crs: QgsCoordinateReferenceSystem,
    rows: list[QgsFeature],
) -> QgsVectorLayer:
    layer = QgsMemoryProviderUtils.createMemoryLayer(name, fields, kind, crs, False)
    layer.dataProvider().addFeatures(rows)
    return layer
