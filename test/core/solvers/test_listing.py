import numpy as np
import pytest
from bagsight.core.data.exemplars import TRAITS
from bagsight.core.solvers.listing.assessor import SHARED_ERROR, shift_by_verdicts
from bagsight.core.solvers.listing.locating import measure_object
from bagsight.core.solvers.listing.mixture import fit_mixture
from bagsight.core.solvers.listing.summits import are_cores
from bagsight.core.solvers.listing.traits import Gauge
from bagsight.tools.fit.descent import gradient, random_start
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import log_expit

ROWS, COLUMNS = np.indices((121, 121)) - 60


def disc(radius, across=0):
    return np.hypot(ROWS, COLUMNS - across) <= radius


@pytest.mark.parametrize("radius", [2, 5, 12])
def test_a_disc_has_its_own_radius(radius):
    measured, enclosed = measure_object(disc(radius, 2) * 1.0, disc(radius + 6))
    assert (measured, enclosed) == (pytest.approx(radius, abs=0.3), 1)


def test_leaves_count_as_one_plant_and_land_cover_spills_out_of_its_bag():
    leaves = disc(3, -4) | disc(3, 4)
    assert measure_object(leaves * 1.0, disc(12))[0] > 5
    assert measure_object((COLUMNS > 0) * 1.0, disc(12))[1] < 0.1


def test_an_object_on_high_ground_is_measured_from_that_ground():
    assert measure_object(0.6 + 0.4 * disc(3), disc(12))[0] == pytest.approx(3, abs=0.3)


@given(st.floats(0.5, 12), st.floats(0.01, 100), st.floats(-50, 50))
def test_traits_follow_the_maps_scale_and_ignore_its_offset(radius, gain, offset):
    scores = 5 * disc(radius) + np.random.default_rng(0).normal(size=ROWS.shape)
    scores = np.pad(scores, 20, constant_values=np.nan)

    def traits(image, floor):
        gauge = Gauge(radius, floor, False)
        return gauge.measure(image, gauge.blurred(image), np.array([80]), np.array([80]))[0]

    gains = np.where(np.arange(len(TRAITS)) < TRAITS.index("size"), gain, 1)
    assert traits(gain * scores + offset, offset) == pytest.approx(gains * traits(scores, 0), 1e-5)


def test_the_blur_takes_nodata_and_the_edge_alike():
    gauge, scores = Gauge(8, 0, False), np.random.default_rng(0).normal(size=(30, 30))
    framed = gauge.blurred(np.pad(scores, 5, constant_values=np.nan))
    assert framed[5:-5, 5:-5] == pytest.approx(gauge.blurred(scores))
    assert gauge.blurred(np.ones((9, 9))) == pytest.approx(1)


@pytest.mark.parametrize(
    ("patch", "count"),
    [
        (disc(6, -6) | disc(6, 6), 2),
        (disc(6, -11) | disc(6) | disc(6, 11), 3),
        ((np.abs(ROWS) <= 5) & (np.abs(COLUMNS) <= 30), 0),  # a road has no neck
        (disc(30), 0),
    ],
)
def test_cores_are_the_bulges_of_a_targets_size(patch, count):
    assert are_cores(patch, *np.nonzero(patch), 6).sum() == count


@pytest.mark.parametrize("count", [0, 20, 500])
def test_the_mixture_counts_targets_that_stand_apart_from_the_clutter(count):
    rng = np.random.default_rng(count)
    heights = np.r_[rng.exponential(0.08, 300) - 1, rng.normal(0, 0.15, count)]
    mixture = fit_mixture(heights, rng.normal(0, 0.15, 6))
    assert mixture.count == pytest.approx(np.log1p(count), abs=0.5)
    assert mixture.odds_at(np.array([-0.95])) < -2


@given(st.integers(0, 99), st.integers(1, 30))
def test_the_shift_is_the_likeliest_on_a_grid(seed, count):
    rng = np.random.default_rng(seed)
    odds, verdicts = rng.normal(0, 2, count), rng.random(count) < 0.5
    grid = np.linspace(-8, 8, 3201)
    each = log_expit(np.where(verdicts, 1, -1) * (odds + grid[:, None]))
    best = grid[np.argmax(each.sum(axis=1) - grid**2 / 2 / SHARED_ERROR**2)]
    assert shift_by_verdicts([odds], [verdicts]) == pytest.approx(best, abs=0.01)


def test_the_networks_gradient_matches_finite_differences():
    rng = np.random.default_rng(0)
    parts, inputs = [one.astype(float) for one in random_start(3, 4, rng)], rng.normal(size=(5, 3))

    def loss():
        return np.sum((np.tanh(inputs @ parts[0] + parts[1]) @ parts[2] + inputs @ parts[3]) ** 2)

    for part, slope in zip(parts, gradient(parts, inputs, lambda ratings: 2 * ratings)):
        before = loss()
        part.flat[1] += 1e-6
        assert (loss() - before) / 1e-6 == pytest.approx(slope.flat[1], rel=1e-3)
