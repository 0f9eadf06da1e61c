"""Like sensors, and stacks of several dates, whose wavelengths repeat."""

import numpy as np
import pytest
from bagsight import ArrayCube, BagsightError, LearnOptions, detection_map, learn_signature
from bagsight.core.data.bands import Bands
from bagsight.core.transfer.resampling import resampling
from bagsight.test.scenes import CRS, GRID

BROAD = np.array([490.0, 560, 665, 705, 740, 783, 842, 865, 1610, 2190])
STACKS = {
    "date by date": np.tile(BROAD, 2),
    "band by band": np.repeat(BROAD, 2),
    "two sensors": np.r_[BROAD, BROAD + 2],
    "uneven dates": np.r_[BROAD, BROAD[:7]],
    "one date": BROAD,
}


def cube_of(planted, wavelengths):
    values = np.moveaxis(planted.cube[..., : len(wavelengths)], -1, 0)
    return ArrayCube(values, GRID, CRS, wavelengths)


@pytest.mark.parametrize("kind", STACKS)
def test_a_like_stack_a_few_nanometres_off_gives_the_same_map(planted, kind):
    own = cube_of(planted, STACKS[kind])
    model = learn_signature(own, planted.labels, LearnOptions("mi-ace"))
    for shift in (3, -3):
        scores = detection_map(cube_of(planted, STACKS[kind] + shift), model)
        assert np.array_equal(scores, detection_map(own, model))


def test_each_date_is_resampled_by_itself():
    fine, coarse = np.arange(400.0, 900, 5), np.arange(453.0, 850, 20)
    link = resampling(Bands.at(np.tile(fine, 2)), Bands.at(np.tile(coarse, 2)))
    assert link.weights @ np.r_[fine, -fine] == pytest.approx(np.r_[coarse, -coarse], abs=0.1)


@pytest.mark.parametrize("step", [0.5, 2, 10, 100])
@pytest.mark.parametrize("count", [4, 12, 60])
def test_one_spectrum_in_any_order_is_one_date(step, count):
    centres = 700 + step * np.arange(count)
    assert len(Bands.at(centres).by_date) == len(Bands.at(centres[::-1]).by_date) == 1


def test_a_stacks_model_is_refused_on_one_date(planted):
    stack = cube_of(planted, STACKS["date by date"])
    model = learn_signature(stack, planted.labels, LearnOptions("mean"))
    with pytest.raises(BagsightError, match="stack of 2 dates"):
        detection_map(cube_of(planted, BROAD), model)
