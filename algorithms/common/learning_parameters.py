"""The parameters of the algorithms that learn from bags."""

from __future__ import annotations

from dataclasses import fields, replace

from qgis.core import (
    Qgis,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterField,
    QgsProcessingParameterMultipleLayers,
    QgsProcessingParameterString,
)

from ...core.data.options import (
    EFUMI_E_STEPS,
    EFUMI_SETTINGS,
    EFUMI_STARTS,
    MAX_ENDMEMBERS,
    EfumiOptions,
    LearnOptions,
)
from ...core.data.sources import USUAL_GPS_ERROR, Labels
from ...core.solvers.learners import methods
from .base import Algorithm
from .inputs import Inputs
from .parameters import (
    add_spectral_raster,
    choice,
    explain,
    features,
    integer,
    number,
    with_drop_down,
)

DIAGNOSIS_HELP = (
    "The bags, with fields by which to check the labels. 'role': positive or negative. 'score': "
    "under the model. 'held_out': under a model learned without that bag. 'chance': how often "
    "background scores as high as that. 'peak_x', 'peak_y': its most target-like pixel, in the "
    "raster's CRS. 'flag': 'ok', 'looks empty' or 'holds target'."
)
REPORT_HELP = (
    "One HTML file to hand on: what was learned, a check of the labels, what was assumed, and the "
    "command that repeats the run."
)

METHOD_NAMES = {
    "auto": "Automatic",
    "efumi": "eFUMI",
    "mi-ace": "Multiple-instance adaptive cosine",
    "mi-smf": "Multiple-instance matched filter",
    "mean": "Average of the bags",
}
EFUMI_NAMES = {
    "published": "As the authors have it",
    "tuned": "Tuned on real scenes",
    "mi-smf": "From the matched filter's pixels",
    "exponential": "By the background's misfit",
    "ratio": "By the misfit that the target removes",
}


def add_further_rasters(algorithm: Algorithm, help: str) -> None:
    """Declare the further flight lines, with a sentence on what the algorithm makes of them."""
    algorithm.add(
        QgsProcessingParameterMultipleLayers(
            "MORE_INPUTS", "Further rasters", Qgis.ProcessingSourceType.Raster, optional=True
        ),
        f"More flight lines or tiles, on any grid. {help} If a map is written, each gets its own, "
        "whose name ends in _2, _3 and so on. For the same ground on other dates, use 'Further "
        "dates'.",
    )
    algorithm.add_advanced(
        QgsProcessingParameterBoolean("NOT_DATES", "The further rasters are not dates", False),
        "A run stops if further rasters show the same ground, and may be of other days. Set this "
        "to go on, and map each by itself. Any label must then be true of all that it lies on.",
    )


def add_rasters(algorithm: Algorithm) -> None:
    """Declare the raster to learn from, and any further ones."""
    add_spectral_raster(
        algorithm,
        "A hyperspectral or multispectral raster, in any units. Nodata pixels and dead bands are "
        "left out.",
    )
    add_further_rasters(
        algorithm, "Labels may lie on any of them, and one model is learned from all."
    )


def add_bag_parameters(algorithm: Algorithm, has_reviews: bool = True) -> None:
    """Declare the rasters, the labels and the seed.

    The reviewed detections are an advanced parameter, unless the algorithm usually `has_reviews`.
    """
    add_rasters(algorithm)
    algorithm.add(
        features("BAGS", "Bags (polygons, lines or points)"),
        "Rough labels, in any CRS. Each feature is one bag of pixels. A positive bag holds the "
        "target somewhere, perhaps in less than a pixel; a negative bag holds none.",
    )
    add_label_field(algorithm, "BAGS")
    algorithm.add(
        number("POSITION_ERROR", "Position error (metres)", None),
        "How far the target may be from a positive feature. Positive features grow by this many "
        f"metres, also on a raster in degrees or feet. If not set, {USUAL_GPS_ERROR:g} for points, "
        "and 0 for lines and polygons.",
    )
    add_error_field(algorithm)
    algorithm.add(
        features("NEGATIVE_BAGS", "Negative bags", optional=True),
        "A second layer, of places without the target. With no negatives, or under ten negative "
        "pixels a band, the rest of the scene serves, less a guard ring round the positive bags.",
    )
    add = algorithm.add if has_reviews else algorithm.add_advanced
    add(
        features("REVIEWED", "Reviewed detections", optional=True),
        "Detections of an earlier run, with their 'review' field set. The confirmed ones join the "
        "positive bags. The rejected ones join the negative, and what is like them scores lower.",
    )
    algorithm.add_advanced(
        integer("SEED", "Random seed", LearnOptions.seed, low=0),
        "Seeds the sampling of large bags, and the learner's random choices. The same inputs and "
        "seed give the same model.",
    )


