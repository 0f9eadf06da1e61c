"""Features that stand in for those of a layer, and keep their ids, as a memory layer would not."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Union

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
)


@dataclass(frozen=True, eq=False)
class HeldFeatures:
    """Features in memory, with those methods of QGIS's feature source that Bagsight calls."""

    name: str
    columns: QgsFields
    geometry_type: Qgis.WkbType
    crs: QgsCoordinateReferenceSystem
    features: list[QgsFeature]

    def sourceName(self) -> str:
        return self.name

    def sourceCrs(self) -> QgsCoordinateReferenceSystem:
        return self.crs

    def wkbType(self) -> Qgis.WkbType:
        return self.geometry_type

    def fields(self) -> QgsFields:
        return QgsFields(self.columns)

    def featureCount(self) -> int:
        return len(self.features)

    def getFeatures(self, request: QgsFeatureRequest, flags: object) -> Iterator[QgsFeature]:
        """Yield copies of the features. Of the request, only its CRS counts."""
        crs, context = request.destinationCrs(), request.transformContext()
        transform = QgsCoordinateTransform(self.crs, crs, context)
        for feature in map(QgsFeature, self.features):
            geometry = feature.geometry()
            try:
                geometry.transform(transform)
            except QgsCsException:
                geometry = QgsGeometry()
            feature.setGeometry(geometry)
            yield feature


Source = Union[QgsProcessingFeatureSource, HeldFeatures]
