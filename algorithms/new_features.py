"""Features that `core` made, as those of a layer."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from qgis.core import Qgis, QgsCoordinateReferenceSystem, QgsFeature, QgsFields, QgsGeometry

from .fields import cell, fields_of

if TYPE_CHECKING:
    from geopandas import GeoDataFrame


@dataclass(frozen=True)
class NewFeatures:
    table: "GeoDataFrame"
    geometry_type: Qgis.WkbType
    crs: QgsCoordinateReferenceSystem
    has_unfit_fid = False

    @cached_property
    def fields(self) -> QgsFields:
        return fields_of(self.table.columns.drop(self.table.geometry.name))

    def features(self) -> Iterator[QgsFeature]:
        names = self.fields.names()
        rows = self.table[names].itertuples(index=False)
        for shape, row in zip(self.table.geometry, rows, strict=True):
            feature, geometry = QgsFeature(self.fields), QgsGeometry()
            geometry.fromWkb(shape.wkb)
            feature.setGeometry(
                next(iter(geometry.coerceToType(self.geometry_type)), QgsGeometry())
            )
            feature.setAttributes([cell(*pair) for pair in zip(names, row, strict=True)])
            yield feature
