"""eFUMI against the paper's tables I-III, and against a pixel-by-pixel transcription."""

import time
from collections.abc import Callable

import numpy as np

from ...core.data.arrays import Floats
from ...core.data.background import Background
from ...core.data.options import EfumiOptions, LearnOptions
from ...core.solvers.efumi.em import solve
from ...core.solvers.efumi.learner import learn_efumi, prepare
from .efumi_by_pixel import solve_by_pixel
from .simulation import SIMULATIONS, Simulation, published_angle, rock_spectra

DRAWS = 10
MIN_SPEED_UP = 25


def run() -> bool:
    spectra = rock_spectra()
    print(f"Angle to the true target in radians: mean ± standard deviation of {DRAWS} draws.")
    print("A set holds if its mean with the paper's settings, less one deviation, is no worse.")
    print(f"{'Set':10}{'Published':12}{'Paper settings':22}{'Default settings':22}Holds")
    held = [_compare(simulation, spectra) for simulation in SIMULATIONS]
    return _time(SIMULATIONS[0], spectra) and all(held)


def _compare(simulation: Simulation, spectra: Floats) -> bool:
    paper = _angles(simulation, spectra, simulation.published_options)
    default = _angles(simulation, spectra, EfumiOptions())
    holds = bool(paper.mean() - paper.std(ddof=1) <= simulation.published_angle)
    cells = "".join(f"{f'{a.mean():.2e} ± {a.std(ddof=1):.1e}':22}" for a in (paper, default))
    verdict = "yes" if holds else "NO"
    print(f"{simulation.name:10}{simulation.published_angle:<12.2e}{cells}{verdict}", flush=True)
    return holds


def _angles(simulation: Simulation, spectra: Floats, efumi: EfumiOptions) -> Floats:
    angles = []
    for seed in range(DRAWS):
        bags, options = simulation.draw(spectra, seed), LearnOptions(seed=seed, efumi=efumi)
        fit = learn_efumi(bags, Background.estimate(bags.negative), options)
        angles.append(published_angle(fit.detector.spectra[0], spectra[0]))
    return np.array(angles)


def _time(simulation: Simulation, spectra: Floats) -> bool:
    bags, options = simulation.draw(spectra, 0), LearnOptions(efumi=simulation.published_options)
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
    print(f"{seconds[1] / seconds[0]:.0f} times as fast (target: {MIN_SPEED_UP})")
    return seconds[1] / seconds[0] >= MIN_SPEED_UP
