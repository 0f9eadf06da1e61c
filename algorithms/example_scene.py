"""The algorithm `bagsight:examplescene`."""

from qgis.core import (
    Qgis,
    QgsProcessingParameterFeatureSink,
    QgsProcessingParameterRasterDestination,
)

from ..core.io.output import Outputs
from .common.base import TUTORIAL, Algorithm
from .common.inputs import Inputs
from .common.parameters import integer
from .common.sinks import claim
from .common.styles import COVER_LABELS, GPS_POINTS, IMAGERY, TRUE_TARGETS


class ExampleScene(Algorithm):
    """Generates a small scene with GPS points and true targets, to try Bagsight on."""

    NAME = "examplescene"
    TITLE = "Make an example scene"
    GROUP = TUTORIAL
    HELP = (
        "Generates a small hyperspectral scene on which to try Bagsight. It is not a real place.\n"
        "Sixteen scraps of green tarpaulin lie on a farm, each in under half of a pixel. Six GPS "
        "points are up to 3 m from one, and a seventh is a mistake.\n"
        "Give the scene and the GPS points to 'Find targets from rough labels'. Then give its map "
        "and the true targets to 'Score detection map'."
    )
    LOOKS = (
        ("OUTPUT", IMAGERY),
        ("OUTPUT_TRUTH", TRUE_TARGETS),
        ("OUTPUT_BAGS", GPS_POINTS),
        ("OUTPUT_PLOTS", GPS_POINTS),
        ("OUTPUT_COVER", COVER_LABELS),
        ("OUTPUT_COVER_TRUTH", COVER_LABELS),
    )

    def initAlgorithm(self, configuration: object = None) -> None:
        self.add_advanced(
            integer("SEED", "Random seed", 0, low=0),
            "Each seed gives another farm, with the same kinds of ground and the same target.",
        )
        self.add(
            QgsProcessingParameterRasterDestination("OUTPUT", "Example scene"),
            "Reflectance from 400 to 2450 nm, in 200 by 200 pixels of 1 m.",
        )
        points = Qgis.ProcessingSourceType.VectorPoint
        self.add(
            QgsProcessingParameterFeatureSink("OUTPUT_BAGS", "GPS points", points, optional=True),
            "The rough labels to learn from, with a 'note' on each.",
        )
        self.add(
            QgsProcessingParameterFeatureSink(
                "OUTPUT_TRUTH", "True targets", points, optional=True
            ),
            "Every scrap's exact place, and the 'share' of its pixel that it fills.",
        )
        polygons = Qgis.ProcessingSourceType.VectorPolygon
        skipped = {"optional": True, "createByDefault": False}
        self.add(
            QgsProcessingParameterFeatureSink("OUTPUT_COVER", "Cover labels", polygons, **skipped),
            "Rough polygons on the land cover, each with its 'class'. The roofs have none.",
        )
        self.add(
            QgsProcessingParameterFeatureSink(
                "OUTPUT_COVER_TRUTH", "Cover truth", points, **skipped
            ),
            "Random points on each kind of land cover, with their true 'class'.",
        )
        self.add(
            QgsProcessingParameterFeatureSink("OUTPUT_PLOTS", "Field plots", polygons, **skipped),
            "Random square plots, with the percent cover of 'wood' in each.",
        )

    def execute(self, inputs: Inputs, outputs: Outputs) -> None:
        from ..core.io.example import CRS
        from ..core.workflows.example import make_example

        names = (
            "OUTPUT_BAGS",
            "OUTPUT_TRUTH",
            "OUTPUT_COVER",
            "OUTPUT_COVER_TRUTH",
            "OUTPUT_PLOTS",
        )
        sinks = [claim(inputs, outputs, name) for name in names]
        example = make_example(outputs, inputs.destinations["OUTPUT"], inputs["SEED"])
        layers = (example.bags, example.truth, example.cover, example.cover_truth, example.plots)
        for sink, features in zip(sinks, layers):
            if sink:
                sink.write_features(CRS, features)
