"""eFUMI as a learner: its start, and the settings that it takes from the data.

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
from .efumi_guide import bag_evidence, guess_pixels, guided_proportions, settle
from .simplex import misfit
from .vca import vca

MAX_NEGATIVE_PIXELS = 5000
MAX_POSITIVE_PIXELS = 10_000
MAX_AUTOMATIC_ENDMEMBERS = 8
MIN_VARIANCE_SHARE = 2e-3
# With the paper's weight, one odd positive pixel can capture a background endmember.
ALPHA, PUBLISHED_ALPHA = 0.2, 2.0
U, PUBLISHED_U = 0.005, 0.05  # in step with α, so that the target is pulled no harder
# In units of the negative pixels' mean length, squared.
GAMMA = 0.05
SLACK_PENALTY = 1000.0
MIN_MISFIT = 1e-4


def learn_efumi(
    bags: Bags, background: Background, options: LearnOptions, progress: Progress
) -> Fit:
    unit_norm = options.efumi.unit_norm
    problem, start = prepare(bags, background, options, progress.part(0, 0.2))
    if options.efumi.start == "published":
        state, history, ending = solve(problem, start, progress.part(0.2, 1))
    else:
        length = _physical_lengths(start.endmembers[:1], bags)[0] if unit_norm else 1.0
        evidence = bag_evidence(bags, background, length)
        state, history, ending = solve(problem, start, progress.part(0.2, 1), evidence)
    endmembers = state.endmembers
    if unit_norm:
        endmembers = endmembers * _physical_lengths(endmembers, bags)[:, None]
    mixture = Mixture(endmembers[1:], problem.presence, unit_norm)
    settings = {
        "endmembers_at_start": len(start.endmembers) - 1,
        "endmembers": len(mixture.endmembers),
        "u": problem.u,
        "alpha": problem.alpha,
        "gamma": problem.gamma,
        "beta": problem.presence.beta,
        "slack_penalty": problem.presence.slack_penalty,
    }
    return Fit(Signature(endmembers[0], "spectrum"), mixture, settings, history, ending)


def prepare(
    bags: Bags, background: Background, options: LearnOptions, progress: Progress = NO_PROGRESS
) -> tuple[Problem, State]:
    """Settle every setting, and make the first endmembers and proportions."""
    efumi, rng = options.efumi, np.random.default_rng(options.seed)
    published = efumi.start == "published"
    guess = None if published else guess_pixels(bags, background, progress.part(0, 0.6))
    negative = bags.negative[guess.clean] if guess else bags.negative
    negative = negative[np.sort(rng.permutation(len(negative))[:MAX_NEGATIVE_PIXELS])]
    scaled = unit_length if efumi.unit_norm else np.asarray
    positive, negative = scaled(bags.positive_pixels), scaled(negative)
    others = scaled(vca(negative, efumi.endmembers or count_endmembers(negative), rng))

    if guess:
        others = scaled(settle(others, negative, U, progress.part(0.6, 0.8)))
        endmembers = np.vstack([scaled(positive[guess.picks].mean(axis=0)), others])
        rows = _highest(guess.scores)
        mixed = guided_proportions(
            positive[rows], guess.likely[rows], endmembers, progress.part(0.8, 0.9)
        )
    else:
        misfits = misfit(positive, others, progress.part(0, 0.9))
        endmembers = np.vstack([positive[misfits.argmax()], others])
        rows = _highest(misfits)
        mixed = _uniform(len(rows), len(endmembers))
    problem = _problem(
        positive[rows], negative, misfit(negative, others, progress.part(0.9, 1)), efumi
    )
    return problem, State.of(problem, endmembers, mixed, _uniform(len(negative), len(others)))


def count_endmembers(negative: Floats) -> int:
    """One more than the principal components that matter and stand clear of the noise."""
    centred = negative - negative.mean(axis=0)
    variances = np.linalg.eigvalsh(centred.T @ centred)
    pixels, bands = negative.shape
    # White noise spreads its eigenvalues this far above their middle (Marchenko and Pastur).
    noise = np.median(variances) * (1 + np.sqrt(bands / pixels)) ** 2
    components = np.count_nonzero(variances > max(2 * noise, MIN_VARIANCE_SHARE * variances.sum()))
    return min(int(components) + 1, MAX_AUTOMATIC_ENDMEMBERS)


def _uniform(pixels: int, endmembers: int) -> Floats:
    return np.full((pixels, endmembers), 1 / endmembers)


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
        penalty = 0.0 if options.follows_paper else SLACK_PENALTY * scale
    u = options.u or (PUBLISHED_U if options.follows_paper else U)
    alpha = options.alpha or (PUBLISHED_ALPHA if options.follows_paper else ALPHA)
    presence = Presence(options.e_step, beta, penalty)
    return Problem(Pixels(positive), Pixels(negative), presence, u, gamma, alpha, options)


def _physical_lengths(endmembers: Floats, bags: Bags) -> Floats:
    """Give each unit-norm endmember the brightness of the pixels that are most like it."""
    lengths = []
    for k, endmember in enumerate(endmembers):
        pixels = bags.negative if k else bags.positive_pixels
        nearest = np.argsort(-(unit_length(pixels) @ endmember))[:5]
        lengths.append(np.sqrt(squared_lengths(pixels[nearest])).mean())
    return np.array(lengths)