def add_error_field(algorithm: Algorithm, advanced: bool = False) -> None:
    """Declare the field that holds each bag's own position error."""
    add = algorithm.add_advanced if advanced else algorithm.add
    add(
        QgsProcessingParameterField(
            "ERROR_FIELD", "Field of each bag's own position error", None, "BAGS", optional=True
        ),
        "A field in metres, such as the accuracy that a GPS records. A bag with no value there "
        "gets the position error of all the bags.",
    )


def add_known_targets(algorithm: Algorithm, title: str, help: str) -> None:
    """Declare the bags and the verdicts that correct a list, in a job that learns nothing."""
    algorithm.add(features("BAGS", title, optional=True), help)
    algorithm.add(
        number("POSITION_ERROR", "Their position error (metres)", None),
        "The positive bags grow by this many metres, as they do for learning. If not set, "
        f"{USUAL_GPS_ERROR:g} for points, and 0 for lines and polygons.",
    )
    add_error_field(algorithm, advanced=True)
    add_label_field(algorithm, "BAGS", advanced=True)
    algorithm.add_advanced(
        features("NEGATIVE_BAGS", "Negative bags", optional=True),
        "A second layer beside those bags, of places without the target.",
    )
    algorithm.add(
        features("REVIEWED", "Reviewed detections", optional=True),
        "Detections of an earlier run, with their 'review' field set. The confirmed ones head "
        "the list, the rejected ones leave it, and both correct the others' confidence.",
    )


def read_known_targets(inputs: Inputs) -> Labels | None:
    """Read what `add_known_targets` declares."""
    if inputs.is_set("BAGS"):
        return read_labels(inputs)
    return Labels(inputs.features("REVIEWED")) if inputs.is_set("REVIEWED") else None


def add_label_field(algorithm: Algorithm, layer: str, advanced: bool = False) -> None:
    """Declare the parameters that say which features of the input `layer` are of which class."""
    add = algorithm.add_advanced if advanced else algorithm.add
    add(
        QgsProcessingParameterField(
            "LABEL_FIELD", "Label field", parentLayerParameterName=layer, optional=True
        ),
        "The field that names each feature's class. A class named 'background' is only ever "
        "negative. Or the field may say which features are positive, as 1/0, true/false, yes/no or "
        "the like. If not set, a field that plainly does so is taken, such as 'label' or 'class'. "
        "With no such field, all are positive.",
    )
    value = QgsProcessingParameterString("POSITIVE_VALUE", "Only this class", optional=True)
    add(
        with_drop_down(value, layer, "LABEL_FIELD"),
        "Features with this value in the label field are positive, and the others negative. Letter "
        "case does not matter. If not set, every class counts.",
    )
    algorithm.add_advanced(
        QgsProcessingParameterBoolean("ALL_POSITIVE", "Every feature is positive", False),
        "Take every feature as the one target, whatever its fields say.",
    )


def add_method(algorithm: Algorithm, advanced: bool = False) -> None:
    """Declare the choice of learner."""
    add = algorithm.add_advanced if advanced else algorithm.add
    add(
        choice("METHOD", "Method", methods(), LearnOptions.method, METHOD_NAMES),
        explain(methods()),
    )


def read_labelled_layer(inputs: Inputs, layer: str) -> Labels:
    """Read an input layer's features, with their labels and their position error."""
    return Labels(
        inputs.features(layer),
        label_field=inputs["LABEL_FIELD"] or None,
        positive_value=inputs["POSITIVE_VALUE"].strip() or None,
        position_error=inputs["POSITION_ERROR"],
        all_positive=inputs["ALL_POSITIVE"],
    )


def read_labels(inputs: Inputs) -> Labels:
    """Read the training bags, with any negatives and reviewed detections."""
    return replace(
        read_labelled_layer(inputs, "BAGS"),
        negatives=inputs.optional_features("NEGATIVE_BAGS"),
        reviewed=inputs.optional_features("REVIEWED"),
        error_field=inputs["ERROR_FIELD"] or None,
    )


