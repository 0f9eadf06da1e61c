"""The algorithm `bagsight:learnsignature`."""

from functools import partial

from qgis.core import QgsProcessingParameterFileDestination

from ..core.data.options import LearnOptions
from ..core.io.output import Outputs
from .common.base import STEPS, Algorithm
from .common.command import requested_report
from .common.inputs import Inputs
from .common.learning_parameters import (
    DIAGNOSIS_HELP,
    REPORT_HELP,
    add_bag_parameters,
    add_efumi_parameters,
    add_method,
    read_efumi_options,
    read_labels,
)
from .common.parameters import bags_output, model_output, report_output
from .common.sinks import claim
from .common.styles import DIAGNOSED_BAGS


class LearnSignature(Algorithm):
    """Learns a target's signature from rough labels, and writes it as a model."""

    NAME = "learnsignature"
    TITLE = "Learn target signature from MI bags"
    GROUP = STEPS
    HELP = (
        "Learns a target's spectrum from rough labels, by multiple-instance (MI) learning.\n"
        "Draw a polygon round each place that holds the target, or give GPS points and their "
        "position error. The target may be anywhere inside, and may fill less than a pixel. "
        "Several small bags on different backgrounds work best. Negative bags are optional.\n"
        "The default method needs no tuning. It tests itself on bags that it holds out of the "
        "learning, and warns of labels that look wrong.\n"
        "Choose eFUMI as the method to unmix the bags instead, which gives the target's own "
        "spectrum and those of the background. Its settings are under Advanced.\n"
        "Then open 'Apply a target model' or 'Target detection map', which offer the new model."
    )
    LOOKS = (("OUTPUT_BAGS", DIAGNOSED_BAGS),)
    REPORT_TITLE = "Report on the signature"

    def initAlgorithm(self, configuration: object = None) -> None:
        add_bag_parameters(self)
        add_method(self)
        add_efumi_parameters(self)
        self.add(
            model_output(),
            "One self-contained file with the signature, the background and the settings used.",
        )
        self.add(
            QgsProcessingParameterFileDestination(
                "OUTPUT_SPECTRA",
                "Spectra",
                "CSV table (*.csv);;ENVI spectral library (*.sli)",
                optional=True,
                createByDefault=False,
            ),
            "The learned target and background spectra, in the raster's physical units: a table "
            "with a row for each band, or if the name ends in .sli, an ENVI library.",
        )
        self.add(bags_output("Diagnosed bags", by_default=False), DIAGNOSIS_HELP)
        self.add(report_output(self), REPORT_HELP)

    def execute(self, inputs: Inputs, outputs: Outputs) -> None:
        from ..core.workflows import learn_signature

        efumi = read_efumi_options(inputs)
        options = LearnOptions(inputs["METHOD"], inputs["EXCLUDE_BANDS"], inputs["SEED"], efumi)
        sink = claim(inputs, outputs, "OUTPUT_BAGS", copy_of="BAGS")
        learn_signature(
            inputs.cube,
            read_labels(inputs),
            options,
            more_rasters=inputs.more_cubes,
            output=inputs.destinations["OUTPUT"],
            output_spectra=inputs.destinations.get("OUTPUT_SPECTRA"),
            write_bags=partial(sink.write_joined, "BAGS") if sink else None,
            report=requested_report(inputs),
            outputs=outputs,
        )
