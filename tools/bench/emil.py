"""eMIL on the five classic multiple-instance sets, beside its paper and an SVM on bag means."""

import time

import numpy as np
from joblib import Parallel, delayed
from sklearn.model_selection import GridSearchCV, RepeatedStratifiedKFold
from sklearn.svm import SVC

from ...core.data.arrays import Floats, Indices
from ...core.data.options import EMIL_SOLVERS
from ...core.solvers.emil import EmilOptions, fit_emil
from ..shared_data import shared_file
from .timing import QUIET

# Krummenacher, Ong and Buhmann, "Ellipsoidal Multiple Instance Learning", ICML 2013.
PUBLISHED = {"musk1": 84.5, "musk2": 86.0, "elephant": 84.0, "fox": 58.3, "tiger": 88.8}
MIN_MEAN, MAX_SHORTFALL = 80.3, 3.0
FOLDS = REPEATS = 10
SVM_GRID = {"kernel": ["linear", "rbf"], "C": [0.01, 0.1, 1, 10, 100]}


def run() -> bool:
    sets = {name: load(name) for name in PUBLISHED}
    print(f"Accuracy over {REPEATS} x {FOLDS} folds, with the deviation between repeats:")
    print(f"{'':10}{'paper':>7}{'eMIL':>14}{'SVM on means':>14}")
    rows = []
    for name, (bags, labels) in sets.items():
        emil, svm = _accuracies(bags, labels)
        rows.append((PUBLISHED[name], emil.mean(), svm.mean()))
        cells = "".join(f"{a.mean():8.1f} ± {a.std(ddof=1):.1f}" for a in (emil, svm))
        print(f"{name:10}{PUBLISHED[name]:7.1f}{cells}", flush=True)
    paper, ours, plain = np.transpose(rows)
    print(f"{'mean':10}{paper.mean():7.1f}{ours.mean():8.1f}{plain.mean():14.1f}")
    print(f"Target: a mean of {MIN_MEAN}, and no set more than {MAX_SHORTFALL:g} under the paper")

    print("\nOne linear fit on each whole set, at the usual λ:")
    for name, (bags, labels) in sets.items():
        print(f"{name:10}" + "; ".join(_timed(bags, labels, s) for s in EMIL_SOLVERS), flush=True)
    return bool(ours.mean() >= MIN_MEAN and (paper - ours).max() <= MAX_SHORTFALL)


def load(name: str) -> tuple[list[Floats], Indices]:
    table = np.loadtxt(shared_file(f"data/mil/{name}.csv"), delimiter=",")
    bags = [table[table[:, 1] == number] for number in np.unique(table[:, 1])]
    return [bag[:, 2:] for bag in bags], np.array([bag[:, 0].max() for bag in bags], np.intp)


def _accuracies(bags: list[Floats], labels: Indices) -> Floats:
    """Return (methods, repeats) percentages of the bags judged right."""
    splits = RepeatedStratifiedKFold(n_splits=FOLDS, n_repeats=REPEATS, random_state=0)
    jobs = (delayed(_count_right)(bags, labels, *split) for split in splits.split(labels, labels))
    right = np.reshape(Parallel(n_jobs=-1)(jobs), (REPEATS, FOLDS, -1))
    return 100 * right.sum(axis=1).T / len(bags)


def _count_right(bags: list[Floats], labels: Indices, train: Indices, test: Indices) -> list[int]:
    """Nothing here sees the test bags before it predicts them."""
    bags = _tamed(bags, np.concatenate([bags[i] for i in train]))
    options = EmilOptions(kernel="rbf")
    emil = fit_emil([bags[i] for i in train], labels[train], options, progress=QUIET).classifier
    means = np.array([bag.mean(axis=0) for bag in bags])
    svm = GridSearchCV(SVC(), SVM_GRID).fit(means[train], labels[train])
    predictions = emil.classify([bags[i] for i in test]).predicted, svm.predict(means[test])
    return [int(np.sum(predicted == labels[test])) for predicted in predictions]


def _tamed(bags: list[Floats], training: Floats) -> list[Floats]:
    """Compress large values. The image sets have features that lie 60 deviations out."""
    centre, scale = training.mean(axis=0), 2 * np.sqrt(training.var(axis=0).mean())
    return [np.arcsinh((bag - centre) / scale) for bag in bags]


def _timed(bags: list[Floats], labels: Indices, solver: str) -> str:
    start = time.perf_counter()
    fit = fit_emil(bags, labels, EmilOptions(solver), validate=False, progress=QUIET).fit
    seconds, steps = time.perf_counter() - start, len(fit.history) - 1
    return f"{solver} {seconds:5.2f} s, {steps:4} steps, objective {fit.history[-1]:.5f}"
