"""The algorithm `bagsight:score`."""

from qgis.core import Qgis, QgsProcessingOutputNumber, QgsProcessingParameterFeatureSink

from ..core.data.options import NAUC_LIMIT, SCORE_BACKGROUNDS
from ..core.data.sources import USUAL_GPS_ERROR, Labels
from ..core.io.output import Outputs
from .common.base import STEPS, Algorithm
from .common.command import requested_report
from .common.inputs import Inputs
from .common.learning_parameters import add_error_field, add_label_field, read_labelled_layer
from .common.parameters import add_score_map, choice, features, number, report_output
from .common.sinks import claim
from .common.styles import SCORED_TRUTH, TABLE

FIGURES = {
    "NAUC": "Normalised area under the curve (NAUC)",
    "AUC": "Pixel AUC",
    "FOUND": "Targets found",
    "MISSED": "Targets missed",
}

BACKGROUND_NAMES = {"unlabelled": "All but the targets", "labelled": "The truth's negatives"}


class ScoreMap(Algorithm):
    """Measures a detection map against known targets."""

    NAME = "score"
    TITLE = "Score detection map"
    GROUP = STEPS
    HELP = (
        "Measures a detection map against known targets: how many it finds for how many false "
        "alarms, and which it misses.\n"
        "Each point or polygon is one target, and scores as its best pixel. If the label field "
        "names classes, each is scored apart. Everything else counts as background, unless you "
        "choose the labelled background alone. Give the training bags too, or the map gets credit "
        "for what it was shown.\n"
        "NAUC is the area under the curve of targets found against false alarms, up to a limit: 1 "
        "is perfect, and a random map has about 0."
    )
    LOOKS = (("OUTPUT_TRUTH", SCORED_TRUTH), ("OUTPUT_CLASSES", TABLE))
    REPORT_TITLE = "Report on the score"

    def initAlgorithm(self, configuration: object = None) -> None:
        add_score_map(self)
        self.add(
            features("TRUTH", "True targets"),
            "Points, lines or polygons, in any CRS. Each feature is one target.",
        )
        add_label_field(self, "TRUTH")
        self.add(
            number("POSITION_ERROR", "Position error (metres)", 0.0),
            "A pixel this near a target finds it, and is no false alarm.",
        )
        self.add(
            choice("BACKGROUND", "Background", SCORE_BACKGROUNDS, "unlabelled", BACKGROUND_NAMES),
            "'unlabelled': everything but the targets. 'labelled': only the truth's negative "
            "features, for a scene in which not every target is known.",
        )
        self.add(
            features("BAGS", "Training areas to leave out", optional=True),
            "The labels that the map was learned from. Their pixels are not scored, and neither is "
            "a target that lies partly in one.",
        )
        self.add_advanced(
            number("BAGS_ERROR", "Position error of the training areas (metres)", None),
            "They grow by this much, as they did for learning. If not set, by the position error, "
            f"and points by at least {USUAL_GPS_ERROR:g}.",
        )
        add_error_field(self, advanced=True)
        self.add_advanced(
            number("FALSE_ALARM_LIMIT", "False-alarm limit (% of background pixels)", NAUC_LIMIT),
            "Where the curve ends. A target is missed if this much of the background scores as "
            "high. For land cover, 5 is usual.",
        )
        self.add(
            QgsProcessingParameterFeatureSink("OUTPUT_TRUTH", "Scored targets", optional=True),
            "The truth with more fields. 'status': 'found', 'missed', 'training' or 'not mapped'. "
            "'score': its best pixel's. 'false_px', 'false_det': the background pixels, and the "
            "false detections, that score as high.",
        )
        table = Qgis.ProcessingSourceType.Vector
        self.add(
            QgsProcessingParameterFeatureSink(
                "OUTPUT_CLASSES", "Scores by class", table, optional=True, createByDefault=False
            ),
            "Each 'class' with its 'nauc' and 'auc', and the targets 'found' and 'missed'.",
        )
        self.add(
            report_output(self), "One HTML file with the curve, the map and the missed targets."
        )
        for name, title in FIGURES.items():
            self.addOutput(QgsProcessingOutputNumber(name, title))

    def execute(self, inputs: Inputs, outputs: Outputs) -> None:
        from ..core.workflows import score_map

        training = None
        if inputs.is_set("BAGS"):
            training = Labels(
                inputs.features("BAGS"),
                position_error=inputs["BAGS_ERROR"],
                error_field=inputs["ERROR_FIELD"] or None,
            )
        sink = claim(inputs, outputs, "OUTPUT_TRUTH", copy_of="TRUTH")
        classes = claim(inputs, outputs, "OUTPUT_CLASSES")
        scored = score_map(
            inputs.cube,
            read_labelled_layer(inputs, "TRUTH"),
            training=training,
            background=inputs["BACKGROUND"],
            false_alarm_limit=inputs["FALSE_ALARM_LIMIT"],
            band=inputs["BAND"],
            report=requested_report(inputs),
            outputs=outputs,
        )
        if sink:
            sink.write_joined("TRUTH", scored.targets)
        if classes:
            classes.write_table(scored.classes)
        scoring = scored.scoring
        found = int(scoring.found.sum())
        figures = scoring.nauc, scoring.auc, found, len(scoring.peaks) - found
        inputs.figures.update(zip(FIGURES, figures))
