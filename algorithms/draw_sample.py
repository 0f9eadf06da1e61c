"""The algorithm `bagsight:drawsample`."""

from qgis.core import Qgis, QgsProcessingParameterFeatureSink

from ..core.data.sample import MAP_KINDS, USUAL_SIZE
from ..core.io.output import Outputs
from .common.base import STEPS, Algorithm
from .common.inputs import Inputs
from .common.parameters import choice, integer
from .common.samples import add_checked_map
from .common.sinks import claim
from .common.styles import SAMPLE_CELLS, SAMPLE_POINTS

KIND_NAMES = {"auto": "Tell from the map", "classes": "Classes", "scores": "Scores"}


class DrawSample(Algorithm):
    """Draws stratified random points from a map, for someone to check."""

    NAME = "drawsample"
    TITLE = "Draw a sample to check"
    GROUP = STEPS
    HELP = (
        "Draws random points from a class map or a map of scores, from any tool. Check them on "
        "imagery or on the ground, fill in 'answer', and give them to 'Estimate from a checked "
        "sample' for areas or a count that can be relied on.\n"
        "On a class map, answer with the class that the point's pixel truly is. Rare classes get "
        "more than their share of points.\n"
        "On a map of scores, the points are peaks, from below the end of the list too. Answer with "
        "the number of targets whose middle lies in the point's cell, such as 0 or 1.\n"
        "Check the points in their order, and move none. If you stop early, those that you have "
        "checked are still a random sample."
    )
    LOOKS = (("OUTPUT", SAMPLE_POINTS), ("OUTPUT_CELLS", SAMPLE_CELLS))

    def initAlgorithm(self, configuration: object = None) -> None:
        add_checked_map(self, "A class map, or a map in which higher means more like the target.")
        self.add(
            integer("SIZE", "Number of points", USUAL_SIZE, low=1),
            "Four times as many points give an interval of half the width. Allow at least 30 for "
            "each class.",
        )
        self.add(
            integer("SEED", "Seed", 0, low=0),
            "The same map, size and seed give the same points. Another seed gives others.",
        )
        self.add_advanced(
            choice("KIND", "Kind of map", MAP_KINDS, "auto", KIND_NAMES),
            "Whether the map holds 'classes' or 'scores'. With 'auto', its legend tells, or else "
            "its values: a few whole numbers are classes.",
        )
        self.add_advanced(
            integer("DEPTH", "Peaks to sample from", None, low=1),
            "On a map of scores, how many of the likeliest peaks the sample stands for. More miss "
            "fewer targets, but give a wider interval. If not set, at least three times as many "
            "as the list of detections has, and twice the number of points.",
        )
        kinds = Qgis.ProcessingSourceType
        self.add(
            QgsProcessingParameterFeatureSink("OUTPUT", "Sample", kinds.VectorPoint),
            "Each 'point' with an empty 'answer', its 'stratum', and as 'weight' the hectares or "
            "the peaks that it stands for. Keep the other fields, which tie it to the map.",
        )
        self.add(
            QgsProcessingParameterFeatureSink(
                "OUTPUT_CELLS", "Cells of the sample", kinds.VectorPolygon, optional=True
            ),
            "The ground that each point's answer is about: its pixel, or on a map of scores the "
            "ground near its peak. No two overlap, so no target is counted twice.",
        )

    def execute(self, inputs: Inputs, outputs: Outputs) -> None:
        from ..core.steps.checked_sample import protect_answers
        from ..core.workflows import draw_sample

        points, cells = (claim(inputs, outputs, name) for name in ("OUTPUT", "OUTPUT_CELLS"))
        if points and points.draft:
            protect_answers(points.draft)
        sample = draw_sample(
            inputs.cube,
            inputs["SIZE"],
            seed=inputs["SEED"],
            kind=inputs["KIND"],
            band=inputs["BAND"],
            depth=inputs["DEPTH"],
            with_crs=False,
            outputs=outputs,
        )
        if points:
            points.write_sample(sample.points)
        if cells:
            cells.write_features(inputs.raster_layer().crs(), sample.cells)
