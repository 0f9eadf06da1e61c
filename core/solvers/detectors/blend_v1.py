"""The scores of the blend in a version 1 model file, which must stay as they are."""

import numpy as np

from ...data.arrays import Floats, Scorer, like, squared_lengths, unit_length
from ...data.blas import times
from ...data.blend import Blend, Expert, View

VARIANT_SHARE = 0.5
# Among a few bands many a plain pixel points at the target by chance, so its length must count too.
# ACE is therefore taken as if there were at least this many, with one deviation in each one added.
MIN_BANDS = 40


def blend_scorer(blend: Blend) -> Scorer:
    """Score by ACE, from -1 to 1, to the main spectra of a `blend` and to the nearest variant."""
    terms = [
        (number, expert, _directions(expert, blend.views[expert.view]))
        for number, material in enumerate(blend.materials)
        for expert in material.experts
    ]

    def score(pixels: Floats) -> Floats:
        totals = np.zeros((len(blend.materials), len(pixels)))
        for position, view in enumerate(blend.views):
            whitened = view.whiten(pixels)
            lengths = _lengths(whitened)
            for number, expert, directions in terms:
                if expert.view == position:
                    reaches = times(like(directions, pixels), whitened.T)
                    totals[number] += expert.weight * _match(reaches) / lengths
        return totals.max(axis=0)

    return score


def _lengths(whitened: Floats) -> Floats:
    return np.sqrt(squared_lengths(whitened) + max(MIN_BANDS - whitened.shape[1], 1e-30))


def _directions(expert: Expert, view: View) -> Floats:
    return unit_length(view.background.whiten(expert.spectra))


def _match(reaches: Floats) -> Floats:
    if len(reaches) == 1:
        return reaches[0]
    return (1 - VARIANT_SHARE) * reaches[0] + VARIANT_SHARE * reaches[1:].max(axis=0)
