"""The choices that a user makes about learning and mapping, with their defaults."""

import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from numbers import Real

from ..errors import BagsightError

EFUMI_STARTS = ("mi-smf", "published")
EFUMI_E_STEPS = ("exponential", "ratio")
BACKGROUNDS = ("auto", "model", "scene")
BRIGHTNESSES = ("auto", "fixed", "free")
MAX_ENDMEMBERS = 30
EMIL_SOLVERS = ("gradient", "socp")
EMIL_KERNELS = ("linear", "rbf")
MAX_KAPPA = 1000.0
MAX_WINDOW = 255
MAX_DETECTIONS = 100_000
USUAL_FALSE_ALARMS = 10
LIKELY = 0.5  # a detection stands clear if its chance of being background is under this
NAUC_LIMIT = 0.5  # percent of the background's pixels

BandList = str | int | Iterable[int | str | range]


def band_text(bands: BandList | None) -> str:
    """Write `bands` to leave out as the dialogs do: [1, 2, "1340-1450 nm"] is such a list."""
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
    if value not in choices:
        raise BagsightError(f"Unknown {what} '{value}'. Choose one of: {', '.join(choices)}.")


def check_range(what: str, value: float | None, low: float, high: float = math.inf) -> None:
    if value is not None and not (math.isfinite(value) and low <= value <= high):
        allowed = f"{low:g} or more" if high == math.inf else f"from {low:g} to {high:g}"
        raise BagsightError(f"{what} is {value:g}, but must be {allowed}.")


@dataclass(frozen=True)
class EfumiOptions:
    """eFUMI's settings, named as in the paper. `None` leaves the value to the learner.

    `gamma`, `beta` and `slack_penalty` refer to squared distances between pixels: in the
    raster's physical units, or between pixels of length 1 under `unit_norm`.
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

    def __post_init__(self) -> None:
        check_choice("eFUMI start", self.start, EFUMI_STARTS)
        check_choice("eFUMI E-step", self.e_step, EFUMI_E_STEPS)
        check_range("eFUMI's number of endmembers", self.endmembers, 1, MAX_ENDMEMBERS)
        check_range("eFUMI's u", self.u, 1e-6, 0.999)
        check_range("eFUMI's Γ", self.gamma, 0)
        check_range("eFUMI's β", self.beta, 1e-30)
        check_range("eFUMI's α", self.alpha, 1e-6)
        check_range("eFUMI's slack penalty", self.slack_penalty, 0)
        check_range("eFUMI's pruning threshold", self.prune_below, 0, 1)
        check_range("eFUMI's iteration limit", self.max_iterations, 1)
        check_range("eFUMI's tolerance", self.tolerance, 0)

    @property
    def follows_paper(self) -> bool:
        """Whether u, α and the slack penalty, unless set, are the paper's.

        The penalty would leave a hand-set β with almost no effect.
        """
        return self.start == "published" or self.beta is not None


@dataclass(frozen=True)
class EmilOptions:
    """eMIL's settings; `penalty` is the paper's λ. `None` leaves the value to the learner.

    `probability` sets κ in another way: as the most of a bag that may lie beyond its ellipsoid, in
    any one direction.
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
        if self.probability is not None:
            return math.sqrt((1 - self.probability) / self.probability)  # Chebyshev's bound
        return default if self.kappa is None else self.kappa


@dataclass(frozen=True)
class LearnOptions:
    method: str = "auto"
    exclude_bands: BandList = ""
    seed: int = 0
    efumi: EfumiOptions = EfumiOptions()

    def __post_init__(self) -> None:
        object.__setattr__(self, "exclude_bands", band_text(self.exclude_bands))
        check_range("The seed", self.seed, 0)


@dataclass(frozen=True)
class Limit:
    """Where a list of detections ends. With none set, a few false alarms past the likely ones."""

    top_n: int | None = None
    false_alarms_per_ha: float | None = None
    threshold: float | None = None

    def __post_init__(self) -> None:
        check_range("The number of detections", self.top_n, 1, MAX_DETECTIONS)
        check_range("The number of false alarms per hectare", self.false_alarms_per_ha, 0)
        if self.threshold is not None and not math.isfinite(self.threshold):
            raise BagsightError(f"The threshold is {self.threshold}, but must be a finite score.")
        if [self.top_n, self.false_alarms_per_ha, self.threshold].count(None) < 2:
            raise BagsightError(
                "Give only one limit: the number of detections (TOP_N), the false alarms per "
                "hectare (FALSE_ALARMS_PER_HA) or the threshold (THRESHOLD)."
            )
