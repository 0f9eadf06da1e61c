"""Fit the judge of the automatic method again, and write core/solvers/auto/judge.json.

It also prints how a judge does on each scene when that scene is left out of its fitting.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict

from ...core.data.arrays import Floats
from ...core.solvers.auto.judge import FILE, Judge
from ..bench.draws import scenes, site_of
from .descent import save
from .judge_network import Digest, train
from .judge_records import Record, records

SEEDS = 11, 12, 13  # the benchmarks use others
LOST, FALSE_WARNINGS = 0.1, 0.05
RANDOM = "random labels"


def main() -> None:
    jobs = [(scene, seed, is_hard) for scene in scenes() for seed in SEEDS for is_hard in (0, 1)]
    fit([one for some in Parallel(-1)(delayed(records)(*job) for job in jobs) for one in some])


def fit(every: list[Record]) -> None:
    digests = [Digest.of(one) for one in every if one.kind != RANDOM]
    names = sorted({site_of(one.scene) for one in every})
    parts = ([one for one in digests if site_of(one.record.scene) != name] for name in [*names, ""])
    *others, judge = Parallel(-1, prefer="threads")(delayed(train)(part) for part in parts)
    unseen = dict(zip(names, others))
    weights = [softmax(unseen[site_of(one.scene)].ratings(one.evidence)) for one in every]
    table = pd.DataFrame(
        (site_of(one.scene), one.family, one.kind, one.nauc(own[None])[0])
        for one, own in zip(every, weights)
    ).set_axis(["site", "family", "kind", "nauc"], axis=1)
    print("Mean NAUC on scenes left out of the fitting:")
    print(table[table.kind != RANDOM].pivot_table("nauc", "kind", "family").round(3))
    pairs = zip(every, weights)
    figures = np.array([own @ judge.standardised(one.evidence) for one, own in pairs])
    save(_with_confidence(judge, figures, table), FILE)


def _with_confidence(judge: Judge, figures: Floats, table: pd.DataFrame) -> Judge:
    """Tell the runs that found their target from those that were lost or had none."""
    is_good = ((table.kind != RANDOM) & (table.nauc >= LOST)).to_numpy()
    model = LogisticRegression(C=0.005, max_iter=1000)
    chances = cross_val_predict(
        model, figures, is_good, groups=table.site, cv=LeaveOneGroupOut(), method="predict_proba"
    )[:, 1]
    bar = np.quantile(chances[is_good & (table.kind == "drawn")], FALSE_WARNINGS)
    outcomes = np.where(table.kind == RANDOM, RANDOM, np.where(is_good, "found", "lost"))
    print("Share of the runs that are warned of, on scenes left out:")
    print(pd.Series(chances < bar).groupby([outcomes, table.family]).mean().unstack().round(2))
    model.fit(figures, is_good)
    return replace(judge, trust=np.r_[model.coef_[0], model.intercept_], bar=np.array(bar))
