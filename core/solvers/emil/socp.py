"""The concave-convex procedure, with one second-order cone programme a step: supplement B."""

import warnings
from typing import TYPE_CHECKING

import numpy as np

from ...data.arrays import Floats
from ...errors import BagsightError
from ...progress import Progress
from .problem import Descent, Problem

if TYPE_CHECKING:
    import cvxpy

TOLERANCE = 1e-4
MAX_STEPS = 100
# A step factorises a dense block of (rows of all the bags' factors) x features. Its memory follows
# the values, and its time the values times the features.
MAX_VALUES = 5 * 10**6
MAX_WORK = 10**9
SLOW_WORK = 10**8
SLOW_BAGS = 10**4
REMEDY = "Try a less extreme λ or κ, or use the gradient solver."


def check_size(problem: Problem, progress: Progress) -> None:
    """Refuse a problem whose steps would be too long to wait for, and warn of a slow one."""
    rows, features = problem.ellipsoids.factors.rows.shape
    most = min(MAX_VALUES // features, MAX_WORK // features**2)
    size = f"its {len(problem.signs)} ellipsoids have {rows} axes in {features} dimensions"
    if rows > most:
        raise BagsightError(
            f"This problem is too big for the SOCP solver: {size}, where the limit is {most} axes. "
            "Use the gradient solver, which minimises the same objective. Or give a few small "
            "negative bags, or use the linear kernel on fewer bands."
        )
    if rows * features**2 > SLOW_WORK or len(problem.signs) > SLOW_BAGS:
        progress.warn(
            f"This problem is large for the SOCP solver: {size}. Expect minutes in all, and a "
            "cancel waits for the step to end. The gradient solver takes seconds."
        )


def solve_socp(
    problem: Problem, start: Floats, progress: Progress, max_steps: int = MAX_STEPS
) -> Descent:
    """Step until the true objective stops falling. A step's own value lacks a constant."""
    plane, history = start, [problem.evaluate(start).objective]
    for step in range(1, max_steps + 1):
        progress.report(1 - 0.9 ** (step - 1))
        plane = socp_step(problem, plane)
        history.append(problem.evaluate(plane).objective)
        progress.info(f"SOCP step {step}: objective {history[-1]:.6g}.")
        if history[-2] - history[-1] < TOLERANCE * history[-2]:
            return Descent(plane, tuple(history), True)
    return Descent(plane, tuple(history), False)


def socp_step(problem: Problem, plane: Floats) -> Floats:
    """Solve equation 2, in which a positive bag's hinge is max(0, f − 1) − f + 1, with −f linear.

    The programme is built anew each time, since cvxpy's parameters cost ten times the memory.
    """
    import cvxpy

    here = problem.evaluate(plane)
    tangent = here.score_gradient(problem.costs * (problem.signs > 0))
    unknown, slack = cvxpy.Variable(len(plane)), cvxpy.Variable(len(problem.signs), nonneg=True)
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

    weights, factors = plane[:-1], problem.ellipsoids.factors
    room = slack + problem.signs - problem.ellipsoids.centres @ weights - plane[-1]
    cones: list[cvxpy.Constraint] = []
    for size in np.unique(factors.sizes).tolist():
        alike = factors.sizes == size
        axes = problem.kappa * factors.select(alike).rows @ weights
        columns = cvxpy.reshape(axes, (size, int(alike.sum())), order="F")
        cones.append(cvxpy.SOC(room[np.flatnonzero(alike)], columns, axis=0))
    return cones
