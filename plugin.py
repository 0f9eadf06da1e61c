"""The plugin: a provider for Processing and, in the desktop alone, the panel."""

from typing import TYPE_CHECKING

from qgis.core import Qgis, QgsApplication, QgsProject
from qgis.PyQt import sip
from qgis.PyQt.QtCore import Qt

from .algorithms.common.dependencies import FOR_REPORTS, REQUIRED, notice, require
from .algorithms.common.gdal_hdf import ThroughGdal
from .core.errors import BagsightError
from .core.io.hdf import Hdf
from .processing_provider.provider import BagsightProvider

if TYPE_CHECKING:
    from qgis.gui import QgisInterface

    from .gui.panel import Panel


class BagsightPlugin:
    def __init__(self, iface: "QgisInterface | None" = None) -> None:
        self.iface = iface
        self.provider: BagsightProvider | None = None
        self.panel: Panel | None = None
        self._has_gui = False

    def initProcessing(self) -> None:
        """Called by `qgis_process`, which has no GUI."""
        if self.provider is None:
            Hdf.through = ThroughGdal
            self.provider = BagsightProvider()
            QgsApplication.processingRegistry().addProvider(self.provider)

    def initGui(self) -> None:
        self.initProcessing()
        if self.iface is None or self.provider is None:
            return
        from qgis.PyQt.QtWidgets import QAction

        from .gui.keeping import Keeper

        self._keeper = Keeper(QgsProject.instance(), self.iface.layerTreeView())
        self.action = QAction(self.provider.icon(), "Bagsight Panel", self.iface.mainWindow())
        self.action.setCheckable(True)
        self.action.setToolTip("Bagsight: click a few targets, and see the rest")
        self.action.triggered.connect(self._toggle)
        self.iface.addPluginToRasterMenu("&Bagsight", self.action)
        self.iface.addToolBarIcon(self.action)
        self._has_gui = True
        if text := notice():
            self.iface.messageBar().pushMessage(text, Qgis.MessageLevel.Warning, 0)

    def _toggle(self, is_wanted: bool) -> None:
        """The panel and the libraries behind it load on first use, so QGIS starts no slower."""
        if self.panel is None and self.iface is not None:
            try:
                require(REQUIRED + FOR_REPORTS)
            except BagsightError as error:
                self.iface.messageBar().pushMessage(str(error), Qgis.MessageLevel.Critical, 0)
                self.action.setChecked(False)
                return
            from .gui.panel import Panel

            self.panel = Panel(self.iface)
            right = Qt.DockWidgetArea.RightDockWidgetArea
            self.iface.addTabifiedDockWidget(right, self.panel, [], True)
            self.panel.visibilityChanged.connect(self.action.setChecked)
        if self.panel is not None and is_wanted:
            self.panel.setUserVisible(True)
        elif self.panel is not None:
            self.panel.close()

    def unload(self) -> None:
        if self.iface is not None and self._has_gui:
            if self.panel is not None:
                self.panel.dismantle()
                self.iface.removeDockWidget(self.panel)
                sip.delete(self.panel)
            self.iface.removePluginRasterMenu("&Bagsight", self.action)
            self.iface.removeToolBarIcon(self.action)
            sip.delete(self.action)
            sip.delete(self._keeper)
            self.panel, self._has_gui = None, False
        if self.provider is not None:
            QgsApplication.processingRegistry().removeProvider(self.provider)
            self.provider = None
