"""A user's features, with the fields of a table added."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsCsException,
    QgsFeature,
    QgsFeatureRequest,
    QgsFields,
    QgsGeometry,
    QgsProcessingFeatureSource,
    QgsProcessingUtils,
    QgsWkbTypes,
)

from ..core.data.sources import SecondLayer
from .fields import SECOND_ID, cell, fields_of
from .inputs import Inputs
from .layers import UNCHECKED

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(frozen=True)
class JoinedFeatures:
    """Every feature of a layer, then the id and geometry of any in NEGATIVE_BAGS."""

    inputs: Inputs
    source: QgsProcessingFeatureSource
    second: QgsProcessingFeatureSource | None
    rows: dict[object, dict[str, Any]]
    columns: list[str]
    fields: QgsFields

    @classmethod
    def of(cls, inputs: Inputs, layer: str, table: "DataFrame") -> "JoinedFeatures":
        source, second, columns = inputs.source(layer), None, list(table.columns)
        if inputs.is_set("NEGATIVE_BAGS"):
            second = inputs.source("NEGATIVE_BAGS")
            columns.append(SECOND_ID)
        if taken := [name for name in columns if source.fields().lookupField(name) >= 0]:
            inputs.progress.warn(
                f"The features of {layer} already have fields named {', '.join(taken)}. They are "
                "kept, and the new ones get a suffix."
            )
        fields = QgsProcessingUtils.combineFields(source.fields(), fields_of(columns))
        return cls(inputs, source, second, table.to_dict("index"), columns, fields)

    @property
    def geometry_type(self) -> Qgis.WkbType:
        own = self.source.wkbType()
        return own if self.second is None else QgsWkbTypes.multiType(own)

    @property
    def crs(self) -> QgsCoordinateReferenceSystem:
        return self.source.sourceCrs()

    @property
    def has_unfit_fid(self) -> bool:
        """Whether a field 'fid', as in a merged layer, cannot serve as a GeoPackage's key."""
        column = self.source.fields().lookupField("fid")
        if column < 0:
            return False
        ids = [f.attribute(column) for f in self.source.getFeatures(QgsFeatureRequest(), UNCHECKED)]
        return not all(isinstance(value, int) for value in ids) or len(set(ids)) < len(ids)

    def features(self) -> Iterator[QgsFeature]:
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
        feature.setAttributes(own + [cell(column, row.get(column)) for column in self.columns])
        return feature

    def _conform(self, geometry: QgsGeometry, home: QgsProcessingFeatureSource) -> QgsGeometry:
        """Give it the first layer's CRS and type: if need be as a point on it, or an outline."""
        raster, kind = self.inputs.raster_layer(), QgsWkbTypes.geometryType(self.geometry_type)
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
        return next(iter(geometry.coerceToType(self.geometry_type)), QgsGeometry())
