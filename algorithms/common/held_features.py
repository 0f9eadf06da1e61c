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
    """As much of a feature source as Bagsight reads.

    Args:
        name, columns, geometry_type, crs: The source's name, fields, type and CRS.
        features: What it holds.
    """

    name: str
    columns: QgsFields
    geometry_type: Qgis.WkbType
    crs: QgsCoordinateReferenceSystem
    features: list[QgsFeature]

    def sourceName(self) -> str:
        """Return the name."""
        return self.name

    def sourceCrs(self) -> QgsCoordinateReferenceSystem:
        """Return the CRS."""
        return self.crs

    def wkbType(self) -> Qgis.WkbType:
        """Return the type of the geometries."""
        return self.geometry_type

    def fields(self) -> QgsFields:
        """Return the fields."""
        return QgsFields(self.columns)

    def featureCount(self) -> int:
        """Count the features."""
        return len(self.features)

    def getFeatures(self, request: QgsFeatureRequest, flags: object) -> Iterator[QgsFeature]:
        """Yield the features in any CRS that a `request` asks for. `flags` change nothing."""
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
