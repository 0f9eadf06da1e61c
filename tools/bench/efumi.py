"""eFUMI against the paper's tables I-III, and against a pixel-by-pixel transcription."""

import time
from collections.abc import Callable

import numpy as np

from ...core.data.arrays import Floats
from ...core.data.background import Background
from ...core.data.options import EfumiOptions, LearnOptions
from ...core.solvers.efumi.em import solve
from ...core.solvers.efumi.learner import learn_efumi, prepare
from .bounds import at_least, at_most, cells
from .efumi_by_pixel import solve_by_pixel
from .simulation import SIMULATIONS, Simulation, published_angle, rock_spectra

DRAWS = 10
MEAN_ANGLES = cells(
    {
        "random": (2.59e-5, 6.52e-5),
        "p = 0.3": (4.25e-4, 1.14e-3),
        "p = 0.5": (2.31e-4, 5.12e-4),
        "p = 0.7": (1.16e-4, 1.89e-4),
        "10 dB": (7.90e-2, 7.52e-2),
        "20 dB": (1.76e-2, 1.70e-2),
        "30 dB": (4.08e-3, 4.72e-3),
        "40 dB": (9.21e-4, 1.27e-3),
    },
    ("paper", "default"),
)
SPEED_UP = 100


def run() -> bool:
    spectra = rock_spectra()
    print(f"Angle to the true target in radians: mean ± standard deviation of {DRAWS} draws.")
    print(f"{'Set':10}{'Published':12}{'Paper settings':22}Default settings")
    means = {simulation.name: _compare(simulation, spectra) for simulation in SIMULATIONS}
    speed_up = _time(SIMULATIONS[0], spectra)
    return all(
        [
            at_most("Mean angle", cells(means, ("paper", "default")), MEAN_ANGLES, factor=1.2),
            at_least("Speed", {"times as fast": speed_up}, {"times as fast": SPEED_UP}, margin=40),
        ]
    )


def _compare(simulation: Simulation, spectra: Floats) -> tuple[float, float]:
    """Print a set's row, and return its mean angles with the paper's and the default settings."""
    paper = _angles(simulation, spectra, simulation.published_options)
    default = _angles(simulation, spectra, EfumiOptions())
    row = f"{simulation.name:10}{simulation.published_angle:<12.2e}"
    for angles in (paper, default):
        row += f"{angles.mean():.2e} ± {angles.std(ddof=1):.1e}".ljust(22)
    print(row, flush=True)
    return paper.mean(), default.mean()


def _angles(simulation: Simulation, spectra: Floats, efumi: EfumiOptions) -> Floats:
    angles = []
    for seed in range(DRAWS):
        bags = simulation.draw(spectra, seed)
        options = LearnOptions(seed=seed, efumi=efumi)
        fit = learn_efumi(bags, Background.estimate(bags.negative), options)
        angles.append(published_angle(fit.detector.spectra[0], spectra[0]))
    return np.array(angles)


def _time(simulation: Simulation, spectra: Floats) -> float:
    """Return how many times as fast the solver is as the pixel-by-pixel transcription."""
    bags = simulation.draw(spectra, 0)
    options = LearnOptions(efumi=simulation.published_options)
    problem, start = prepare(bags, Background.estimate(bags.negative), options)
    pixels = len(bags.positive_pixels) + len(bags.negative)
    print(
        f"\n{options.efumi.max_iterations} iterations on the {simulation.name} set ({pixels} "
        f"pixels, {spectra.shape[1]} bands), from the same start:"
    )
    solvers: dict[str, Callable[[], Floats]] = {
        "Bagsight": lambda: solve(problem, start)[0].endmembers,
        "Pixel by pixel": lambda: solve_by_pixel(problem, start),
    }
    seconds = []
    for name, solver in solvers.items():
        began = time.perf_counter()
        target = solver()[0]
        seconds.append(time.perf_counter() - began)
        print(f"{name:16}{seconds[-1]:6.2f} s, angle {published_angle(target, spectra[0]):.2e}")
    speed_up = seconds[1] / seconds[0]
    print(f"{speed_up:.0f} times as fast")
    return speed_up
