"""Marks live in memory layers, which QGIS saves empty. This saves their features with them."""

from qgis.core import QgsJsonExporter, QgsJsonUtils, QgsMapLayer, QgsProject, QgsVectorLayer
from qgis.PyQt.QtCore import QObject

# A layer's custom properties.
ROLE, RASTER, FEATURES = "bagsight/role", "bagsight/raster", "bagsight/features"


class Keeper(QObject):
    """Restores and saves marks from the moment the plugin loads, even if the panel stays shut."""

    def __init__(self, project: QgsProject) -> None:
        super().__init__()
        project.layersAdded.connect(self._adopt)
        self._adopt([*project.mapLayers().values()])

    def _adopt(self, layers: list[QgsMapLayer]) -> None:
        for layer in layers:
            if not layer.customProperty(ROLE) or layer.providerType() != "memory":
                continue
            if not layer.featureCount() and (saved := layer.customProperty(FEATURES)):
                features = QgsJsonUtils.stringToFeatureList(saved, layer.fields())
                layer.dataProvider().addFeatures(features)
                layer.updateExtents()
            layer.afterCommitChanges.connect(self._keep_sender)

    def _keep_sender(self) -> None:
        keep(self.sender())


def keep(layer: QgsVectorLayer) -> None:
    """Copy a layer's features into a property, which lasts even if Bagsight is switched off."""
    exporter = QgsJsonExporter(precision=17)
    exporter.setTransformGeometries(False)
    provider = layer.dataProvider()
    layer.setCustomProperty(FEATURES, exporter.exportFeatures([*provider.getFeatures()]))
