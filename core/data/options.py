"""The choices that a user makes about learning and mapping, with their defaults."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from numbers import Real
from typing import Union

from ..errors import BagsightError

EFUMI_STARTS = ("mi-smf", "published")
EFUMI_SETTINGS = ("published", "tuned")
EFUMI_E_STEPS = ("exponential", "ratio")
BACKGROUNDS = ("auto", "model", "scene")
SCORE_BACKGROUNDS = ("unlabelled", "labelled")
ANOMALY_DETECTORS = ("both", "global", "local")
BRIGHTNESSES = ("auto", "fixed", "free")
MAX_ENDMEMBERS = 30
EMIL_SOLVERS = ("gradient", "socp")
EMIL_KERNELS = ("linear", "rbf")
MAX_KAPPA = 1000.0
MAX_WINDOW = 255
MAX_DETECTIONS = 100_000
KEEPS = ("best", "likely", "confirmed")
LIKELY = 0.5  # the confidence from which a detection is called so
NAUC_LIMIT = 0.5  # percent of the background's pixels

BandList = Union[str, int, Iterable[Union[int, str, range]]]


def band_text(bands: BandList | None) -> str:
    """Write a list of bands, such as [1, 2, "1340-1450 nm"], as the dialogs do."""
    if bands is None or isinstance(bands, str):
        return bands or ""
    if isinstance(bands, Real):
        return f"{float(bands):g}"
    items = list(bands) if isinstance(bands, Iterable) else [bands]
    if any(isinstance(one, bool) or not isinstance(one, (str, Real, range)) for one in items):
        raise BagsightError(
            f"Cannot read {str(bands)[:80]} as the bands to exclude. Give band numbers from 1, "
            "ranges of them, or texts such as '1340-1450 nm'."
        )
    return ", ".join(map(band_text, items))


def check_choice(what: str, value: str, choices: Collection[str]) -> None:
    """Refuse a value that is no choice. `what` names the setting in the message."""
    if value not in choices:
        raise BagsightError(f"Unknown {what} '{value}'. Choose one of: {', '.join(choices)}.")


def check_range(what: str, value: float | None, low: float, high: float = math.inf) -> None:
    """Refuse a value that is out of range. `what` names the setting in the message."""
    if value is not None and not (math.isfinite(value) and low <= value <= high):
        allowed = f"{low:g} or more" if high == math.inf else f"from {low:g} to {high:g}"
        raise BagsightError(f"{what} is {value:g}, but must be {allowed}.")


@dataclass(frozen=True)
class EfumiOptions:
    """eFUMI's settings, named as in the paper. `None` leaves a value to the learner.

    Γ, β and the slack penalty refer to squared distances between pixels: in the raster's physical
    units, or between pixels of length 1 under `unit_norm`.

    Args:
        endmembers: M, how many background spectra to start with.
        u: How strongly the endmembers are drawn to the mean of the data, between 0 and 1.
        gamma: Γ, the cost of each background endmember. More prunes more.
        beta: β, how quickly a pixel that the background does not explain counts as target.
        alpha: α, the weight of all positive pixels together, against 1 for all negative ones.
        slack_penalty: The cost of a target proportion in a pixel that is judged free of target.
        start: "mi-smf" starts from the pixels that MI-SMF selects, and "published" from the
            positive pixel that the background explains worst.
        e_step: "exponential" or "ratio", the authors' two rules for whether a pixel holds target.
        unit_norm: Whether to scale pixels and endmembers to length 1, and so ignore brightness.
        prune_below: A background endmember is dropped if its largest proportion is under this.
        max_iterations: The fit ends here, with a warning, if it has not converged.
        tolerance: It has converged when the target and the misfit change by less than this share.
        settings: Whether the defaults of u, α and the slack penalty are "published" or "tuned".
            With `None`, they are tuned unless the start is the published one or β is given.
    """

    endmembers: int | None = None
    u: float | None = None
    gamma: float | None = None
    beta: float | None = None
    alpha: float | None = None
    slack_penalty: float | None = None
    start: str = "mi-smf"
    e_step: str = "exponential"
    unit_norm: bool = False
    prune_below: float = 1e-3
    max_iterations: int = 500
    tolerance: float = 1e-3
    settings: str | None = None

    def __post_init__(self) -> None:
        check_choice("eFUMI start", self.start, EFUMI_STARTS)
        check_choice("eFUMI E-step", self.e_step, EFUMI_E_STEPS)
        if self.settings is not None:
            check_choice("eFUMI settings", self.settings, EFUMI_SETTINGS)
        check_range("eFUMI's number of endmembers", self.endmembers, 1, MAX_ENDMEMBERS)
        check_range("eFUMI's u", self.u, 1e-6, 0.999)
        check_range("eFUMI's Γ", self.gamma, 0)
        check_range("eFUMI's β", self.beta, 1e-30)
        check_range("eFUMI's α", self.alpha, 1e-6)
        check_range("eFUMI's slack penalty", self.slack_penalty, 0)
        check_range("eFUMI's pruning threshold", self.prune_below, 0, 1)
        check_range("eFUMI's iteration limit", self.max_iterations, 1)
        check_range("eFUMI's tolerance", self.tolerance, 0)


@dataclass(frozen=True)
class EmilOptions:
    """eMIL's settings. `None` leaves a value to the learner.

    Args:
        solver: "gradient" for L-BFGS, or "socp" for the slower cone programmes, which need cvxpy.
        kernel: "linear", or "rbf" for a curved boundary.
        penalty: The paper's λ. More gives a simpler model.
        kappa: κ. A bag scores the mean of its pixels' scores plus this many standard deviations.
        probability: Sets κ in another way, as the largest share of a bag that may lie beyond its
            ellipsoid in any one direction.
        gamma: γ in the RBF kernel exp(−γd²), with d in standard deviations of the background.
        seed: Seeds the sampling of large bags, and the learner's random choices.
    """

    solver: str = "gradient"
    kernel: str = "linear"
    penalty: float | None = None
    kappa: float | None = None
    probability: float | None = None
    gamma: float | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        check_choice("solver", self.solver, EMIL_SOLVERS)
        check_choice("kernel", self.kernel, EMIL_KERNELS)
        check_range("λ", self.penalty, 1e-6, 1e6)
        check_range("κ", self.kappa, 0, MAX_KAPPA)
        check_range("The probability", self.probability, 1e-6, 1)
        check_range("The kernel's γ", self.gamma, 1e-9, 1e9)
        check_range("The seed", self.seed, 0)
        if self.kappa is not None and self.probability is not None:
            raise BagsightError("The probability is another way to set κ. Give only one of them.")

    def kappa_or(self, default: float) -> float:
        """Return κ, in whichever way it was given, or else the default."""
        if self.probability is not None:
            return math.sqrt((1 - self.probability) / self.probability)  # Chebyshev's bound
        return default if self.kappa is None else self.kappa


@dataclass(frozen=True)
class LearnOptions:
    """How to learn a signature.

    Args:
        method: "auto", which needs no tuning, or another learner such as "efumi" or "mi-ace".
        exclude_bands: Band numbers from 1, or wavelengths, to leave out: [1, 2, "1340-1450 nm"].
        seed: Seeds the sampling of large bags, and the learner's random choices.
        efumi: The settings of the method "efumi". The other methods ignore them.
    """

    method: str = "auto"
    exclude_bands: BandList = ""
    seed: int = 0
    efumi: EfumiOptions = EfumiOptions()

    def __post_init__(self) -> None:
        object.__setattr__(self, "exclude_bands", band_text(self.exclude_bands))
        check_range("The seed", self.seed, 0)


@dataclass(frozen=True)
class Limit:
    """Where a list of detections ends. With none set, where its expected F1 is highest.

    Args:
        top_n: List this many of the likeliest objects.
        false_alarms_per_ha: Or list them until this many false ones a hectare are to be expected.
        threshold: Or list every patch of touching pixels that score this or more.
        keep: Or list only what is `confirmed`, or what is `likely` too. The target in each positive
            bag then counts as confirmed, unless the bag looks empty, and nothing in a negative bag
            is listed.
    """

    top_n: int | None = None
    false_alarms_per_ha: float | None = None
    threshold: float | None = None
    keep: str = "best"

    @property
    def trusts_bags(self) -> bool:
        """Whether the target in each positive bag counts as confirmed."""
        return self.keep != "best"

    def __post_init__(self) -> None:
        check_choice("choice of entries to keep", self.keep, KEEPS)
        check_range("The number of detections", self.top_n, 1, MAX_DETECTIONS)
        check_range("The number of false alarms per hectare", self.false_alarms_per_ha, 0)
        if self.threshold is not None and not math.isfinite(self.threshold):
            raise BagsightError(f"The threshold is {self.threshold}, but must be a finite score.")
        numbers = self.top_n, self.false_alarms_per_ha, self.threshold
        if len([one for one in numbers if one is not None]) > (0 if self.trusts_bags else 1):
            raise BagsightError(
                "Give only one limit: the number of detections (TOP_N), the false alarms per "
                "hectare (FALSE_ALARMS_PER_HA), the threshold (THRESHOLD) or what to keep (KEEP)."
            )
