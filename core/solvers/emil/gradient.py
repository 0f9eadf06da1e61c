"""L-BFGS on the smoothed hinge, with the analytic gradient: supplement D."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize

from ...data.arrays import Floats
from ...progress import Progress
from .problem import Descent, Problem

# The widths δ of the rounded corners. The widest is quick, and serves to compare starts and
# penalties. The others then take the winner to the optimum of the true hinge.
ROUGH = (0.1,)
FINE = (1e-2, 1e-3, 1e-4, 1e-5, 1e-6)
ROUNDING_TOLERANCE = 1e-4
TOLERANCE_PER_DELTA = 1e-4
MAX_ITERATIONS = 3000
FIRST_STEP = 0.1
# SciPy's tolerance is relative only for objectives over 1, and this one is always under it.
MAGNIFICATION = 1e9


def solve_gradient(
    problem: Problem, start: Floats, progress: Progress, deltas: Sequence[float] = ROUGH + FINE
) -> Descent:
    """Minimise at each δ in turn, starting from the last result, until δ no longer matters."""
    history, plane, converged = [problem.evaluate(start).objective], start, True
    for delta, step in zip(deltas, progress.split(len(deltas)), strict=True):
        descent = _minimise(problem, plane, delta, step)
        history += descent.history
        plane, converged = descent.plane, descent.converged
        here = problem.evaluate(plane)
        if abs(here.objective - here.smoothed(delta)[0]) < ROUNDING_TOLERANCE * here.objective:
            break
    return Descent(_settle_bias(problem, plane), tuple(history), converged)


def _minimise(problem: Problem, start: Floats, delta: float, progress: Progress) -> Descent:
    tried: list[float] = []
    history: list[float] = []
    # The first step has length 1, and must not leap across w = 0 to the upside-down twin.
    unit = FIRST_STEP * float(np.linalg.norm(start[:-1])) or 1.0

    def evaluate(steps: Floats) -> tuple[float, Floats]:
        progress.report(len(tried) / (len(tried) + 50))
        evaluation = problem.evaluate(unit * steps)
        tried.append(evaluation.objective)
        value, gradient = evaluation.smoothed(delta)
        return MAGNIFICATION * value, MAGNIFICATION * unit * gradient

    result = minimize(
        evaluate,
        start / unit,
        jac=True,
        method="L-BFGS-B",
        callback=lambda _: history.append(tried[-1]),
        options={
            "ftol": TOLERANCE_PER_DELTA * delta,
            "gtol": 0,
            "maxiter": MAX_ITERATIONS,
            "maxls": 50,
        },
    )
    return Descent(unit * result.x, tuple(history), result.nit < MAX_ITERATIONS)


def _settle_bias(problem: Problem, plane: Floats) -> Floats:
    """Put the threshold between the classes, if the objective does not care where it is.

    That is so under a large λ, when every bag falls short of its margin.
    """
    scores = problem.evaluate(plane).scores
    positive, negative = scores[problem.signs > 0], scores[problem.signs < 0]
    lowest, highest = -1 - negative.min(), 1 - positive.max()
    if not lowest <= 0 <= highest:
        return plane
    shift = np.clip(-(positive.mean() + negative.mean()) / 2, lowest, highest)
    return np.append(plane[:-1], plane[-1] + shift)
