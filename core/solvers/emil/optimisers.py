"""The starts from which eMIL descends, and its two solvers: L-BFGS and cone programmes.

The root in a bag's score ignores the sign of w. So w and −w may classify the bags equally well,
while one of them gives the target the lowest score of all pixels.
"""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ... import log
from ...data.arrays import Floats, unit_length
from ...data.background import Background
from ...data.bags import Bags, Stack
from ...errors import BagsightError
from ...progress import advance, check_cancelled, step, steps
from ..diagnosis import chance_of
from ..mi_ace import best_direction
from .problem import Descent, Problem, Setup

if TYPE_CHECKING:
    import cvxpy

# The widths δ of the rounded corners. The widest is quick, and serves to compare starts and
# penalties. The others then take the winner to the optimum of the true hinge.
ROUGH = (0.1,)
FINE = (1e-2, 1e-3, 1e-4, 1e-5, 1e-6)
ROUNDING_TOLERANCE = 1e-4
TOLERANCE_PER_DELTA = 1e-4
MAX_ITERATIONS = 3000
FIRST_STEP = 0.1
LARGE_VALUES = 2**17  # in the factors, from which on a rough solve is in single precision
# SciPy's tolerance is relative only for objectives over 1, and this one is always under it.
MAGNIFICATION = 1e9

# The SOCP solver stops once a step gains less than this share of the objective.
TOLERANCE = 1e-4
MAX_STEPS = 100
# A step factorises a dense block of (rows of all the bags' factors) x features. Its memory follows
# the values, and its time the values times the features.
MAX_VALUES = 5 * 10**6
MAX_WORK = 10**9
SLOW_WORK = 10**8
SLOW_BAGS = 10**4
REMEDY = "Try a less extreme λ or κ, or use the gradient solver."

SMALLEST_GAP = 0.1
OPPOSED_COSINE = -0.25


def best_attempt(setup: Setup) -> tuple[Floats, Descent]:
    """Solve roughly from several starts, and return the best start and its descent.

    The best has the lowest objective of those that are the right way up. Among pixels, the target
    barely moves its bag's mean, so it also gets starts from single pixels. A result that opposes
    the first of those loses to one that does not, however well it fits the noise.
    """
    problem = setup.problem
    guides = []
    if setup.negative is not None:
        with step(0.15):
            guides = _directions(setup.positive)
    starts = [svm_start(problem), *(plane_along(problem, w) for w in guides)]

    def faults(descent: Descent) -> tuple[bool, bool]:
        direction = unit_length(descent.plane[:-1])
        is_opposed = bool(guides and direction @ guides[0] < OPPOSED_COSINE)
        return not is_upright(descent.plane, setup), is_opposed

    attempts = []
    for done, start in enumerate(starts, 1):
        attempts.append((start, solve_gradient(problem, start, ROUGH)))
        advance(0.2 + 0.8 * done / (len(starts) + 1))
    _, lowest = min(attempts, key=lambda tried: tried[1].history[-1])
    if any(faults(lowest)):
        start = plane_along(problem, -lowest.plane[:-1])
        attempts.append((start, solve_gradient(problem, start, ROUGH)))
    return min(attempts, key=lambda tried: (faults(tried[1]), tried[1].history[-1]))


def is_upright(plane: Floats, setup: Setup) -> bool:
    """Whether the positive bags stand out by their highest scores, and not by their lowest.

    Ground is seldom symmetric: any patch may reach far down, to shadow or to some clutter. So each
    end of a bag counts by how seldom a negative bag reaches as far that way, and no one bag can
    decide. Bags that are not of pixels have no ground to compare, and go by their reach from 0.
    """
    positive, negative = setup.positive, setup.negative
    ends = []
    for weights in (plane[:-1], -plane[:-1]):
        reaches = positive.maxima(positive.rows @ weights)
        if negative is not None:
            usual = negative.maxima(negative.rows @ weights)
            chances = chance_of(reaches, positive.sizes / negative.sizes.mean(), usual)
            reaches = np.log1p(-np.log(np.maximum(chances, np.finfo(float).tiny)))
        ends.append(reaches.sum())
    return bool(ends[0] >= ends[1])


def svm_start(problem: Problem) -> Floats:
    """Return the paper's start, an SVM on the bags' means. That is eMIL on ellipsoids of size 0."""
    points = replace(problem, ellipsoids=problem.ellipsoids.without_extent())
    zero = np.zeros(problem.ellipsoids.centres.shape[1] + 1)
    return solve_gradient(points, zero, ROUGH).plane


def _directions(positive: Stack) -> list[Floats]:
    """Return what MI-SMF and MI-ACE find, whose signs are never in doubt."""
    width = positive.rows.shape[1]
    white = Background(np.zeros(width), np.eye(width))
    bags = Bags.of(positive.split(), white.mean[None])
    return [best_direction(bags, white, cosine).direction for cosine in steps((False, True))]


def plane_along(problem: Problem, direction: Floats) -> Floats:
    """Return a plane that faces a direction, with the classes' mean scores at 1 and -1.

    They are nearer if λ cannot afford that. From a start that is too long, the solver would run
    back through w = 0 and out the other side.
    """
    unit = unit_length(direction)
    scores = problem.evaluate(np.append(unit, 0)).scores
    high, low = scores[problem.labels > 0].mean(), scores[problem.labels < 0].mean()
    gap = max(high - low, SMALLEST_GAP)
    return min(2 / gap, gap / (2 * problem.penalty)) * np.append(unit, -(high + low) / 2)


