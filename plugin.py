"""The plugin, which only adds a provider to Processing."""

from qgis.core import QgsApplication

from .processing_provider.provider import BagsightProvider


class BagsightPlugin:
    def __init__(self) -> None:
        self.provider: BagsightProvider | None = None

    def initProcessing(self) -> None:
        """Called by `qgis_process`, which has no GUI."""
        if self.provider is None:
            self.provider = BagsightProvider()
            QgsApplication.processingRegistry().addProvider(self.provider)

    def initGui(self) -> None:
        self.initProcessing()

    def unload(self) -> None:
        if self.provider is not None:
            QgsApplication.processingRegistry().removeProvider(self.provider)
            self.provider = None
