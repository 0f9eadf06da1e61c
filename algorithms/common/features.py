"""The rows of `core`'s tables as features: new ones, or a user's with fields added."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from itertools import repeat
from typing import TYPE_CHECKING, Any

from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsCsException,
    QgsEditorWidgetSetup,
    QgsFeature,
    QgsFeatureRequest,
    QgsField,
    QgsFields,
    QgsGeometry,
    QgsProcessingFeatureSource,
    QgsProcessingUtils,
    QgsWkbTypes,
)
from qgis.PyQt.QtCore import QMetaType

from ...core import log
from ...core.data.sample import ANSWER, POINT, STRATUM
from ...core.data.sources import CLASS, CONFIRMED, REJECTED, REVIEW, SecondLayer
from .inputs import Inputs
from .layers import UNCHECKED, geometry_of

if TYPE_CHECKING:
    from pandas import DataFrame

SECOND_ID = "neg_id"
WHOLE_NUMBERS = (
    *("predicted", "pixels", "rank", "in_bag", "false_px", "false_det", SECOND_ID),
    *("value", "samples", "found", "missed", "fields"),
    *(POINT, "row", "column", "peaks", "low", "high"),
)
# The length of each field of text. A shapefile's driver complains of QGIS's 255.
TEXTS = dict.fromkeys(("role", "flag", "bag", "status", "note", REVIEW), 80)
TEXTS |= dict.fromkeys((CLASS, "raster", "material", "runner_up", ANSWER, STRATUM), 254)
NULL_CHOICE = "{2839923C-8B7D-419E-B84B-CA2FE9B80EC7}"  # what stands for NULL in a value map


def _fields_of(columns: Iterable[str]) -> QgsFields:
    fields = QgsFields()
    for name in columns:
        kind = QMetaType.Type.LongLong if name in WHOLE_NUMBERS else QMetaType.Type.Double
        field = QgsField(name, QMetaType.Type.QString if name in TEXTS else kind)
        if name in TEXTS:
            field.setLength(TEXTS[name])
        if name == REVIEW:
            field.setEditorWidgetSetup(review_drop_down())
        fields.append(field)
    return fields


def review_drop_down() -> QgsEditorWidgetSetup:
    """Return the widget in which an analyst confirms or rejects a detection."""
    choices = [{"not reviewed": NULL_CHOICE}, {CONFIRMED: CONFIRMED}, {REJECTED: REJECTED}]
    return QgsEditorWidgetSetup("ValueMap", {"map": choices})


def _cell(column: str, value: str | float | None) -> str | float | None:
    if isinstance(value, str):
        return str(value)[: TEXTS.get(column)]
    if value is None or math.isnan(value):
        return None
    return int(value) if column in WHOLE_NUMBERS else float(value)


def _as_type(geometry: QgsGeometry, kind: Qgis.WkbType) -> QgsGeometry:
    return next(iter(geometry.coerceToType(kind)), QgsGeometry())


class NewFeatures:
    """A new feature for each row of a table."""

    has_unfit_fid = False

    def __init__(
        self, table: DataFrame, geometry_type: Qgis.WkbType, crs: QgsCoordinateReferenceSystem
    ) -> None:
        self.table, self.geometry_type, self.crs = table, geometry_type, crs
        self.fields = _fields_of(table.columns.drop("geometry", errors="ignore"))

    def __iter__(self) -> Iterator[QgsFeature]:
        names = self.fields.names()
        rows = self.table[names].itertuples(index=False)
        for shape, row in zip(self.table.get("geometry", repeat(None)), rows):
            feature = QgsFeature(self.fields)
            if shape is not None:
                feature.setGeometry(_as_type(geometry_of(shape), self.geometry_type))
            feature.setAttributes([_cell(*pair) for pair in zip(names, row)])
            yield feature


class JoinedFeatures:
    """Every feature of an input layer, with its row of a table added.

    After them come the id and the geometry of each feature in NEGATIVE_BAGS.
    """

    def __init__(self, inputs: Inputs, layer: str, table: DataFrame) -> None:
        self.inputs = inputs
        self.source = inputs.source(layer)
        self.second = None
        self.rows, self.columns = table.to_dict("index"), list(table.columns)
        self.geometry_type, self.crs = self.source.wkbType(), self.source.sourceCrs()
        if inputs.is_set("NEGATIVE_BAGS"):
            self.second = inputs.source("NEGATIVE_BAGS")
            self.geometry_type = QgsWkbTypes.multiType(self.geometry_type)
            self.columns.append(SECOND_ID)
        own = self.source.fields()
        if taken := [name for name in self.columns if own.lookupField(name) >= 0]:
            log.warn(
                f"The features of {layer} already have fields named {', '.join(taken)}. They are "
                "kept, and the new ones get a suffix."
            )
        self.fields = QgsProcessingUtils.combineFields(own, _fields_of(self.columns))

    @property
    def has_unfit_fid(self) -> bool:
        """Whether a field 'fid', as in a merged layer, cannot serve as a GeoPackage's key."""
        column = self.source.fields().lookupField("fid")
        if column < 0:
            return False
        ids = [f.attribute(column) for f in self.source.getFeatures(QgsFeatureRequest(), UNCHECKED)]
        return not all(isinstance(value, int) for value in ids) or len(set(ids)) < len(ids)

    def __iter__(self) -> Iterator[QgsFeature]:
        for bag in self.source.getFeatures(QgsFeatureRequest(), UNCHECKED):
            geometry = bag.geometry()
            if self.second is not None:
                geometry.convertToMultiType()
            yield self._feature(bag.id(), geometry, bag.attributes(), self.rows.get(bag.id(), {}))
        if self.second is None:
            return
        blank = [None] * self.source.fields().count()
        for bag in self.second.getFeatures(QgsFeatureRequest(), UNCHECKED):
            row = self.rows.get(SecondLayer(bag.id()), {}) | {SECOND_ID: bag.id()}
            yield self._feature(bag.id(), self._conform(bag.geometry(), self.second), blank, row)

    def _feature(
        self, number: int, geometry: QgsGeometry, own: list[Any], row: dict[str, Any]
    ) -> QgsFeature:
        feature = QgsFeature(self.fields, number)
        feature.setGeometry(geometry)
        feature.setAttributes(own + [_cell(column, row.get(column)) for column in self.columns])
        return feature

    def _conform(self, geometry: QgsGeometry, home: QgsProcessingFeatureSource) -> QgsGeometry:
        """Give a negative bag the first layer's CRS and type: if need be, a point or an outline."""
        raster = self.inputs.raster_layer()
        kind = QgsWkbTypes.geometryType(self.geometry_type)
        first, second = (
            s.sourceCrs() if s.sourceCrs().isValid() else raster.crs() for s in (self.source, home)
        )
        context = self.inputs.context.transformContext()
        try:
            geometry.transform(QgsCoordinateTransform(second, raster.crs(), context))
            if kind == Qgis.GeometryType.Point and geometry.type() != kind:
                geometry = geometry.pointOnSurface()
            elif geometry.type() != kind:
                geometry = geometry.buffer(raster.rasterUnitsPerPixelX() / 2, 4)
            geometry.transform(QgsCoordinateTransform(raster.crs(), first, context))
        except QgsCsException:  # the run has named it as left out
            return QgsGeometry()
        return _as_type(geometry, self.geometry_type)
