"""Maps made on a Dask cluster of several hosts, against those made in threads.

The client, the scheduler and two workers each have a host. They share only the code and a folder
of rasters, which the workers cannot write to. The outputs lie where only the client sees them.
"""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import rasterio
import shapely
from geopandas import GeoDataFrame, GeoSeries

from ...core import workflows as jobs
from ...core.data.model import Model
from ...core.io.maps.cluster import connect
from ...core.transfer import Dates
from .network import SHARED, TEMPORARY, NoNetwork, network
from .timing import QUIET

if TYPE_CHECKING:
    from distributed import Client

ADDRESSES = [f"192.0.2.{number}" for number in (1, 2, 3, 4)]  # kept for examples by RFC 5737
SCHEDULER = f"tcp://{ADDRESSES[1]}:8786"
START_SECONDS, RUN_SECONDS = 60, 600
ROUNDING = 1e-5  # of a map's largest value. Single precision rounds otherwise in other windows.
COPIES, BANDS = 8, slice(None, None, 4)  # of the example scene: along each side, and its bands
PLOTS, PLOT_SIDE = 7, 9  # along each side of the example scene, and in pixels
Job = Callable[..., object]  # which takes an `output` and a `client`


def run() -> bool:
    try:
        with network(ADDRESSES) as (client, scheduler, *workers), ExitStack() as stack:
            commands = [(scheduler, "scheduler")]
            commands += [(one, f"worker {SCHEDULER} --nthreads 1 --no-nanny") for one in workers]
            for host, command in commands:
                words = f"-m dask {command} --host {host.address} --no-dashboard".split()
                stack.enter_context(host.python(*words, output=subprocess.DEVNULL))
            return not stack.enter_context(client.python("-um", __name__)).wait(RUN_SECONDS)
    except NoNetwork as reason:
        print(f"Skipped: {reason}.")
        return True


def _as_client() -> bool:
    with QUIET.running(), connect(SCHEDULER, START_SECONDS) as client:
        client.wait_for_workers(2, START_SECONDS)
        scene, later, own = SHARED / "scene.tif", SHARED / "later.tif", TEMPORARY / "own.tif"
        gps, cover = _write_scene(scene, 0)
        _write_scene(later, 1)
        _write_scene(own, 0)
        labels = jobs.Labels(gps)
        model = jobs.learn_signature(scene, labels)
        detect = partial(jobs.detection_map, model=model)
        roads = cover[cover["class"] == "road"]
        with jobs.MaskedCube(scene, roads) as masked, Dates(scene, [later]) as dates:
            of_dates = jobs.learn_signature(dates, labels, jobs.LearnOptions("mi-ace"))
            maps: dict[str, Job] = {
                "detection map": partial(detect, scene),
                "with the scene's background": partial(detect, later, background="scene"),
                "with excluded areas": partial(detect, masked),
                "of two dates": partial(detect, dates, model=of_dates),
                "many scenes": partial(_second_of_many, [scene, later], model),
            }
            maps |= _cover_jobs(scene, later, cover)
            passed = [_is_same(title, job, client) for title, job in maps.items()]

        passed.append(
            _is_refused("a raster that only the client has", partial(detect, own), client)
        )
        client.run(_copy, later, own)
        passed.append(_is_refused("another raster under that name", partial(detect, own), client))
        many = partial(_second_of_many, [scene, own], model)
        passed.append(_is_refused("the same, among many scenes", many, client))
        client.run(_copy, scene, own)
        passed.append(_is_same("a copy on each worker", partial(detect, own), client))
    return all(passed)


def _cover_jobs(scene: Path, later: Path, cover: GeoDataFrame) -> dict[str, Job]:
    """Return the jobs of classes and of percent cover. Each model serves the job after its own."""
    classes, percent = TEMPORARY / "classes.json", TEMPORARY / "percent.json"
    labels = jobs.Labels(cover, "class")
    return {
        "classes": partial(jobs.classify, scene, labels, output_model=classes),
        "classes by a model": partial(jobs.class_map, later, classes),
        "percent cover": partial(
            jobs.percent_cover, scene, _plots(scene), "cover", output_model=percent
        ),
        "percent cover by a model": partial(jobs.cover_map, later, percent),
    }


def _plots(scene: Path) -> GeoDataFrame:
    """Lay square plots on a scene, with the percentage of each that is bright in one band."""
    with rasterio.open(scene) as file:
        band, grid = file.read([file.count // 2])[0], file.transform
    is_bright = band > np.median(band)
    tops, lefts = 3 * PLOT_SIDE * np.indices((PLOTS, PLOTS)).reshape(2, -1)
    shares = [is_bright[y : y + PLOT_SIDE, x : x + PLOT_SIDE].mean() for y, x in zip(tops, lefts)]
    boxes = GeoSeries(shapely.box(lefts, tops, lefts + PLOT_SIDE, tops + PLOT_SIDE))
    cover = {"cover": np.multiply(100, shares)}
    return GeoDataFrame(cover, geometry=boxes.affine_transform(grid.to_shapely()))


def _write_scene(path: Path, seed: int) -> tuple[GeoDataFrame, GeoDataFrame]:
    """Repeat the example scene, so that it has work for several tasks. Return its labels."""
    small = TEMPORARY / "example.tif"
    cover: list[GeoDataFrame] = []
    gps, _ = jobs.example_scene(small, seed=seed, write_cover=cover.append)
    with rasterio.open(small) as file:
        values = np.tile(file.read()[BANDS], (COPIES, COPIES))
        profile = {name: file.profile[name] for name in ("crs", "transform", "dtype", "nodata")}
    count, height, width = values.shape
    with rasterio.open(path, "w", "GTiff", width, height, count, tiled=True, **profile) as file:
        file.write(values)
    return gps, cover[0]


def _copy(source: Path, destination: Path) -> None:
    destination.write_bytes(source.read_bytes())


def _second_of_many(rasters: list[Path], model: Model, output: Path, client: Client | None) -> None:
    _, outcome = jobs.detection_maps(rasters, model, output.with_suffix(""), client=client)
    if outcome.error:
        raise jobs.BagsightError(outcome.error)
    outcome.output.rename(output)


def _is_same(title: str, job: Job, client: Client) -> bool:
    from distributed import get_task_stream

    alone, shared = (TEMPORARY / f"{title} {how}.tif" for how in ("alone", "shared"))
    job(output=alone, client=None)
    try:
        with get_task_stream(client) as tasks:
            job(output=shared, client=client)
    except (jobs.BagsightError, OSError) as error:
        print(f"{title:36}FAILED: {error}")
        return False
    with rasterio.open(alone) as first, rasterio.open(shared) as second:
        ours, theirs = first.read().astype(float), second.read()
    is_same = np.allclose(ours, theirs, 0, ROUNDING * np.nanmax(np.abs(ours)), equal_nan=True)
    hosts = len({task["worker"] for task in tasks.data})
    verdict = "the same" if is_same else "ANOTHER MAP"
    print(f"{title:36}{verdict}, from {len(tasks.data)} tasks on {hosts} hosts", end="")
    print(f", and off by at most {np.nanmax(np.abs(ours - theirs)):.1g}")
    return is_same and hosts > 0


def _is_refused(title: str, job: Job, client: Client) -> bool:
    output = TEMPORARY / f"{title}.tif"
    try:
        job(output=output, client=client)
    except jobs.BagsightError as error:
        print(f"{title:36}refused: {error}")
        return not output.exists()
    except OSError:
        pass
    print(f"{title:36}NOT REFUSED")
    return False


if __name__ == "__main__":
    sys.exit(not _as_client())
