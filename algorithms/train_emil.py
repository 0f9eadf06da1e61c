"""The algorithm `bagsight:trainemil`."""

from ..core.data.options import EMIL_KERNELS, EMIL_SOLVERS, EmilOptions
from ..core.io.output import Outputs
from .common import recent_models
from .common.base import EMIL_GROUP, Algorithm
from .common.command import requested_report
from .common.dependencies import require_extra
from .common.inputs import Inputs
from .common.learning_parameters import DIAGNOSIS_HELP, REPORT_HELP, add_bag_parameters, read_labels
from .common.parameters import bags_output, choice, model_output, number, report_output
from .common.sinks import claim
from .common.styles import DIAGNOSED_BAGS

KERNEL_NAMES = {"linear": "Linear", "rbf": "Radial basis function"}
SOLVER_NAMES = {"gradient": "Gradient descent by L-BFGS", "socp": "Second-order cone programmes"}


class TrainEmil(Algorithm):
    """Trains an eMIL classifier on rough labels, and writes it as a model."""

    NAME = "trainemil"
    TITLE = "Train eMIL"
    GROUP = EMIL_GROUP
    HELP = (
        "Trains a classifier that tells whether a patch of ground holds the target, by ellipsoidal "
        "multiple-instance learning (eMIL). Each bag is summed up by the mean and covariance of "
        "its pixels.\n"
        "Draw a polygon round each place that holds the target, of about the size of the places "
        "that you will ask about. Five or more work best. Negative bags are optional. The log "
        "gives the accuracy on bags held out of training.\n"
        "Then give the model to 'Apply eMIL'."
    )
    LOOKS = (("OUTPUT_BAGS", DIAGNOSED_BAGS),)
    REPORT_TITLE = "Report on the eMIL classifier"
    MODEL_KIND = recent_models.EMIL

    def initAlgorithm(self, configuration: object = None) -> None:
        add_bag_parameters(self)
        self.add(
            choice("KERNEL", "Kernel", EMIL_KERNELS, EmilOptions.kernel, KERNEL_NAMES),
            "'linear': a pixel's score is a weighted sum of its bands. 'rbf': a curved boundary, "
            "for a target of several materials or one that lies between others; slower.",
        )
        self.add_advanced(
            choice("SOLVER", "Solver", EMIL_SOLVERS, EmilOptions.solver, SOLVER_NAMES),
            "'gradient': L-BFGS on a smoothed hinge. 'socp': the concave-convex procedure, with a "
            "cone programme at each step; it needs the Python package cvxpy, and is far slower. "
            "Both minimise the same objective.",
        )
        self.add_advanced(
            number("LAMBDA", "Regularisation, λ", None),
            "More gives a simpler model. If not set, cross-validation chooses it where there are "
            "five separate bags of each class, and otherwise it is (1 + κ)² / 20.",
        )
        self.add_advanced(
            number("KAPPA", "Ellipsoid size, κ", None),
            "A bag scores the mean of its pixels' scores plus κ standard deviations. More suits a "
            "target that fills less of its bag; 0 looks at the mean alone. If not set, 6.",
        )
        self.add_advanced(
            number("PROBABILITY", "Or κ from a probability, α", None),
            "Above 0 and up to 1: the largest share of a bag's pixels that may score higher than "
            "the bag. By Chebyshev's bound, κ is then √((1 − α) / α), so 0.1 gives 3.",
        )
        self.add_advanced(
            number("GAMMA", "RBF kernel's γ", None),
            "The kernel is exp(−γd²), with d in standard deviations of the background. If not set, "
            "it follows the distances between pixels, and from the background to the target.",
        )
        self.add(
            model_output(),
            "One self-contained file with the classifier, its accuracy and the settings used.",
        )
        self.add(
            bags_output("Diagnosed bags", by_default=False),
            f"{DIAGNOSIS_HELP} A bag that scores above 0 is classed as holding the target.",
        )
        self.add(report_output(self), REPORT_HELP)

    def execute(self, inputs: Inputs, outputs: Outputs) -> None:
        from ..core.workflows import train_emil

        options = EmilOptions(
            solver=inputs["SOLVER"],
            kernel=inputs["KERNEL"],
            penalty=inputs["LAMBDA"],
            kappa=inputs["KAPPA"],
            probability=inputs["PROBABILITY"],
            gamma=inputs["GAMMA"],
            seed=inputs["SEED"],
        )
        if options.solver == "socp":
            instead = "Use the gradient solver, which minimises the same objective."
            require_extra("cvxpy", "The SOCP solver", instead)
        sink = claim(inputs, outputs, "OUTPUT_BAGS", copy_of="BAGS")
        trained = train_emil(
            inputs.cube,
            read_labels(inputs),
            options,
            more_rasters=inputs.more_cubes,
            exclude_bands=inputs["EXCLUDE_BANDS"],
            output=inputs.destinations["OUTPUT"],
            report=requested_report(inputs),
            outputs=outputs,
        )
        if sink:
            sink.write_joined("BAGS", trained.bags)
