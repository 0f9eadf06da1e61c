"""The algorithm `bagsight:detectionmap`."""

from typing import Any

from qgis.core import (
    Qgis,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterRasterDestination,
    QgsProcessingParameterRasterLayer,
)

from ..core.data.options import BACKGROUNDS
from ..core.progress import Progress
from ..core.solvers.detectors import DETECTORS
from .base import Algorithm
from .inputs import Inputs
from .loading import SCORES
from .parameters import choice, explain, model_input


class DetectionMap(Algorithm):
    NAME = "detectionmap"
    TITLE = "Target detection map"
    HELP = (
        "Scores every pixel of a raster by how like the target it is. Higher always means more "
        "like the target.\n"
        "The model comes from 'Learn target signature from MI bags'. The raster may be the one "
        "learned on, or another with the same bands and units. It is read block by block, so it "
        "can be larger than memory."
    )
    LOOKS = (("OUTPUT", SCORES),)

    def initAlgorithm(self, configuration: dict[str, Any] | None = None) -> None:
        self.add(
            QgsProcessingParameterRasterLayer("INPUT", "Spectral raster"),
            "The raster to search, with the bands and units that the model was learned on.",
        )
        self.add(
            model_input(),
            "A model file from 'Learn target signature from MI bags'.",
        )
        detectors = {"model": "the one that suits the model's method"}
        detectors |= {name: detector.summary for name, detector in DETECTORS.items()}
        self.add(choice("DETECTOR", "Detector", detectors, "model"), explain(detectors))
        self.add(
            choice("BACKGROUND", "Background statistics", BACKGROUNDS, "auto"),
            "What ACE, SMF, CEM and a blend suppress. 'auto': the model's, unless this scene is "
            "unlike the one learned on. 'model': the background that the model was learned from. "
            "'scene': this raster's own pixels, which takes a second pass.",
        )
        polygons = [Qgis.ProcessingSourceType.VectorPolygon]
        self.add(
            QgsProcessingParameterFeatureSource("MASK", "Area to map", polygons, optional=True),
            "Polygons, in any CRS. Pixels outside them become nodata, and stay out of the "
            "scene's background statistics.",
        )
        self.add(
            QgsProcessingParameterRasterDestination("OUTPUT", "Detection map"),
            "A float32 GeoTIFF on the raster's own grid, with NaN for nodata.",
        )

    def execute(self, inputs: Inputs, progress: Progress) -> dict[str, Any]:
        from ..core.workflows import detection_map

        outputs = inputs.outputs()
        detection_map(
            inputs.raster(),
            inputs.file("MODEL"),
            outputs["OUTPUT"],
            detector=inputs.text("DETECTOR"),
            background=inputs.text("BACKGROUND"),
            mask=inputs.optional_features("MASK"),
            progress=progress,
        )
        return outputs
