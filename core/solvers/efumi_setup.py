"""eFUMI as a learner: where it starts, and the settings that it takes from the data.

Every automatic setting is a multiple of a length measured in the data, so none depends on units.
"""

import numpy as np

from ..data.arrays import Floats, Indices, squared_lengths, unit_length
from ..data.background import Background
from ..data.bags import Bags
from ..data.options import EfumiOptions, LearnOptions
from ..data.signature import Fit, Mixture, Presence, Signature
from ..progress import NO_PROGRESS, Progress
from .efumi import Pixels, Problem, State, solve
from .mi_target import best_direction
from .simplex import misfit, unmix
from .vca import vca

MAX_NEGATIVE_PIXELS = 5000
MAX_POSITIVE_PIXELS = 10_000
MAX_AUTOMATIC_ENDMEMBERS = 8
MIN_VARIANCE_SHARE = 2e-3
LIKELY_QUANTILE = 0.999
# In units of the negative pixels' mean length, squared.
GAMMA = 0.05
SLACK_PENALTY = 1000.0
MIN_MISFIT = 1e-4


def learn_efumi(
    bags: Bags, background: Background, options: LearnOptions, progress: Progress
) -> Fit:
    problem, start = prepare(bags, background, options, progress.part(0, 0.2))
    state, history, converged = solve(problem, start, progress.part(0.2, 1))
    endmembers = state.endmembers
    if options.efumi.unit_norm:
        endmembers = endmembers * _physical_lengths(endmembers, bags)[:, None]
    mixture = Mixture(endmembers[1:], problem.presence, options.efumi.unit_norm)
    settings = {
        "endmembers_at_start": len(start.endmembers) - 1,
        "endmembers": len(mixture.endmembers),
        "gamma": problem.gamma,
        "beta": problem.presence.beta,
        "slack_penalty": problem.presence.slack_penalty,
    }
    return Fit(Signature(endmembers[0], "spectrum"), mixture, settings, history, converged)


def prepare(
    bags: Bags, background: Background, options: LearnOptions, progress: Progress = NO_PROGRESS
) -> tuple[Problem, State]:
    """Settle every setting, and make the first endmembers and proportions."""
    efumi, rng = options.efumi, np.random.default_rng(options.seed)
    positive = bags.positive_pixels
    negative = bags.negative[np.sort(rng.permutation(len(bags.negative))[:MAX_NEGATIVE_PIXELS])]
    if efumi.unit_norm:
        positive, negative = unit_length(positive), unit_length(negative)
    progress.report(0)
    others = vca(negative, efumi.endmembers or count_endmembers(negative), rng)
    if efumi.unit_norm:
        others = unit_length(others)

    if efumi.start == "published":
        rows, endmembers, mixed = _published_start(positive, others, progress.part(0, 0.9))
    else:
        rows, endmembers, mixed = _mi_smf_start(
            positive, others, bags, background, progress.part(0, 0.9)
        )
        if efumi.unit_norm:
            endmembers = unit_length(endmembers)
    plain = np.full((len(negative), len(others)), 1 / len(others))
    misfits = misfit(negative, others, progress.part(0.9, 1))
    problem = _problem(positive[rows], negative, misfits, efumi)
    return problem, State.of(problem, endmembers, mixed, plain)


def count_endmembers(negative: Floats) -> int:
    """One more than the principal components that matter and stand clear of the noise."""
    centred = negative - negative.mean(axis=0)
    variances = np.linalg.eigvalsh(centred.T @ centred)
    pixels, bands = negative.shape
    # White noise spreads its eigenvalues this far above their middle (Marchenko and Pastur).
    noise = np.median(variances) * (1 + np.sqrt(bands / pixels)) ** 2
    components = np.count_nonzero(variances > max(2 * noise, MIN_VARIANCE_SHARE * variances.sum()))
    return min(int(components) + 1, MAX_AUTOMATIC_ENDMEMBERS)


def _published_start(
    positive: Floats, others: Floats, progress: Progress
) -> tuple[Indices, Floats, Floats]:
    """The positive pixel that the background explains worst, and uniform proportions."""
    misfits = misfit(positive, others, progress)
    rows, endmembers = _highest(misfits), np.vstack([positive[misfits.argmax()], others])
    return rows, endmembers, np.full((len(rows), len(endmembers)), 1 / len(endmembers))


def _mi_smf_start(
    positive: Floats, others: Floats, bags: Bags, background: Background, progress: Progress
) -> tuple[Indices, Floats, Floats]:
    """The mean of MI-SMF's picks, given to them and to the pixels that outscore the negatives."""
    ascent = best_direction(bags, background, progress.part(0, 0.8), cosine=False)
    weights = background.whitener @ ascent.direction
    scores = bags.positive_pixels @ weights
    likely = scores > np.quantile(bags.negative @ weights, LIKELY_QUANTILE)
    likely[ascent.picks] = True

    rows, endmembers = _highest(scores), np.vstack([positive[ascent.picks].mean(axis=0), others])
    positive, likely = positive[rows], likely[rows]
    mixed = np.zeros((len(rows), len(endmembers)))
    mixed[likely] = unmix(positive[likely], endmembers, progress.part(0.8, 0.9))
    mixed[~likely, 1:] = unmix(positive[~likely], others, progress.part(0.9, 1))
    return rows, endmembers, mixed


def _highest(scores: Floats) -> Indices:
    """The rows of the positive pixels to fit: all, or of too many the most like the target."""
    return np.sort(np.argsort(-scores, kind="stable")[:MAX_POSITIVE_PIXELS])


def _problem(positive: Floats, negative: Floats, misfits: Floats, options: EfumiOptions) -> Problem:
    scale = float(np.sqrt(squared_lengths(negative)).mean()) ** 2
    gamma = GAMMA * scale if options.gamma is None else options.gamma
    # The negative pixel at the 99th percentile of misfit gets even odds of holding the target.
    even_odds = max(float(np.quantile(misfits, 0.99)), MIN_MISFIT * scale)
    beta = options.beta or float(np.log(2)) / even_odds
    penalty = options.slack_penalty
    if penalty is None:
        penalty = 0.0 if options.start == "published" else SLACK_PENALTY * scale
    presence = Presence(options.e_step, beta, penalty)
    return Problem(Pixels(positive), Pixels(negative), presence, gamma, options)


def _physical_lengths(endmembers: Floats, bags: Bags) -> Floats:
    """Give each unit-norm endmember the brightness of the pixels that are most like it."""
    lengths = []
    for k, endmember in enumerate(endmembers):
        pixels = bags.negative if k else bags.positive_pixels
        nearest = np.argsort(-(unit_length(pixels) @ endmember))[:5]
        lengths.append(np.sqrt(squared_lengths(pixels[nearest])).mean())
    return np.array(lengths)
