"""From a training set to a model, by any method, with a check of the labels."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace
from typing import Union, cast

import numpy as np
from pandas import DataFrame

from .. import log
from ..data.arrays import Floats, thinned
from ..data.bags import Bags, ClassBags, Diagnosis
from ..data.detector import Detector, Fit
from ..data.model import Model
from ..data.options import EfumiOptions, EmilOptions, LearnOptions, check_choice
from ..data.scorer import Scorer
from ..data.sources import Labels
from ..io.raster.scene import Scene
from ..progress import step, steps
from ..solvers.cover.learner import CoverOptions
from ..solvers.diagnosis import Folds, diagnose
from ..solvers.learners import LEARNERS, Learner, methods
from ..solvers.rarity import is_common
from ..solvers.scoring import class_scorer
from .bag_table import bag_table, joined_table, warn_of_suspects
from .exemplars import learn_exemplars
from .training_set import TrainingSet, read_training_set

Options = Union[LearnOptions, EmilOptions, CoverOptions]
GROUND_PIXELS = 2000


@dataclass(frozen=True, eq=False)
class Learning:
    """A model, the data that it came from, and a table of the diagnosed bags if that was asked.

    The `common` classes are those that much of the scene is like.
    """

    model: Model
    data: TrainingSet
    table: DataFrame
    common: tuple[str, ...] = ()

    @property
    def empty(self) -> list[object]:
        """The names of the positive bags that look empty beside others that share a rare thing."""
        names = []
        for number, (title, fit) in enumerate(self.model.fits.items()):
            if fit.diagnosis and fit.diagnosis.has_evidence and title not in self.common:
                bags = self.data.classes[number]
                flags = zip(bags.names[: len(bags.positive)], fit.diagnosis.suspect)
                names += [name for name, is_suspect in flags if is_suspect]
        return names

    @property
    def diagnoses(self) -> list[Diagnosis]:
        return [fit.diagnosis for fit in self.model.fits.values() if fit.diagnosis]


def learn_targets(
    scenes: list[Scene], labels: Labels, options: LearnOptions, wants_table: bool
) -> Learning:
    """Read the labels and learn from them, by one of the choices of `METHOD`."""
    check_choice("method", options.method, methods())
    if options.method != "efumi" and options.efumi != EfumiOptions():
        log.warn(f"eFUMI's settings are ignored, since the method is '{options.method}'.")
    with step(0.25):
        data = read_training_set(
            scenes, labels, options.method, options.exclude_bands, options.seed
        )
    with step(0.75):
        return learn(data, options, wants_table)


def learn_classes(data: TrainingSet, seed: int) -> Learning:
    """Learn land cover, and from a stack of dates its change too."""
    bands = data.survey.bands
    dates = tuple(bands.dates.tolist()) if bands.date_count > 1 else ()
    return learn(data, CoverOptions(seed, dates), wants_table=False)


def learn(data: TrainingSet, options: Options, wants_table: bool) -> Learning:
    """Learn every class. A method that holds no bags out by itself learns again for each fold."""
    learner, classes, rejected = LEARNERS[data.method], data.classes, None
    if data.bags.rejected and not learner.separates:
        rejected = np.array([pixels.mean(axis=0) for pixels in data.bags.rejected])
    background = data.bags.background
    with step(0.8 if learner.checks_labels else 0.3):
        fits = learner.learn(classes, options)
    model = Model(
        data.method,
        data.survey.bands,
        dict(zip(data.placed.names, fits)),
        background,
        data.survey.summary(background),
        asdict(options) | data.record,
        rejected,
    )

    tables, common = [], []
    for number in steps(range(len(classes))):
        fit = fits[number]
        with classes.about(number):
            _log_settings(fit.settings)
            if learner.of_cover:
                learner.explain(fit, data.method)
                continue
            bags = classes[number]
            if not learner.checks_labels:
                fit = _hold_out(fit, learner, bags, options, rejected)
            scorer = class_scorer([fit.detector], background, rejected)
            diagnosis = cast(Diagnosis, fit.diagnosis)
            if is_plain := _is_plain_ground(bags, scorer, diagnosis):
                common.append(data.placed.names[number])
            fit = replace(fit, exemplars=learn_exemplars(data, model, number, fit.unseen, is_plain))
            fits[number] = fit
            learner.explain(fit, data.method)
            warn_of_suspects(bags, diagnosis, data.placed)
            if wants_table:
                tables.append(bag_table(data.survey, bags, diagnosis, scorer))
    model = replace(model, fits=dict(zip(data.placed.names, fits)))
    table = joined_table(tables, data.bags) if tables else DataFrame()
    return Learning(model, data, table, tuple(common))


def _is_plain_ground(bags: Bags, scorer: Scorer, diagnosis: Diagnosis) -> bool:
    """Go by the bags' held-out scores, since any pixel that a model has seen scores high."""
    tops = diagnosis.held_out[: len(bags.positive)]
    if np.isnan(tops).all():
        tops = bags.stack.maxima(bags.scores(scorer, np.arange(len(bags.positive_pixels))))
    ground = thinned(np.arange(len(bags.pixels))[bags.scene_rows], GROUND_PIXELS)
    return is_common(bags.scores(scorer, ground), tops[~np.isnan(tops)])


def _hold_out(
    fit: Fit, learner: Learner, bags: Bags, options: Options, rejected: Floats | None
) -> Fit:
    """Learn again without each fold, which also checks the labels."""
    folds = Folds.deal(bags, options.seed)
    detectors: list[Detector] = []
    scorers = []
    for fold in steps(range(len(folds))):
        left = folds.bags_left(fold)
        with log.held_back():
            (other,) = learner.learn(ClassBags.only(left), options)
        detectors.append(other.detector)
        scorers.append(class_scorer([other.detector], left.background, rejected))
    unseen = tuple(detectors[fold] if fold >= 0 else None for fold in folds.positive)
    diagnosis = diagnose(folds, lambda rows: (bags.scores(scorer, rows) for scorer in scorers))
    return replace(fit, diagnosis=diagnosis, unseen=unseen)


def _log_settings(settings: dict[str, float]) -> None:
    if settings:
        listed = (f"{name.replace('_', ' ')} {value:.4g}" for name, value in settings.items())
        log.info(f"Settings used: {', '.join(listed)}.")
