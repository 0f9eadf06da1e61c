"""The automatic method on bags with a known target."""

import numpy as np
import pytest
from bagsight.core.data.bags import Bags, ClassBags
from bagsight.core.data.options import LearnOptions
from bagsight.core.solvers.auto.learner import learn_auto
from bagsight.test.scenes import SPECTRA, WAVELENGTHS, angle, mixed_bags, mixtures
from hypothesis import given, settings
from hypothesis import strategies as st

TARGET = SPECTRA[0]
PAINT = 0.1 + 0.5 * np.exp(-(((WAVELENGTHS - 1750) / 120) ** 2))
OPPOSITE = 2 * SPECTRA[1:].mean(axis=0) - TARGET  # as far the other way from the background


def holding(spectrum, count, rng, share=0.4):
    pixels = mixtures(count, rng)
    return pixels + share * (spectrum - pixels)


def bags_of(spectra, seed=0, negative=None, **options):
    """One bag for each spectrum, which two of its pixels hold; `None` leaves it empty."""
    rng = np.random.default_rng(seed)
    positive = [mixtures(40, rng) for _ in spectra]
    for bag, spectrum in zip(positive, spectra):
        if spectrum is not None:
            bag[:2] = holding(spectrum, 2, rng, **options)
    return Bags.of(tuple(positive), mixtures(2000, rng) if negative is None else negative)


def learn(bags):
    return learn_auto(ClassBags.only(bags), LearnOptions())[0]


def scorer_of(fit):
    scorer = fit.detector.scorer(fit.detector.space.background)
    return lambda pixels: scorer.alone(pixels)[:, 0]


def share_found(fit, spectrum, share=0.3):
    """How many fresh targets outscore all of a fresh background."""
    rng, score = np.random.default_rng(99), scorer_of(fit)
    bar = score(mixtures(1000, rng)).max()
    return np.mean(score(holding(spectrum, 50, rng, share)) > bar)


@pytest.mark.parametrize("count", [1, 2, 6])
def test_few_bags_are_enough(count):
    fit = learn(bags_of([TARGET] * count))
    assert share_found(fit, TARGET) == 1
    assert fit.diagnosis.has_evidence == (count > 1)


def test_a_faint_target_is_learned_from_picks_and_not_from_the_polygon_mean():
    fit = learn(bags_of([TARGET] * 6, share=0.03))
    (material,) = fit.detector.materials
    assert sum(material.guesses.values()) == pytest.approx(1)
    assert material.guesses["all pixels"] < 0.05
    assert share_found(fit, TARGET, share=0.05) == 1


@pytest.mark.parametrize(
    "other", [PAINT, OPPOSITE, 0.2 * TARGET], ids=["paint", "opposite", "shade"]
)
@pytest.mark.parametrize(("first", "second"), [(2, 2), (3, 3), (5, 2)])
def test_two_looks_get_a_signature_each(other, first, second):
    fit = learn(bags_of([TARGET] * first + [other] * second, share=1))
    assert share_found(fit, TARGET, 0.8) == share_found(fit, other, 0.8) == 1
    spectra = np.vstack([material.spectra for material in fit.detector.materials])
    for wanted in (TARGET, other):
        assert min(angle(spectrum, wanted) for spectrum in spectra) < 0.01
    assert not fit.diagnosis.suspect.any()


def test_bags_keep_their_order_when_materials_part_them():
    fit = learn(bags_of([TARGET, OPPOSITE, TARGET, OPPOSITE, None, OPPOSITE, TARGET, TARGET]))
    assert len(fit.detector.materials) == 2
    assert np.flatnonzero(fit.diagnosis.suspect).tolist() == [4]


@pytest.mark.parametrize("wrong", [None, 3 * PAINT], ids=["empty", "a louder thing"])
@pytest.mark.parametrize("good", [2, 5])
def test_one_wrong_bag_is_flagged_and_does_no_harm(wrong, good):
    fit = learn(bags_of([TARGET] * good + [wrong]))
    assert share_found(fit, TARGET) == 1
    assert fit.diagnosis.suspect[-1]
    assert good == 2 or not fit.diagnosis.suspect[:-1].any()


def test_undiscovered_targets_leave_the_background():
    rng = np.random.default_rng(1)
    negative = np.vstack([mixtures(2000, rng), holding(TARGET, 30, rng, share=0.8)])
    fit = learn(bags_of([TARGET] * 4, negative=negative))
    assert share_found(fit, TARGET, share=0.03) == 1


def test_the_spectrum_is_that_of_the_purest_pixels():
    assert angle(learn(mixed_bags()).detector.materials[0].spectra[0], TARGET) < 0.01


def test_hundreds_of_bags_and_huge_ones_are_thinned_but_all_diagnosed():
    assert np.isfinite(learn(mixed_bags(count=250, size=5)).diagnosis.held_out).sum() == 250
    assert share_found(learn(mixed_bags(count=3, size=9000, shares=(0, 0.5))), TARGET) == 1


def test_a_lone_bag_is_still_held_out_beside_hundreds_on_one_place():
    bags = mixed_bags(count=500, size=4)
    bags.table["column"][8:2000] = np.tile(range(8, 12), 498)
    for seed in range(3):
        (fit,) = learn_auto(ClassBags.only(bags), LearnOptions(seed=seed))
        assert np.isfinite(fit.diagnosis.held_out).all()


def test_shades_of_grey_are_told_apart():
    rng, grey = np.random.default_rng(0), np.array([1.0, 2.0, 3.0])
    bags = [np.outer([*rng.uniform(1, 2, 20), 9], grey) for _ in range(3)]
    fit = learn(Bags.of(tuple(bags), np.outer(rng.uniform(1, 2, 300), grey)))
    assert scorer_of(fit)(np.outer([9, 1.2], grey)) @ [1, -1] > 0.5


@settings(max_examples=25)
@given(
    sizes=st.lists(st.integers(1, 6), min_size=1, max_size=10),
    negatives=st.integers(3, 40),
    bands=st.integers(2, 9),
    levels=st.sampled_from([2, 3, 1000]),
    seed=st.integers(0, 99),
)
def test_any_bags_give_scores_from_minus_one_to_one(sizes, negatives, bands, levels, seed):
    rng = np.random.default_rng(seed)
    *positive, negative = (rng.integers(0, levels, (n, bands)) * 1.0 for n in [*sizes, negatives])
    negative[:2] = np.eye(2, bands)
    fit = learn(Bags.of(tuple(positive), negative))
    assert np.abs(scorer_of(fit)(np.vstack(positive))).max() <= 1 + 1e-9
    assert np.isfinite(fit.detector.materials[0].spectra[0]).all()
    assert np.isfinite(fit.diagnosis.chances).all() == (len(sizes) > 1)
