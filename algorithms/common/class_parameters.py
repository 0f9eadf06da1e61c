"""What the two algorithms that make a class map share: the truth, and the outputs."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from qgis.core import (
    Qgis,
    QgsProcessingOutputMultipleLayers,
    QgsProcessingOutputNumber,
    QgsProcessingParameterFeatureSink,
    QgsProcessingParameterField,
    QgsProcessingParameterRasterDestination,
)

from ...core.io.output import Outputs
from .base import Algorithm
from .command import requested_report
from .inputs import Inputs
from .parameters import add_mask, features, number, report_output
from .scheduler import add_scheduler, requested_client
from .sinks import claim
from .styles import CERTAINTY, CLASS_POLYGONS, CLASSES, TABLE

if TYPE_CHECKING:
    from ...core.workflows.cover import Classification

CLASS_LOOKS = (
    ("OUTPUT", CLASSES),
    ("OUTPUT_CERTAINTY", CERTAINTY),
    ("OUTPUT_POLYGONS", CLASS_POLYGONS),
    ("OUTPUT_AREAS", TABLE),
)


def add_class_parameters(algorithm: Algorithm) -> None:
    """Declare the truth, the smallest patch, the area, the scheduler and the outputs."""
    algorithm.add(
        features("TRUTH", "Truth", optional=True),
        "Points or polygons whose class is known, and which were not learned from. For honest "
        "intervals, they must be a random sample.",
    )
    algorithm.add(
        QgsProcessingParameterField(
            "TRUTH_FIELD", "Class field of the truth", None, "TRUTH", optional=True
        ),
        "The field that names each true class. If not set, the one named as the label field.",
    )
    algorithm.add(
        number("MIN_AREA", "Smallest patch (hectares)", None),
        "A smaller patch takes the class of its largest neighbour, in the map, the areas and the "
        "polygons. If not set, every patch stays.",
    )
    add_mask(algorithm, "Only what lies inside them is counted in the areas.")
    add_scheduler(algorithm)
    algorithm.add(
        QgsProcessingParameterRasterDestination("OUTPUT", "Class map"),
        "A GeoTIFF on the raster's own grid. 0 is no class, and the classes count from 1 in "
        "the order of their sorted names. 255 is nodata.",
    )
    table, polygons = Qgis.ProcessingSourceType.Vector, Qgis.ProcessingSourceType.VectorPolygon
    algorithm.add(
        QgsProcessingParameterFeatureSink("OUTPUT_AREAS", "Areas", table, optional=True),
        "Each 'class' with its mapped 'hectares' and its 'expected' accuracy. With truth, also its "
        "estimated 'true_ha', the 95% interval from 'low_ha' to 'high_ha', and the accuracies.",
    )
    algorithm.add(
        QgsProcessingParameterFeatureSink(
            "OUTPUT_POLYGONS", "Class polygons", polygons, optional=True, createByDefault=False
        ),
        "A polygon for each patch of the map, with its 'class' and its 'hectares'. Set a smallest "
        "patch, or there may be very many.",
    )
    algorithm.add(
        QgsProcessingParameterRasterDestination(
            "OUTPUT_CERTAINTY", "Certainty", optional=True, createByDefault=False
        ),
        "How likely each pixel's class is to be right, from 0 to 1. It is low where two classes "
        "look alike, and 0 where the ground is unlike anything that was labelled.",
    )
    algorithm.add(
        report_output(algorithm),
        "One HTML file with the map, the areas, how right they should be, and the class that most "
        "needs another polygon.",
    )
    algorithm.addOutput(QgsProcessingOutputMultipleLayers("ALL_MAPS", "The map of each raster"))
    algorithm.addOutput(
        QgsProcessingOutputNumber("EXPECTED_ACCURACY", "The share that should be right")
    )


def run_class_job(job: Callable[..., Classification], inputs: Inputs, outputs: Outputs) -> None:
    """Call a job with the parameters that `add_class_parameters` declares, and write its layers."""
    areas = claim(inputs, outputs, "OUTPUT_AREAS")
    polygons = claim(inputs, outputs, "OUTPUT_POLYGONS")
    classified = job(
        output=inputs.destinations["OUTPUT"],
        more_rasters=inputs.more_cubes,
        mask=inputs.optional_features("MASK"),
        truth=inputs.optional_features("TRUTH"),
        truth_field=inputs["TRUTH_FIELD"] or None,
        exclude_bands=inputs["EXCLUDE_BANDS"],
        min_area=inputs["MIN_AREA"],
        polygons=polygons is not None,
        output_certainty=inputs.destinations.get("OUTPUT_CERTAINTY"),
        report=requested_report(inputs),
        client=requested_client(inputs),
        outputs=outputs,
    )
    if areas:
        areas.write_table(classified.areas)
    if polygons and classified.polygons is not None:
        polygons.write_features(inputs.raster_layer().crs(), classified.polygons)
    inputs.figures["ALL_MAPS"] = [str(path) for path in classified.map_files]
    inputs.figures["EXPECTED_ACCURACY"] = classified.expected_accuracy
