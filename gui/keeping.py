"""Marks live in memory layers, which QGIS saves empty. This saves their features with them."""

from __future__ import annotations

from qgis.core import QgsJsonExporter, QgsJsonUtils, QgsMapLayer, QgsProject, QgsVectorLayer
from qgis.gui import QgsLayerTreeView
from qgis.PyQt.QtCore import QObject, QTimer

from ..core.credentials import without_secrets
from ..core.io.paths import resolved

# The custom properties of a layer of marks. It has a `FILE` only while its raster is away.
ROLE, RASTER, FEATURES = "bagsight/role", "bagsight/raster", "bagsight/features"
FILE = "bagsight/file"
PRODUCT_FILE = "bagsight/product_file"  # of a raster that the panel made of a product


class Keeper(QObject):
    """Restores and saves marks from the moment the plugin loads, even if the panel stays shut."""

    def __init__(self, project: QgsProject, tree: QgsLayerTreeView) -> None:
        super().__init__()
        self._project, self._tree = project, tree
        self._later = QTimer(self, singleShot=True, interval=0, timeout=self._drop_scratch_signs)
        project.layersAdded.connect(self._adopt)
        project.layersWillBeRemoved["QStringList"].connect(self._note_files)
        project.layersRemoved.connect(self._reunite)
        project.layerTreeRoot().addedChildren.connect(self._tidy_later)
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
        self._reunite()
        self._tidy_later()

    def _keep_sender(self) -> None:
        keep(self.sender())

    def _note_files(self, ids: list[str]) -> None:
        for layer in self._project.mapLayers().values():
            if layer.customProperty(ROLE) and layer.customProperty(RASTER) in ids:
                layer.setCustomProperty(
                    FILE, file_of(self._project.mapLayer(layer.customProperty(RASTER)))
                )

    def _reunite(self) -> None:
        """Give the marks of a raster that was removed to any layer of its file that has none."""
        layers = [*self._project.mapLayers().values()]
        if not (orphans := [one for one in layers if one.customProperty(FILE)]):
            return
        marked = marked_rasters(self._project)
        free = [one for one in layers if one.providerType() == "gdal" and one.id() not in marked]
        rasters = {file_of(one): one for one in free}
        for layer in orphans:
            if (raster := rasters.get(layer.customProperty(FILE))) is not None:
                layer.setCustomProperty(RASTER, raster.id())
                layer.removeCustomProperty(FILE)

    def _tidy_later(self) -> None:
        self._later.start()

    def _drop_scratch_signs(self) -> None:
        """QGIS puts a sign beside a memory layer, which says that its features will be lost."""
        for node in self._project.layerTreeRoot().findLayers():
            if node.layer() is not None and node.layer().customProperty(ROLE):
                for sign in self._tree.indicators(node):
                    if sign.parent().inherits("QgsLayerTreeViewMemoryIndicatorProvider"):
                        self._tree.removeIndicator(node, sign)


def marked_rasters(project: QgsProject) -> set[str]:
    """Return the ids of the rasters that have a layer of marks, of verdicts or of an area."""
    return {layer.customProperty(RASTER) for layer in project.mapLayers().values()}


def file_of(raster: QgsMapLayer) -> str:
    """Name what a layer shows, in the same way however it was added."""
    return resolved(without_secrets(raster.customProperty(PRODUCT_FILE) or raster.source()))


def keep(layer: QgsVectorLayer) -> None:
    """Copy a layer's features into a property, which lasts even if Bagsight is switched off."""
    exporter = QgsJsonExporter(precision=17)
    exporter.setTransformGeometries(False)
    provider = layer.dataProvider()
    layer.setCustomProperty(FEATURES, exporter.exportFeatures([*provider.getFeatures()]))