def add_efumi_parameters(algorithm: Algorithm) -> None:
    """Declare an advanced parameter for each of eFUMI's options."""
    add, default = algorithm.add_advanced, EfumiOptions()
    add(
        choice("EFUMI_SETTINGS", "eFUMI: settings", EFUMI_SETTINGS, default.settings, EFUMI_NAMES),
        "The defaults of u, α and the slack penalty. 'published': the authors'. 'tuned': those "
        "that suit real scenes better. If not set, they are tuned unless the start is the "
        "published one or β is set, and the log says which.",
    )
    add(
        integer("EFUMI_ENDMEMBERS", "eFUMI: background endmembers, M", default.endmembers, low=1),
        f"How many background spectra to start with, up to {MAX_ENDMEMBERS}; unused ones are "
        "pruned. If not set, the background's principal components decide. Published: 4 to 7.",
    )
    add(
        number("EFUMI_U", "eFUMI: pull to the mean, u", default.u),
        "Between 0 and 1: how strongly the endmembers are drawn to the mean of the data, against "
        "fitting the pixels. If not set, 0.005 with tuned settings and 0.05 with published ones.",
    )
    add(
        number("EFUMI_GAMMA", "eFUMI: sparsity, Γ", default.gamma),
        "The cost of each background endmember, in the raster's units squared; more prunes more. "
        "If not set, it follows the data's scale. Published: 2 to 10, for values from 0 to 1.",
    )
    beta = number("EFUMI_BETA", "eFUMI: sensitivity, β", default.beta)
    beta.setMetadata({"widget_wrapper": {"decimals": 12}})  # tiny for integers x 10000
    add(
        beta,
        "How quickly a pixel that the background does not explain is taken to hold the target, "
        "per squared unit of the raster. If not set, the negative pixels' misfit decides. "
        "Published: 0.01 to 65.",
    )
    add(
        number("EFUMI_ALPHA", "eFUMI: weight of the positive bags, α", default.alpha),
        "The weight of all positive pixels together, against 1 for all negative pixels. If "
        "not set, 0.2 with tuned settings and 2 with published ones.",
    )
    add(
        choice("EFUMI_START", "eFUMI: start", EFUMI_STARTS, default.start, EFUMI_NAMES),
        "'mi-smf': from the pixels that MI-SMF selects. 'published': from the positive pixel that "
        "the background explains worst, which on a real scene may be any odd pixel.",
    )
    add(
        number("EFUMI_SLACK_PENALTY", "eFUMI: slack penalty", default.slack_penalty),
        "The cost, in the raster's units squared, of giving a target proportion to a pixel judged "
        "free of target. It keeps the target from drifting into the background. If not set, it "
        "follows the data's scale, or with the published settings is 0. It leaves β little effect.",
    )
    add(
        choice("EFUMI_E_STEP", "eFUMI: E-step", EFUMI_E_STEPS, default.e_step, EFUMI_NAMES),
        "How to judge whether a pixel holds the target. 'exponential': by the background's misfit "
        "and β (the authors' first definition). 'ratio': by the share of misfit that the target "
        "removes (their second); it needs no β, but suffers more from noise.",
    )
    add(
        QgsProcessingParameterBoolean("EFUMI_UNIT_NORM", "eFUMI: unit norm", default.unit_norm),
        "Scale pixels and endmembers to length 1, so that brightness plays no part in the fit. "
        "Γ, β and the slack penalty then refer to the scaled pixels.",
    )
    add(
        number("EFUMI_PRUNE_BELOW", "eFUMI: pruning threshold", default.prune_below),
        "Drop a background endmember whose largest proportion in any pixel is under this.",
    )
    add(
        integer("EFUMI_MAX_ITERATIONS", "eFUMI: iteration limit", default.max_iterations, low=1),
        "A fit that has not converged by then gives a warning, and the model records it.",
    )
    add(
        number("EFUMI_TOLERANCE", "eFUMI: tolerance", default.tolerance),
        "Stop when the target and the misfit both change by less than this share in an iteration.",
    )


def read_efumi_options(inputs: Inputs) -> EfumiOptions:
    """Read eFUMI's options. Each parameter's name is EFUMI_ and then the option's."""
    given = {one.name: inputs[f"EFUMI_{one.name.upper()}"] for one in fields(EfumiOptions)}
    settings = given.pop("settings") or None
    return EfumiOptions(**given, settings=settings)