def solve_gradient(
    problem: Problem, start: Floats, deltas: Sequence[float] = ROUGH + FINE
) -> Descent:
    """Minimise by L-BFGS with ever less rounded corners, until the rounding no longer matters."""
    history = [problem.evaluate(start).objective]
    plane, converged = start, True
    for delta in deltas:
        descent = _minimise(problem, plane, delta)
        history += descent.history
        plane, converged = descent.plane, descent.converged
        here = problem.evaluate(plane)
        if abs(here.objective - here.smoothed(delta)[0]) < ROUNDING_TOLERANCE * here.objective:
            break
    return Descent(_settle_bias(problem, plane), tuple(history), converged)


def _minimise(problem: Problem, start: Floats, delta: float) -> Descent:
    from scipy.optimize import minimize

    tried: list[float] = []
    history: list[float] = []
    if delta in ROUGH and problem.ellipsoids.factors.rows.size > LARGE_VALUES:
        problem = replace(problem, ellipsoids=problem.ellipsoids.single)
    # The first step has length 1, and must not leap across w = 0 to the upside-down twin.
    unit = FIRST_STEP * float(np.linalg.norm(start[:-1])) or 1.0

    def evaluate(steps: Floats) -> tuple[float, Floats]:
        check_cancelled()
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
    positive, negative = scores[problem.labels > 0], scores[problem.labels < 0]
    lowest, highest = -1 - negative.min(), 1 - positive.max()
    if not lowest <= 0 <= highest:
        return plane
    shift = np.clip(-(positive.mean() + negative.mean()) / 2, lowest, highest)
    return np.append(plane[:-1], plane[-1] + shift)


def check_size(problem: Problem) -> None:
    """Refuse a problem whose SOCP steps would be too long to wait for, and warn of a slow one."""
    rows, features = problem.ellipsoids.factors.rows.shape
    most = min(MAX_VALUES // features, MAX_WORK // features**2)
    size = f"its {len(problem.labels)} ellipsoids have {rows} axes in {features} dimensions"
    if rows > most:
        raise BagsightError(
            f"This problem is too big for the SOCP solver: {size}, where the limit is {most} axes. "
            "Use the gradient solver, which minimises the same objective. Or give a few small "
            "negative bags, or use the linear kernel on fewer bands."
        )
    if rows * features**2 > SLOW_WORK or len(problem.labels) > SLOW_BAGS:
        log.warn(
            f"This problem is large for the SOCP solver: {size}. Expect minutes in all, and a "
            "cancel waits for the step to end. The gradient solver takes seconds."
        )


def solve_socp(problem: Problem, start: Floats, max_steps: int = MAX_STEPS) -> Descent:
    """Solve one cone programme after another, until the true objective stops falling.

    The objective is worked out afresh, because a step's own value lacks a constant.
    """
    plane = start
    history = [problem.evaluate(start).objective]
    for iteration in range(1, max_steps + 1):
        advance(1 - 0.9 ** (iteration - 1))
        plane = socp_step(problem, plane)
        history.append(problem.evaluate(plane).objective)
        log.info(f"SOCP step {iteration}: objective {history[-1]:.6g}.")
        if history[-2] - history[-1] < TOLERANCE * history[-2]:
            return Descent(plane, tuple(history), True)
    return Descent(plane, tuple(history), False)


def socp_step(problem: Problem, plane: Floats) -> Floats:
    """Return the next plane, by solving the supplement's equation 2.

    In it a positive bag's hinge is max(0, f − 1) − f + 1, with −f made linear. The programme is
    built anew each time, since cvxpy's parameters cost ten times the memory.
    """
    import cvxpy

    here = problem.evaluate(plane)
    tangent = here.score_gradient(np.where(problem.labels > 0, problem.costs, 0))
    unknown = cvxpy.Variable(len(plane))
    slack = cvxpy.Variable(len(problem.labels), nonneg=True)
    ridge = problem.penalty / 2 * cvxpy.sum_squares(unknown[:-1])
    objective = ridge - tangent @ unknown + problem.costs @ slack
    # The solver's tolerance is absolute, and well-separated bags have a tiny objective.
    programme = cvxpy.Problem(
        cvxpy.Minimize(objective / here.objective), _cones(problem, unknown, slack)
    )
    try:
        with warnings.catch_warnings():
            # The log and the history give each step's true objective in any case.
            warnings.filterwarnings("ignore", "Solution may be inaccurate")
            programme.solve()
    except cvxpy.SolverError as error:
        raise BagsightError(f"cvxpy's solver failed on a step. {REMEDY}") from error
    if unknown.value is None:
        raise BagsightError(f"cvxpy found a step {programme.status}. {REMEDY}")
    return np.asarray(unknown.value, dtype=float)


def _cones(
    problem: Problem, plane: "cvxpy.Variable", slack: "cvxpy.Variable"
) -> "list[cvxpy.Constraint]":
    """Require f ≤ ξ + y of every bag, in one constraint for all the factors of a size."""
    import cvxpy

    weights = plane[:-1]
    factors = problem.ellipsoids.factors
    room = slack + problem.labels - problem.ellipsoids.centres @ weights - plane[-1]
    cones: list[cvxpy.Constraint] = []
    for size in np.unique(factors.sizes).tolist():
        alike = factors.sizes == size
        axes = problem.kappa * factors.select(alike).rows @ weights
        columns = cvxpy.reshape(axes, (size, int(alike.sum())), order="F")
        cones.append(cvxpy.SOC(room[np.flatnonzero(alike)], columns, axis=0))
    return cones
