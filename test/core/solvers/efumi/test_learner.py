"""eFUMI as a whole, on mixtures with a known target."""

import sys
from dataclasses import replace

import numpy as np
import pytest
from bagsight.core.data.background import Background
from bagsight.core.data.options import EfumiOptions, LearnOptions
from bagsight.core.errors import BagsightError
from bagsight.core.solvers.efumi.em import solve
from bagsight.core.solvers.efumi.learner import MAX_POSITIVE_PIXELS, learn_efumi, prepare
from bagsight.core.solvers.unmixing import count_endmembers
from bagsight.test.scenes import SPECTRA, angle, mixed_bags
from bagsight.tools.bench.efumi_by_pixel import solve_by_pixel
from bagsight.tools.bench.simulation import SIMULATIONS, published_angle, rock_spectra

# u, α, and whether there is a slack penalty.
DEFAULTS = {"published": (0.05, 2, False), "tuned": (0.005, 0.2, True)}


def arguments(bags, **options):
    background = Background.estimate(bags.negative)
    return bags, background, LearnOptions(efumi=EfumiOptions(**options))


def learn(bags, **options):
    return learn_efumi(*arguments(bags, **options))


@pytest.mark.parametrize("start", ["mi-smf", "published"])
@pytest.mark.parametrize("e_step", ["exponential", "ratio"])
@pytest.mark.parametrize("unit_norm", [False, True])
def test_every_variant_recovers_the_target(start, e_step, unit_norm):
    fit = learn(mixed_bags(), start=start, e_step=e_step, unit_norm=unit_norm)
    assert angle(fit.detector.spectra[0], SPECTRA[0]) < 0.06
    assert np.linalg.norm(fit.detector.spectra[0]) == pytest.approx(
        np.linalg.norm(SPECTRA[0]), rel=0.15
    )


@pytest.mark.parametrize("seed", range(5))
def test_defaults_converge_on_the_background_spectra_too(seed):
    fit = learn(mixed_bags(seed))
    assert fit.converged
    assert angle(fit.detector.spectra[0], SPECTRA[0]) < 0.02
    assert len(fit.detector.mixture.endmembers) == 3
    assert all(
        min(angle(e, truth) for e in fit.detector.mixture.endmembers) < 0.05
        for truth in SPECTRA[1:]
    )


def test_undiscovered_targets_do_not_become_background_endmembers():
    bags = mixed_bags()
    bags.negative[:3] = mixed_bags(seed=1).positive[0][:3]
    fit = learn(bags)
    assert angle(fit.detector.spectra[0], SPECTRA[0]) < 0.02
    assert min(angle(e, SPECTRA[0]) for e in fit.detector.mixture.endmembers) > 0.5


def test_published_start():
    bags = mixed_bags(shares=(0.3, 1.0), count=1)
    problem, state = prepare(*arguments(bags, start="published", endmembers=3, beta=20, gamma=10))
    assert state.endmembers[0] == pytest.approx(bags.positive[0][1])
    assert state.positive.proportions == pytest.approx(1 / 4)
    assert state.negative.proportions == pytest.approx(1 / 3)
    assert (problem.presence.beta, problem.gamma, problem.presence.slack_penalty) == (20, 10, 0)


def defaults_taken(**options):
    problem, _ = prepare(*arguments(mixed_bags(), **options))
    return problem.u, problem.alpha, problem.presence.slack_penalty > 0


@pytest.mark.parametrize("other", [{}, {"beta": 20}, {"start": "published"}])
@pytest.mark.parametrize("settings", DEFAULTS)
def test_chosen_settings_hold_whatever_else_is_given(log, settings, other):
    assert defaults_taken(settings=settings, **other) == DEFAULTS[settings]
    assert log.infos == log.warnings == []


@pytest.mark.parametrize(
    ("given", "settings", "is_warning"),
    [
        ({}, "tuned", False),
        ({"beta": 20}, "published", True),
        ({"start": "published"}, "published", False),
        ({"start": "published", "beta": 20}, "published", False),
    ],
)
def test_with_no_choice_the_log_says_which_settings_are_taken(log, given, settings, is_warning):
    assert defaults_taken(**given) == DEFAULTS[settings]
    (line,) = log.infos + log.warnings
    assert f"takes the {settings} defaults" in line
    assert "EFUMI_SETTINGS" in line
    assert log.warned("β is given") == is_warning


@pytest.mark.parametrize("settings", [None, *DEFAULTS])
def test_values_that_are_given_need_no_settings(log, settings):
    given = {"u": 0.1, "alpha": 1, "slack_penalty": 3, "beta": 20}
    assert defaults_taken(settings=settings, **given) == (0.1, 1, True)
    assert log.infos == log.warnings == []


def test_sparsity_prunes_a_spare_endmember():
    options = {"endmembers": 5, "tolerance": 0, "max_iterations": 150}
    assert len(learn(mixed_bags(), gamma=0, **options).detector.mixture.endmembers) == 5
    assert len(learn(mixed_bags(), gamma=2, **options).detector.mixture.endmembers) == 3


@pytest.mark.parametrize("noise", [0, 0.003, 0.05])
@pytest.mark.parametrize("materials", [2, 3, 4])
def test_counts_the_materials_whatever_the_noise(materials, noise):
    rng = np.random.default_rng(0)
    pixels = rng.dirichlet([0.4] * materials, 2000) @ SPECTRA[:materials]
    assert count_endmembers(rng.normal(pixels, noise)) == materials


def test_too_many_pixels_are_thinned_without_losing_the_target():
    bags = mixed_bags(size=MAX_POSITIVE_PIXELS // 2)
    assert len(bags.positive_pixels) > MAX_POSITIVE_PIXELS
    unlearned = angle(bags.positive_pixels.mean(axis=0), SPECTRA[0])
    assert angle(learn(bags).detector.spectra[0], SPECTRA[0]) < unlearned / 4


def test_python_work_does_not_grow_with_the_pixels():
    def lines_run(bags):
        events, previous = [], sys.gettrace()

        def trace(*_):
            events.append(None)
            return trace

        sys.settrace(trace)
        try:
            learn(bags, max_iterations=5, tolerance=0)
        finally:
            sys.settrace(previous)
        return len(events)

    small, large = mixed_bags(size=100, negatives=200), mixed_bags(size=1000, negatives=4000)
    assert lines_run(large) < 1.5 * lines_run(small)


def test_agrees_with_the_pixel_by_pixel_transcription():
    options = {"start": "published", "beta": 20, "gamma": 0.1, "max_iterations": 15, "tolerance": 0}
    problem, start = prepare(*arguments(mixed_bags(negatives=150), **options))
    assert solve(problem, start)[0].endmembers == pytest.approx(
        solve_by_pixel(problem, start), abs=1e-3
    )


@pytest.mark.parametrize("simulation", [SIMULATIONS[1], SIMULATIONS[6]], ids=lambda s: s.name)
def test_reaches_the_published_angle(shared, simulation):
    shared("aster_rocks.csv")
    spectra = rock_spectra()
    bags, background, default = arguments(simulation.draw(spectra, 0))
    for options in (default, replace(default, efumi=simulation.published_options)):
        fit = learn_efumi(bags, background, options)
        assert published_angle(fit.detector.spectra[0], spectra[0]) < simulation.published_angle


@pytest.mark.parametrize(
    "bad",
    [{"u": 1}, {"beta": 0}, {"gamma": -1}, {"alpha": np.nan}, {"endmembers": 99}, {"start": "x"}],
)
def test_impossible_settings_are_refused(bad):
    with pytest.raises(BagsightError, match="eFUMI"):
        EfumiOptions(**bad)
