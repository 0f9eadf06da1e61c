"""The detectors against Spectral Python and the textbook formulas."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import spectral
from bagsight.core.data.background import Background
from bagsight.core.data.mixture import Mixture, Presence
from bagsight.core.data.space import Space
from bagsight.core.errors import BagsightError
from bagsight.core.solvers.auto.ensemble import Ensemble
from bagsight.core.solvers.auto.experts import Expert, Material
from bagsight.core.solvers.kernel import Kernel
from bagsight.core.solvers.scoring import check_detector
from bagsight.core.solvers.signature import Signature
from bagsight.test.scenes import SPECTRA, mixed_bags

BAGS, TARGET = mixed_bags(), SPECTRA[0]
PIXELS, BACKGROUND = BAGS.positive_pixels, Background.estimate(BAGS.negative)
STATS = spectral.GaussianStats(BACKGROUND.mean, BACKGROUND.covariance)
MIXTURE = Mixture(SPECTRA[1:], Presence("exponential", 1e4, 0), False)
SIGNATURE = Signature(TARGET[None], "ace", endmembers=MIXTURE)
AS_DIRECTION = replace(SIGNATURE, kind="direction")
CLASSIC = ["ace", "smf", "cem", "sam"]


def blend_of(*spectra):
    experts = (
        Expert("pixel", True, TARGET[None] - BACKGROUND.mean, 0, 1, 0.7),
        Expert("pixel", True, SPECTRA[:3] - BACKGROUND.mean, 0, 1, 0.3),
    )
    materials = tuple(Material(experts, spectrum[None], {}, 1) for spectrum in spectra)
    space = Space(BACKGROUND, BACKGROUND.covariance)
    return Ensemble(space, Kernel.none(BACKGROUND.mean), materials)


def score(name, pixels=PIXELS, learned=SIGNATURE, scene=None):
    detector = blend_of(TARGET) if name == "blend" else Signature.of(learned, name)
    if scene:
        detector = detector.adapted(SimpleNamespace(background=scene))
    return detector.scorer(BACKGROUND).alone(pixels)[:, 0]


def test_ace_is_the_signed_root_of_spectral_pythons():
    assert score("ace") ** 2 == pytest.approx(
        spectral.ace(PIXELS[None], TARGET, STATS).ravel(), abs=1e-8
    )
    extremes = np.array([TARGET, 2 * BACKGROUND.mean - TARGET, BACKGROUND.mean])
    assert score("ace", extremes) == pytest.approx([1, -1, 0])


def test_smf_is_spectral_pythons_in_standard_deviations():
    expected = spectral.matched_filter(PIXELS[None], TARGET, STATS).ravel()
    assert score("smf") == pytest.approx(expected * np.sqrt(spectral.rx(TARGET, STATS)))


def test_cem_uses_the_uncentred_second_moment():
    moment = BACKGROUND.covariance + np.outer(BACKGROUND.mean, BACKGROUND.mean)
    weights = np.linalg.solve(moment, TARGET)
    assert score("cem") == pytest.approx(PIXELS @ weights / np.sqrt(TARGET @ weights))


def test_sam_is_the_negated_angle():
    assert score("sam") == pytest.approx(
        -spectral.spectral_angles(PIXELS[None], TARGET[None]).ravel()
    )


def test_abundance_recovers_the_planted_shares():
    assert score("abundance")[:5] == pytest.approx([0.3, 0.6, 1, 0, 0], abs=0.02)


def test_a_blend_weighs_its_experts_and_takes_the_nearest_variant():
    def cosines(spectra, pixels, background):
        """ACE, with the squared length padded from 21 bands to 40."""
        rows = np.vstack([spectra, pixels]) - background.mean
        products = rows @ np.linalg.solve(background.covariance, rows.T)
        lengths, count = products.diagonal(), len(spectra)
        return products[:count, count:] / np.sqrt(np.outer(lengths[:count], lengths[count:] + 19))

    each = cosines(SPECTRA[:3], PIXELS, BACKGROUND)
    expected = 0.7 * each[0] + 0.3 * (each[0] + each[1:].max(axis=0)) / 2
    assert score("blend") == pytest.approx(expected / (3 + abs(expected)), abs=1e-7)


def test_some_detectors_need_their_own_method():
    with pytest.raises(BagsightError, match="'efumi'"):
        score("abundance", learned=Signature(TARGET[None], "ace"))
    with pytest.raises(BagsightError, match="'auto'"):
        check_detector("blend", "ace")


@pytest.mark.parametrize("name", [*CLASSIC, "abundance", "blend"])
def test_higher_is_more_like_the_target(name):
    assert score(name)[BAGS.stack.starts].min() > score(name, BAGS.negative).max()


@pytest.mark.parametrize("name", [*CLASSIC, "abundance"])
def test_a_direction_and_its_spectrum_give_one_map(name):
    assert score(name, learned=AS_DIRECTION) == pytest.approx(score(name), abs=1e-7)


def test_a_direction_follows_another_background_and_a_spectrum_stays():
    hazy = Background(BACKGROUND.mean + 0.2, BACKGROUND.covariance)
    assert score("ace", PIXELS + 0.2, AS_DIRECTION, hazy) == pytest.approx(score("ace"))
    assert score("ace", TARGET[None], SIGNATURE, hazy) == pytest.approx([1])


@pytest.mark.parametrize("name", CLASSIC)
def test_a_pixel_scores_as_the_material_that_it_is_most_like(name):
    both = np.array([TARGET, TARGET[::-1] ** 2])
    pixels = np.vstack([both, PIXELS])
    blend = blend_of(*both)
    each = [score(name, pixels, Signature(spectrum[None], name)) for spectrum in both]
    assert each[1][1] > each[0][1]
    assert score(name, pixels, blend) == pytest.approx(np.maximum(*each))


def test_a_direction_keeps_its_spectrum_on_another_scene():
    hazy = Background(BACKGROUND.mean + 0.2, BACKGROUND.covariance)
    assert score("cem", PIXELS, AS_DIRECTION, hazy) == pytest.approx(score("cem", scene=hazy))
