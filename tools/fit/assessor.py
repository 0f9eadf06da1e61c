"""Fit the assessor of lists again, and write core/solvers/listing/assessor.json.

It also writes an assessor for each scene that was fitted without that scene, by which
`./dev bench lists` and `./dev bench trust` then judge the scene.
"""

from typing import Any

from joblib import Parallel, delayed

from ...core.solvers.listing.assessor import FILE
from ..bench.draws import scenes, site_of
from ..bench.lists import LEFT_OUT
from .assessor_network import Digest, train, with_count_and_cut
from .descent import save
from .list_records import records, with_all_labelled

SEEDS = 31, 32, 33, 34, 35  # the benchmarks use others


def main() -> None:
    jobs = [(scene, seed) for scene in scenes() + scenes("surveys") for seed in SEEDS]
    fit([one for some in Parallel(-1)(delayed(_digests)(*job) for job in jobs) for one in some])


def _digests(scene: dict[str, Any], seed: int) -> list[Digest]:
    return [Digest.of(one) for one in records(scene, seed)]


def fit(digests: list[Digest]) -> None:
    more = with_all_labelled([one.record for one in digests])
    digests = [*digests, *map(Digest.of, more)]
    sites = [site_of(one.record.scene) for one in digests]
    names = [*sorted(set(sites)), ""]  # the last leaves nothing out
    others = {name: [at for at, site in enumerate(sites) if site != name] for name in names}
    trained = Parallel(-1, prefer="threads")(
        delayed(train)([digests[at] for at in others[name]]) for name in names
    )
    networks = dict(zip(names, trained))
    assessed = [one.assess(networks[site]) for one, site in zip(digests, sites)]
    LEFT_OUT.mkdir(parents=True, exist_ok=True)
    for name, kept in others.items():
        own = [digests[at] for at in kept], [assessed[at] for at in kept]
        save(with_count_and_cut(networks[name], *own), LEFT_OUT / f"{name}.json" if name else FILE)
