"""eFUMI's expert parameters."""

from functools import partial

from qgis.core import QgsProcessingParameterBoolean

from ..core.data.options import EFUMI_E_STEPS, EFUMI_STARTS, MAX_ENDMEMBERS, EfumiOptions
from .base import Algorithm
from .inputs import Inputs
from .parameters import choice, integer, number


def add_efumi_parameters(algorithm: Algorithm) -> None:
    add, default = partial(algorithm.add, advanced=True), EfumiOptions()
    add(
        integer("EFUMI_ENDMEMBERS", "eFUMI: background endmembers, M", default.endmembers, low=1),
        f"How many background spectra to start with, up to {MAX_ENDMEMBERS}; unused ones are "
        "pruned. If not set, the background's principal components decide. Published: 4 to 7.",
    )
    add(
        number("EFUMI_U", "eFUMI: pull to the mean, u", default.u),
        "Between 0 and 1: how strongly the endmembers are drawn to the mean of the data, against "
        "fitting the pixels. If not set, 0.005; or the paper's 0.05 with the published start or a "
        "β set by hand.",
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
        "not set, 0.2; or the authors' 2 with the published start or a β set by hand.",
    )
    add(
        choice("EFUMI_START", "eFUMI: start", EFUMI_STARTS, default.start),
        "'mi-smf': from the pixels that MI-SMF selects. 'published': from the positive pixel that "
        "the background explains worst, which on a real scene may be any odd pixel.",
    )
    add(
        number("EFUMI_SLACK_PENALTY", "eFUMI: slack penalty", default.slack_penalty),
        "The cost, in the raster's units squared, of giving a target proportion to a pixel judged "
        "free of target. It keeps the target from drifting into the background. If not set, it "
        "follows the data's scale, or is 0, as in the paper, with the published start or a β set "
        "by hand.",
    )
    add(
        choice("EFUMI_E_STEP", "eFUMI: E-step", EFUMI_E_STEPS, default.e_step),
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
    endmembers = inputs.optional_number("EFUMI_ENDMEMBERS")
    return EfumiOptions(
        endmembers=None if endmembers is None else int(endmembers),
        u=inputs.optional_number("EFUMI_U"),
        gamma=inputs.optional_number("EFUMI_GAMMA"),
        beta=inputs.optional_number("EFUMI_BETA"),
        alpha=inputs.optional_number("EFUMI_ALPHA"),
        start=inputs.text("EFUMI_START"),
        slack_penalty=inputs.optional_number("EFUMI_SLACK_PENALTY"),
        e_step=inputs.text("EFUMI_E_STEP"),
        unit_norm=inputs.flag("EFUMI_UNIT_NORM"),
        prune_below=inputs.number("EFUMI_PRUNE_BELOW"),
        max_iterations=int(inputs.number("EFUMI_MAX_ITERATIONS")),
        tolerance=inputs.number("EFUMI_TOLERANCE"),
    )
