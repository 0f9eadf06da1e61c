"""The algorithm `bagsight:examplescene`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsProcessingParameterFeatureSink,
    QgsProcessingParameterRasterDestination,
)

from ..core.progress import Progress
from .common import styles
from .common.base import Algorithm
from .common.features import NewFeatures
from .common.inputs import Inputs
from .common.parameters import integer
from .common.sinks import Sink, claim
from .common.styles import Look

if TYPE_CHECKING:
    from geopandas import GeoDataFrame


class ExampleScene(Algorithm):
    NAME = "examplescene"
    TITLE = "Make an example scene"
    HELP = (
        "Generates a small hyperspectral scene on which to try Bagsight. It is not a real place.\n"
        "Sixteen scraps of green tarpaulin lie on a farm, each in under half of a pixel. Six GPS "
        "points are up to 3 m from one, and a seventh is a mistake.\n"
        "Give the scene and the GPS points to 'Find targets from rough labels'. Then give its map "
        "and the true targets to 'Score detection map'."
    )
    LOOKS = (
        ("OUTPUT", Look(styles.true_colour, 1)),
        ("OUTPUT_TRUTH", Look(styles.true_places, 2)),
        ("OUTPUT_BAGS", Look(styles.gps_points, 3)),
    )

    def initAlgorithm(self, configuration: dict[str, Any] | None = None) -> None:
        self.add(
            integer("SEED", "Random seed", 0, low=0),
            "Each seed gives another farm, with the same kinds of ground and the same target.",
            advanced=True,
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

    def execute(self, inputs: Inputs, progress: Progress) -> dict[str, Any]:
        from ..core.workflows.example import CRS, example_scene

        def writer(sink: Sink | None) -> Callable[["GeoDataFrame"], None] | None:
            kind = Qgis.WkbType.Point, QgsCoordinateReferenceSystem(CRS)
            return (lambda table: sink.write(NewFeatures(table, *kind))) if sink else None

        outputs = inputs.outputs()
        with (
            claim(inputs, outputs, "OUTPUT_BAGS") as bags,
            claim(inputs, outputs, "OUTPUT_TRUTH") as truth,
        ):
            example_scene(
                outputs["OUTPUT"],
                seed=int(inputs.number("SEED")),
                write_bags=writer(bags),
                write_truth=writer(truth),
                with_crs=False,
                progress=progress,
            )
        return outputs
