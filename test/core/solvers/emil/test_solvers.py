import cvxpy
import numpy as np
import pytest
from bagsight.core.data.bags import Stack
from bagsight.core.errors import BagsightError, Cancelled
from bagsight.core.solvers.emil import EmilOptions, fit_emil
from bagsight.core.solvers.emil.optimisers import check_size, socp_step, solve_gradient, solve_socp
from bagsight.core.solvers.emil.problem import Ellipsoids, Problem
from bagsight.test.scenes import Log
from sklearn.svm import SVC

START = np.array([0.1, 0, 0, 0.1, 0, 0])


@pytest.mark.parametrize("solve", [solve_gradient, solve_socp], ids=["gradient", "socp"])
def test_with_no_extent_both_solvers_find_the_svm(problem_of, solve):
    problem, _ = problem_of(0, kappa=0)
    svm = SVC(kernel="linear", C=1 / problem.penalty, tol=1e-9)
    svm.fit(problem.ellipsoids.centres, problem.labels, sample_weight=problem.costs)
    descent = solve(problem, START)
    best = problem.evaluate(np.append(svm.coef_, svm.intercept_)).objective
    assert descent.converged
    assert descent.history[-1] == pytest.approx(best, rel=1e-3)
    np.testing.assert_allclose(descent.plane[:-1], svm.coef_[0], atol=0.02)


def test_a_step_solves_the_supplements_programme(problem_of):
    problem, bags = problem_of(1, kappa=2)
    w, b, xi = cvxpy.Variable(5), cvxpy.Variable(), cvxpy.Variable(len(bags), nonneg=True)
    total, constraints = problem.penalty / 2 * cvxpy.sum_squares(w), []
    for i, (bag, y, cost) in enumerate(zip(bags, problem.labels, problem.costs)):
        q = bag.mean(axis=0)
        a = 2 * (bag - q) / np.sqrt(max(len(bag) - 1, 1))
        constraints.append(cvxpy.norm(a @ w) + q @ w + b <= xi[i] + y)
        slope = a.T @ a @ START[:-1] / (np.linalg.norm(a @ START[:-1]) or 1)
        total += cost * (xi[i] - (y > 0) * ((slope + q) @ w + b))
    cvxpy.Problem(cvxpy.Minimize(total), constraints).solve()
    np.testing.assert_allclose(socp_step(problem, START)[:-1], w.value, atol=1e-3)


@pytest.mark.parametrize("seed", range(6))
def test_the_objective_never_rises_across_socp_steps(problem_of, seed):
    problem, _ = problem_of(seed, kappa=1 + seed % 3, penalty=10.0 ** -(seed % 2 + 1))
    descent = solve_socp(problem, np.random.default_rng(seed).normal(size=6))
    history = np.array(descent.history)
    assert descent.converged
    assert len(history) > 3
    assert (np.diff(history) <= 1e-6 * history[:-1]).all()
    assert history[-1] == problem.evaluate(descent.plane).objective


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("lift", [1, 3, 30], ids=["overlapping", "close", "far apart"])
@pytest.mark.parametrize(("kappa", "penalty"), [(1, 0.01), (1, 0.2), (6, 2.5)])
def test_one_socp_step_gains_under_a_thousandth_on_lbfgs(problem_of, seed, lift, kappa, penalty):
    problem, _ = problem_of(seed, penalty, kappa, lift)
    plane = solve_gradient(problem, START).plane
    before, after = (problem.evaluate(p).objective for p in (plane, socp_step(problem, plane)))
    assert before - after < 1e-3 * before


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_both_solvers_train_alike(problem_of, kernel):
    problem, bags = problem_of(0, lift=6, count=12)
    quick, exact = (
        fit_emil(bags, problem.labels, EmilOptions(solver, kernel)).fit
        for solver in ("gradient", "socp")
    )
    assert quick.history[-1] == pytest.approx(exact.history[-1], rel=5e-3)
    scores = [fit.detector.classify(bags).scores for fit in (quick, exact)]
    np.testing.assert_allclose(*scores, atol=0.15)


def test_under_a_large_penalty_the_threshold_still_parts_the_classes(problem_of):
    problem, _ = problem_of(0, penalty=1000, lift=30)
    scores = problem.evaluate(solve_gradient(problem, START + 0.5).plane).scores
    assert np.abs(scores).max() < 1
    assert np.mean(np.sign(scores) == problem.labels) > 0.9


def test_socp_reports_each_step_and_stops_between_steps(problem_of):
    log = Log(cancel_at=0.15)
    with pytest.raises(Cancelled), log.progress.running():
        solve_socp(problem_of(0)[0], START)
    assert [line[:11] for line in log.infos] == ["SOCP step 1", "SOCP step 2"]
    assert log.bar == sorted(set(log.bar))


def test_socp_that_runs_out_of_steps_says_so(problem_of):
    assert not solve_socp(problem_of(0)[0], START, max_steps=1).converged


def test_a_problem_too_big_for_socp_is_refused_before_any_solving(log):
    bags = np.random.default_rng(0).normal(size=(12, 100, 1000))
    with pytest.raises(BagsightError, match=r"too big.*1200 axes.*limit is 1000.*gradient solver"):
        fit_emil(bags, np.arange(12) % 2, EmilOptions("socp"), progress=log.progress)
    assert max(log.bar) <= 0.05


@pytest.mark.parametrize(
    ("bags", "features", "is_slow"), [(100, 200, False), (3000, 200, True), (20_000, 3, True)]
)
def test_a_slow_problem_is_announced(log, bags, features, is_slow):
    points = Ellipsoids.of(Stack.of(np.zeros((bags, 1, features))))
    check_size(Problem(points, np.ones(bags), 1, 1))
    assert log.warned("large for the SOCP solver") == is_slow
