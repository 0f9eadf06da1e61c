"""The algorithm `bagsight:estimate`."""

from qgis.core import (
    Qgis,
    QgsProcessingOutputNumber,
    QgsProcessingParameterFeatureSink,
    QgsProcessingParameterField,
    QgsProcessingParameterString,
)

from ..core.io.output import Outputs
from .common.base import STEPS, Algorithm
from .common.command import requested_report
from .common.inputs import Inputs
from .common.parameters import features, report_output, return_estimate
from .common.samples import add_checked_map
from .common.sinks import claim
from .common.styles import TABLE

FIGURES = {
    "COUNT": "Targets on a map of scores",
    "HECTARES": "True hectares of the chosen class",
    "ACCURACY": "The share of a class map that is right",
}


class Estimate(Algorithm):
    """Turns the answers of a sample into areas or a count, with 95% intervals."""

    NAME = "estimate"
    TITLE = "Estimate from a checked sample"
    GROUP = STEPS
    HELP = (
        "Turns the answers to 'Draw a sample to check' into the true area of each class, or the "
        "number of targets, with 95% intervals. They hold however poor the map is, and a better "
        "map makes them narrower.\n"
        "A point whose answer is empty or 'unsure' is left out, so a half-finished sample serves "
        "too. A count cannot include a target that lies near no peak of the map."
    )
    LOOKS = (("OUTPUT", TABLE),)
    REPORT_TITLE = "Report on the checked sample"

    def initAlgorithm(self, configuration: object = None) -> None:
        add_checked_map(self, "The class map, or the map of scores, that the sample is of.")
        self.add(
            features("SAMPLE", "Checked sample"),
            "The points with their answers, in any format and CRS. For a class map, random points "
            "from another tool serve too.",
        )
        self.add(
            QgsProcessingParameterField(
                "ANSWER_FIELD", "Field of the answers", None, "SAMPLE", optional=True
            ),
            "The field that holds the answers, if it is not called 'answer'.",
        )
        self.add(
            QgsProcessingParameterString("CLASS", "Class to give as HECTARES", optional=True),
            "Its name or number. If not set, the map's only class. The table has every class.",
        )
        table = Qgis.ProcessingSourceType.Vector
        self.add(
            QgsProcessingParameterFeatureSink("OUTPUT", "Estimates", table, optional=True),
            "Each 'class' with its mapped 'hectares', its 'true_ha', and the 95% interval from "
            "'low_ha' to 'high_ha'. For a map of scores, each 'stratum' and then all of them, with "
            "the 'count' from 'low' to 'high'.",
        )
        self.add(report_output(self), "One HTML file that opens with the areas or the count.")
        for name, title in FIGURES.items():
            self.addOutput(QgsProcessingOutputNumber(name, title))
            for end in ("low", "high"):
                own = f"{title}: the {end} end of its 95% interval"
                self.addOutput(QgsProcessingOutputNumber(f"{name}_{end.upper()}", own))

    def execute(self, inputs: Inputs, outputs: Outputs) -> None:
        from ..core.workflows import estimate

        sink = claim(inputs, outputs, "OUTPUT")
        found = estimate(
            inputs.cube,
            inputs.features("SAMPLE"),
            answer_field=inputs["ANSWER_FIELD"] or None,
            class_name=inputs["CLASS"].strip() or None,
            band=inputs["BAND"],
            report=requested_report(inputs),
            outputs=outputs,
        )
        if sink:
            sink.write_table(found.table)
        return_estimate(inputs, found.figures)
