"""Mapping rasters one by one, here or on a cluster, so that a failure spares the rest."""

from __future__ import annotations

import traceback
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, cast

from .. import log
from ..data.sources import RasterSource
from ..errors import BagsightError, Cancelled
from ..io.maps.cluster import LostCluster, check_installed, result_of, submit
from ..io.maps.map_file import job_of
from ..io.maps.same_files import is_shared, marking, require_same, signatures_of
from ..io.output import require_ours
from ..io.raster.cube import Cube
from ..progress import advance, steps

if TYPE_CHECKING:
    from distributed import Client

MAPPED, SKIPPED, FAILED = "mapped", "skipped", "failed"


@dataclass(frozen=True)
class Outcome:
    """What became of one raster in `detection_maps`.

    Args:
        raster, output: The raster, and the path of its map.
        status: `mapped`, `skipped` if the map was already finished, or `failed`.
        error: Why it failed, if it did.
        warnings, assumptions: What the job said of this raster.
    """

    raster: RasterSource | Cube
    output: Path
    status: str = FAILED
    error: str = ""
    warnings: tuple[str, ...] = ()
    assumptions: tuple[str, ...] = ()


def map_each(
    draw: Callable[..., object], scenes: list[Outcome], client: Client | None
) -> list[Outcome]:
    """Call `draw(raster, output=path)` for each scene, and return what became of it.

    `draw` returns whether it wrote the map, which it need not if that was already finished.
    """
    if client is None:
        outcomes = []
        for scene in steps(scenes):
            outcomes.append(_map(draw, scene))
            _log_outcome(outcomes[-1])
    else:
        outcomes = _map_on_cluster(client, draw, scenes)
    advance(1)
    counts = Counter(outcome.status for outcome in outcomes)
    log.info(", ".join(f"{counts[one]} {one}" for one in (MAPPED, SKIPPED, FAILED)) + ".")
    return outcomes


def _map(draw: Callable[..., object], scene: Outcome) -> Outcome:
    # What a scene says is kept in its outcome, since it may be mapped on another machine.
    with log.held_back() as journal:
        scene = _try_to_map(draw, scene)
    return replace(scene, warnings=tuple(journal.warnings), assumptions=tuple(journal.assumptions))


def _try_to_map(draw: Callable[..., object], scene: Outcome) -> Outcome:
    try:
        require_ours(scene.output, lambda old: job_of(old) != "")
        status = MAPPED if draw(scene.raster, output=scene.output) else SKIPPED
        scene = replace(scene, status=status)
    except (Cancelled, LostCluster):
        raise
    except BagsightError as error:
        scene = replace(scene, error=str(error))
    except Exception:  # noqa: BLE001 (a bug keeps its traceback, but spares the other scenes)
        scene = replace(scene, error=traceback.format_exc())
    return scene


def _map_on_cluster(
    client: Client, draw: Callable[..., object], scenes: list[Outcome]
) -> list[Outcome]:
    """Give each worker a whole scene, or only windows if it cannot write to the maps' folder."""
    check_installed(client)
    outcomes = []
    with ExitStack() as stack:
        marker = stack.enter_context(marking(scenes[0].output.parent))
        futures = []
        for scene in scenes:
            advance(0)
            signatures = signatures_of([scene.raster.name])
            futures.append(submit(client, partial(_map_whole, marker, signatures, draw, scene)))
            stack.callback(futures[-1].release)
        for scene, future in zip(steps(scenes), futures):
            try:
                outcome = cast("Outcome | None", result_of(future))
                if outcome is None:
                    log.assume("The workers cannot write to the folder, so this machine does.")
                    outcome = _map(partial(draw, client=client), scene)
            except LostCluster:
                raise
            except BagsightError as error:
                outcome = replace(scene, error=str(error))
            _log_outcome(outcome)
            outcomes.append(outcome)
    return outcomes


def _map_whole(
    marker: Path, signatures: dict[str, str], draw: Callable[..., object], scene: Outcome
) -> Outcome | None:
    """Map a scene on a worker, unless the map would not reach the caller's folder."""
    if not is_shared(marker):
        return None
    try:
        require_same(signatures)
    except BagsightError as error:
        return replace(scene, error=f"On a worker: {error}")
    return _map(draw, scene)


def _log_outcome(outcome: Outcome) -> None:
    for text in outcome.assumptions:
        log.info(f"{outcome.raster.name}: {text}")
    for text in filter(None, (*outcome.warnings, outcome.error)):
        log.warn(f"{outcome.raster.name}: {text}")
    log.info(f"{outcome.raster.name}: {outcome.status} ({outcome.output.name}).")
