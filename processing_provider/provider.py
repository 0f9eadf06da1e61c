"""Bagsight's entry in the Processing toolbox."""

from pathlib import Path

from qgis.core import QgsProcessingContext, QgsProcessingDestinationParameter, QgsProcessingProvider
from qgis.PyQt.QtGui import QIcon

from ..algorithms.abundance_maps import AbundanceMaps
from ..algorithms.apply_emil import ApplyEmil
from ..algorithms.class_map import ClassMap
from ..algorithms.classify import Classify
from ..algorithms.cover_map import CoverMap
from ..algorithms.detection_map import DetectionMap
from ..algorithms.draw_sample import DrawSample
from ..algorithms.estimate import Estimate
from ..algorithms.example_scene import ExampleScene
from ..algorithms.extract_detections import ExtractDetections
from ..algorithms.find_anomalies import FindAnomalies
from ..algorithms.find_targets import FindTargets
from ..algorithms.identify_detections import IdentifyDetections
from ..algorithms.import_product import ImportProduct
from ..algorithms.learn_signature import LearnSignature
from ..algorithms.percent_cover import PercentCover
from ..algorithms.score_map import ScoreMap
from ..algorithms.search_library import SearchLibrary
from ..algorithms.target_list import TargetList
from ..algorithms.train_emil import TrainEmil

ALGORITHMS = (
    FindTargets,
    Classify,
    PercentCover,
    SearchLibrary,
    FindAnomalies,
    ImportProduct,
    LearnSignature,
    DetectionMap,
    TargetList,
    ClassMap,
    CoverMap,
    ExtractDetections,
    IdentifyDetections,
    ScoreMap,
    DrawSample,
    Estimate,
    AbundanceMaps,
    TrainEmil,
    ApplyEmil,
    ExampleScene,
)


class BagsightProvider(QgsProcessingProvider):
    def id(self) -> str:
        return "bagsight"

    def name(self) -> str:
        return "Bagsight"

    def icon(self) -> QIcon:
        return QIcon(self.svgIconPath())

    def svgIconPath(self) -> str:
        return str(Path(__file__).with_name("icon.svg"))

    def loadAlgorithms(self) -> None:
        for algorithm in ALGORITHMS:
            self.addAlgorithm(algorithm())

    def isSupportedOutputValue(
        self,
        value: object,
        parameter: QgsProcessingDestinationParameter,
        context: QgsProcessingContext,
    ) -> tuple[bool, str]:
        """Only an opened product can be a virtual raster."""
        if parameter.algorithm() and parameter.algorithm().name() == ImportProduct.NAME:
            return True, ""
        return super().isSupportedOutputValue(value, parameter, context)

    def supportedOutputRasterLayerExtensions(self) -> list[str]:
        return ["tif", "tiff"]

    def supportedOutputRasterLayerFormatAndExtensions(self) -> list[tuple[str, str]]:
        """QGIS 4 asks this in place of the extensions."""
        return [("GTiff", suffix) for suffix in self.supportedOutputRasterLayerExtensions()]
