"""The learners as estimators in scikit-learn's manner, on plain arrays. They do not need it."""

from __future__ import annotations

import sys
import warnings
from dataclasses import dataclass, fields
from typing import Any, ClassVar, TypeVar, Union

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import rankdata

from .core.data.arrays import Flags, Floats, Indices, in_steps
from .core.data.bags import Bags, ClassBags, Stack
from .core.data.options import EfumiOptions, EmilOptions, LearnOptions
from .core.errors import BagsightError
from .core.solvers.emil import fit_emil
from .core.solvers.learners import LEARNERS

__all__ = ["EFUMI", "EMIL", "MIACE", "AutoDetector", "NotFittedError"]

Self = TypeVar("Self", bound="_Estimator")
Seed = Union[int, np.random.RandomState, None]
FALSE_ALARMS = 0.001  # the share of the negative pixels that `predict` calls target


class NotFittedError(ValueError, AttributeError):
    """The estimator was used before `fit`."""


@dataclass(eq=False)
class _Estimator:
    _estimator_type: ClassVar[str] = "classifier"

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the settings."""
        return {one.name: getattr(self, one.name) for one in fields(self)}

    def set_params(self: Self, **params: object) -> Self:
        """Change some settings."""
        if unknown := params.keys() - self.get_params().keys():
            raise ValueError(
                f"{type(self).__name__} has no parameter {', '.join(sorted(unknown))}."
            )
        vars(self).update(params)
        return self

    def fit(self: Self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Learn the target from pixels whose labels are those of their bags.

        Args:
            X: Pixels, of shape (pixels, bands).
            y: Each pixel's label, of two values. The greater marks bags that hold some target.
            groups: Each pixel's bag. Without them, each pixel is a bag of its own.
        """
        pixels, classes = _pixels(X), np.unique(y)
        if len(classes) != 2:
            raise ValueError(f"y must have two classes, but it has {len(classes)}.")
        if groups is None:
            warnings.warn(
                "No groups are given, so every positive pixel is taken to hold the target. In "
                "cross-validation, also give params={'groups': groups}.",
                stacklevel=2,
            )
        order, sizes, positive = _bags(len(pixels), np.asarray(y) == classes[1], groups)
        bags = Stack(pixels[order], sizes)
        try:
            self._learn(bags, positive)
        except BagsightError as error:
            raise ValueError(str(error)) from error
        self.classes_, self.n_features_in_ = classes, pixels.shape[1]
        scores = self.score_samples(bags.select(~positive).rows)
        self.threshold_ = float(np.quantile(scores, 1 - FALSE_ALARMS))
        return self

    def score_samples(self, X: ArrayLike) -> Floats:
        """Score each pixel of `X` as the map would. Higher is more like the target."""
        if not hasattr(self, "classes_"):
            raise _not_fitted(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        if (pixels := _pixels(X)).shape[1] != self.n_features_in_:
            raise ValueError(f"X has {pixels.shape[1]} bands, not {self.n_features_in_}.")
        return self._scores(pixels)

    def decision_function(self, X: ArrayLike) -> Floats:
        """Return by how much each pixel of `X` scores over `threshold_`."""
        return self.score_samples(X) - self.threshold_

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Label each pixel of `X`, by whether it scores over `threshold_`."""
        is_target = self.decision_function(X) > 0
        return self.classes_[is_target.astype(np.intp)]

    def bag_scores(self, X: ArrayLike, groups: ArrayLike | None) -> Floats:
        """Score each bag of the pixels `X`, in the sorted order of their `groups`."""
        scores = self.score_samples(X)
        order, sizes, _ = _bags(len(scores), np.zeros(len(scores), bool), groups)
        return self._of_bags(Stack(_pixels(X)[order], sizes), scores[order])

    def score(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> float:
        """Return the area under the ROC curve of the bags in `X`, `y` and `groups`."""
        if groups is None:
            warnings.warn(
                "No groups are given, so each pixel is scored as a bag of its own.", stacklevel=2
            )
        ranks = rankdata(self.bag_scores(X, groups))
        *_, positive = _bags(len(np.asarray(y)), np.asarray(y) == self.classes_[1], groups)
        if positive.all() or not positive.any():
            return float("nan")
        return float((ranks[positive].mean() - (positive.sum() + 1) / 2) / (~positive).sum())

    def _learn(self, bags: Stack, positive: Flags) -> None:
        raise NotImplementedError

    def _scores(self, pixels: Floats) -> Floats:
        raise NotImplementedError

    def _of_bags(self, bags: Stack, scores: Floats) -> Floats:
        return bags.maxima(scores)

    # Only scikit-learn calls these two, so it is there.

    def __sklearn_tags__(self) -> object:
        from sklearn.utils import ClassifierTags, Tags, TargetTags

        binary = ClassifierTags(multi_class=False)
        return Tags("classifier", TargetTags(required=True), classifier_tags=binary)

    def get_metadata_routing(self) -> object:
        """Ask for the groups, where scikit-learn's routing of metadata is switched on."""
        from sklearn.utils.metadata_routing import MetadataRequest

        request = MetadataRequest(owner=type(self).__name__)
        for method in (request.fit, request.score):
            method.add_request(param="groups", alias=True)
        request.score.add_request(param="sample_weight", alias=None)  # a pipeline passes on None
        return request


class _SignatureEstimator(_Estimator):
    def _options(self) -> LearnOptions:
        raise NotImplementedError

    def _learn(self, bags: Stack, positive: Flags) -> None:
        options, negative = self._options(), bags.select(~positive).rows
        own = Bags.of(bags.select(positive).split(), negative)
        (fit,) = LEARNERS[options.method].learn(ClassBags.only(own), options)
        self.detector_, self.background_ = fit.detector, own.background
        self.signature_, self.n_iter_ = fit.detector.spectra[0], len(fit.history)
        if fit.detector.mixture is not None:
            self.endmembers_ = fit.detector.mixture.endmembers

    def _scores(self, pixels: Floats) -> Floats:
        return in_steps(self.detector_.scorer(self.background_).alone, pixels)[:, 0]


@dataclass(eq=False)
class AutoDetector(_SignatureEstimator):
    """The automatic method, without a pixel's neighbours. It learns `signature_`."""

    random_state: Seed = 0

    def _options(self) -> LearnOptions:
        return LearnOptions("auto", seed=_seed(self.random_state))


@dataclass(eq=False)
class MIACE(_SignatureEstimator):
    """MI-ACE (Zare, Jiao and Glenn 2018). It learns `signature_`, and scores with ACE."""

    def _options(self) -> LearnOptions:
        return LearnOptions("mi-ace")


@dataclass(eq=False)
class EFUMI(_SignatureEstimator):
    """eFUMI (Jiao and Zare 2015), with the settings of `EfumiOptions`.

    It learns `signature_` and the background's `endmembers_`, and scores with ACE.
    """

    endmembers: int | None = None
    u: float | None = None
    gamma: float | None = None
    beta: float | None = None
    alpha: float | None = None
    slack_penalty: float | None = None
    start: str = EfumiOptions.start
    e_step: str = EfumiOptions.e_step
    unit_norm: bool = EfumiOptions.unit_norm
    prune_below: float = EfumiOptions.prune_below
    max_iterations: int = EfumiOptions.max_iterations
    tolerance: float = EfumiOptions.tolerance
    settings: str | None = None
    random_state: Seed = 0

    def _options(self) -> LearnOptions:
        params = self.get_params()
        seed = _seed(params.pop("random_state"))
        return LearnOptions("efumi", seed=seed, efumi=EfumiOptions(**params))


@dataclass(eq=False)
class EMIL(_Estimator):
    """eMIL (Krummenacher, Ong and Buhmann 2013), with the settings of `EmilOptions`.

    Set `pixels` to false for instances that are not spectra with a rare target. It learns
    `classifier_`, and the `penalty_` that it used. A bag's score is its ellipsoid's.
    """

    solver: str = EmilOptions.solver
    kernel: str = EmilOptions.kernel
    penalty: float | None = None
    kappa: float | None = None
    probability: float | None = None
    gamma: float | None = None
    pixels: bool = True
    random_state: Seed = 0

    def _learn(self, bags: Stack, positive: Flags) -> None:
        params = self.get_params()
        seed, pixels = _seed(params.pop("random_state")), params.pop("pixels")
        options, chooses = EmilOptions(**params, seed=seed), self.penalty is None
        trained = fit_emil(bags.split(), positive, options, pixels=pixels, validate=chooses)
        self.classifier_, self.penalty_ = trained.classifier, trained.fit.settings["lambda"]

    def _scores(self, pixels: Floats) -> Floats:
        return in_steps(self.classifier_.score_pixels, pixels)

    def _of_bags(self, bags: Stack, scores: Floats) -> Floats:
        means, spreads = bags.moments(scores)
        return means + self.classifier_.kappa * spreads


def _seed(state: Seed) -> int:
    return int(state.randint(2**31 - 1)) if isinstance(state, np.random.RandomState) else state or 0


def _not_fitted(message: str) -> Exception:
    """Where scikit-learn is in use, the error is also its own."""
    theirs = getattr(sys.modules.get("sklearn.exceptions"), "NotFittedError", None)
    kind = type("NotFittedError", (NotFittedError, theirs), {}) if theirs else NotFittedError
    return kind(message)


def _pixels(X: ArrayLike) -> Floats:
    pixels = np.asarray(X, float)
    if pixels.ndim != 2 or not pixels.size:
        raise ValueError(f"X must have the shape (pixels, bands), but it has {pixels.shape}.")
    if not np.isfinite(pixels).all():
        raise ValueError("X holds NaN or infinity. Drop those pixels or bands.")
    return pixels


def _bags(count: int, positive: Flags, groups: ArrayLike | None) -> tuple[Indices, Indices, Flags]:
    """Return the order that puts each bag's pixels together, and the bags' sizes and labels."""
    names = np.arange(count) if groups is None else np.asarray(groups)
    if not positive.shape == names.shape == (count,):
        raise ValueError(f"y and groups must each have one value for each of the {count} pixels.")
    _, owners, sizes = np.unique(names, return_inverse=True, return_counts=True)
    votes = np.bincount(owners, positive)
    if ((votes > 0) & (votes < sizes)).any():
        raise ValueError("Every pixel of a group must have the label of its bag, but some differ.")
    return np.argsort(owners, kind="stable"), sizes, votes > 0
