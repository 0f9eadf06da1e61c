"""Maps on a real Dask cluster, against those of one process."""

import os
import socket
import subprocess
import sys
from dataclasses import replace
from functools import partial
from zipfile import ZipFile

import numpy as np
import pytest
import rasterio
import shapely
from bagsight.core.io.maps.cluster import check_installed, connect, result_of, run_task, submit
from bagsight.core.io.maps.same_files import require_same, signatures_of
from bagsight.core.workflows import (
    BagsightError,
    Cancelled,
    Labels,
    LearnOptions,
    Progress,
    detection_map,
    detection_maps,
    learn_signature,
)
from bagsight.test import deliveries
from bagsight.test.faults import KILL
from bagsight.test.scenes import SPECTRA, WAVELENGTHS, on_map, read_map, write_raster
from distributed import Client, LocalCluster, get_task_stream
from geopandas import GeoDataFrame

SMALL = {"block_pixels": 12, "background": "scene"}


@pytest.fixture
def alone(planted, model, tmp_path):
    detection_map(planted.raster, model, tmp_path / "alone.tif", **SMALL)
    return read_map(tmp_path / "alone.tif")


@pytest.fixture
def scenes(planted, tmp_path):
    cubes = (np.roll(planted.cube, 5 * k, axis=1) for k in range(6))
    return [write_raster(tmp_path / f"line{k}.tif", c, WAVELENGTHS) for k, c in enumerate(cubes)]


def killing_a_worker(client, when):
    """Return a progress that kills a worker outright, once `when` holds, and who was killed."""
    client.wait_for_workers(2, timeout=60)
    waiting, killed = list(client.run(os.getpid).items()), []

    def show(done):
        if not killed and when(done):
            held = client.has_what()
            busy = client.processing()
            for address, process in waiting:
                if not killed and (held.get(address) or busy.get(address)):
                    os.kill(process, KILL)
                    killed.append(address)

    return Progress(show=show), killed


def tasks_run(client, call):
    with get_task_stream(client) as stream:
        call()
    return len(stream.data)


@pytest.mark.parametrize("detector", ["blend", "ace", "sam"])
def test_a_mosaic_is_the_same_as_in_one_process(planted, model, client, tmp_path, detector):
    options = {"detector": detector, "mask": on_map([shapely.Point(25, 20).buffer(17)]), **SMALL}
    detection_map(planted.raster, model, tmp_path / "a.tif", **options)
    count = tasks_run(
        client,
        lambda: detection_map(planted.raster, model, tmp_path / "b.tif", client=client, **options),
    )
    assert count > 10
    np.testing.assert_array_equal(read_map(tmp_path / "b.tif"), read_map(tmp_path / "a.tif"))
    assert not list(tmp_path.glob(".*"))


@pytest.mark.parametrize("share", [0.15, 0.6], ids=["in the statistics", "in the scores"])
def test_a_mosaic_survives_a_killed_worker(planted, model, own_client, alone, tmp_path, share):
    progress, killed = killing_a_worker(own_client, lambda done: done > share)
    output = tmp_path / "map.tif"
    detection_map(planted.raster, model, output, client=own_client, progress=progress, **SMALL)
    assert killed
    assert killed[0] not in own_client.nthreads()
    np.testing.assert_array_equal(read_map(output), alone)


def test_classes_on_several_products_survive_a_killed_worker(own_client, tmp_path):
    products = [make(tmp_path)[0] for make in (deliveries.emit, deliveries.dlr, deliveries.neon)]
    places = [shapely.Point(deliveries.GRID * (column, 2.5)) for column in (2.5, 8.5)]
    labels = Labels(GeoDataFrame({"kind": ["a", "b"]}, geometry=places), "kind", position_error=0)
    model, options = (
        learn_signature(products[1], labels, LearnOptions("mean")),
        {"block_pixels": 18},
    )
    progress, killed = killing_a_worker(own_client, lambda done: done > 0.2)
    detection_map(
        products[0], model, tmp_path / "one.tif", client=own_client, progress=progress, **options
    )
    outcomes = detection_maps(products, model, tmp_path / "all", client=own_client)
    for path, output in zip(
        [products[0], *products], [tmp_path / "one.tif", *(one.output for one in outcomes)]
    ):
        with rasterio.open(output) as file:
            np.testing.assert_allclose(file.read(), detection_map(path, model), atol=1e-5)
    assert (file.count, len(killed)) == (3, 1)


def test_a_stopped_mosaic_goes_on_from_its_parts(planted, model, client, alone, tmp_path, log):
    output, shown = tmp_path / "map.tif", [0.0]

    def run(progress=log.progress):
        return detection_map(
            planted.raster, model, output, client=client, progress=progress, **SMALL
        )

    whole = tasks_run(client, run)
    output.unlink()
    with pytest.raises(Cancelled):
        run(Progress(show=shown.append, is_cancelled=lambda: shown[-1] > 0.75))
    assert not output.exists()
    parts = sorted((tmp_path / ".map.tif.parts").iterdir())
    os.truncate(parts[0], 100)
    assert 0 < tasks_run(client, run) <= whole - len(parts) + 1 < whole / 2
    np.testing.assert_array_equal(read_map(output), alone)
    assert not list(tmp_path.glob(".*"))


def test_the_parts_of_another_job_are_not_used(planted, model, client, alone, tmp_path):
    output, shown = tmp_path / "map.tif", [0.0]
    stopping = Progress(show=shown.append, is_cancelled=lambda: shown[-1] > 0.75)
    with pytest.raises(Cancelled):
        detection_map(
            planted.raster, model, output, detector="smf", client=client, progress=stopping, **SMALL
        )
    detection_map(planted.raster, model, output, client=client, **SMALL)
    np.testing.assert_array_equal(read_map(output), alone)


def test_a_finished_map_is_kept_until_an_input_changes(planted, model, tmp_path):
    def maps(model=model, raster=planted.raster, **options):
        return detection_map(raster, model, tmp_path / "map.tif", skip_finished=True, **options)

    assert [maps(), maps()] == [True, False]
    changes = [
        {"model": learn_signature(planted.raster, planted.labels, LearnOptions("mean"))},
        {"raster": replace(planted.raster, nodata={1: [(0, 0.1)]})},
        {"mask": on_map([shapely.box(0, 0, 30, 30)])},
        {"mask": on_map([shapely.box(0, 0, 30, 31)])},
        {"detector": "smf"},
        {"background": "scene"},
        {"exclude_bands": "3"},
        {"scale": 2},
        {},
    ]
    assert [[maps(**change), maps(**change)] for change in changes] == [[True, False]] * 9
    write_raster(planted.raster.path, planted.cube[::-1], WAVELENGTHS)
    assert maps()
    assert detection_map(planted.raster, model, tmp_path / "map.tif")


def test_two_rasters_of_one_name_in_an_archive_are_told_apart(model, scenes, tmp_path):
    with ZipFile(tmp_path / "a.zip", "w") as archive:
        for day in range(2):
            archive.write(scenes[day].path, f"day{day}/cube.tif")
    for day in range(2):
        raster = f"/vsizip/{tmp_path}/a.zip/day{day}/cube.tif"
        assert detection_map(raster, model, tmp_path / "map.tif", skip_finished=True)


def test_a_campaign_passes_on_what_it_assumed(planted, model, tmp_path, log):
    counts = planted.variant("counts.tif", planted.cube * 1e4)
    (outcome,) = detection_maps([counts], model, tmp_path, progress=log.progress)
    assert any("multiplied by 0.0001" in text for text in outcome.assumptions)
    assert log.said("counts.tif: The raster is multiplied")


def test_a_cluster_under_another_python_is_refused(client, monkeypatch):
    versions = client.get_versions()
    versions["scheduler"]["host"]["python"] = "3.4.0.final.0"
    monkeypatch.setattr(client, "get_versions", lambda: versions)
    message = rf"is Python 3\.{sys.version_info[1]}, but the scheduler runs Python 3\.4,"
    with pytest.raises(BagsightError, match=message):
        check_installed(client)


def test_a_worker_of_another_version_refuses_its_task(client):
    with pytest.raises(BagsightError, match=r"needs Bagsight 0\.0\.1, but a worker has"):
        result_of(client.submit(run_task, b"", "0.0.1"))


@pytest.mark.parametrize("on_dask", [False, True])
def test_a_bad_scene_spares_the_rest_and_a_rerun_does_only_that(
    model, scenes, client, tmp_path, log, on_dask
):
    def run():
        given = client if on_dask else None
        return detection_maps(scenes, model, tmp_path / "maps", client=given, progress=log.progress)

    sound = (tmp_path / "line1.tif").read_bytes()
    (tmp_path / "line1.tif").write_bytes(b"not a raster")
    first = run()
    assert [one.status for one in first] == ["mapped", "failed", *["mapped"] * 4]
    assert "Cannot open the raster" in first[1].error
    assert log.warned("line1.tif: Cannot open")
    written = first[0].output.stat().st_mtime_ns

    (tmp_path / "line1.tif").write_bytes(sound)
    second = run()
    assert [one.status for one in second] == ["skipped", "mapped", *["skipped"] * 4]
    assert first[0].output.stat().st_mtime_ns == written
    for scene, outcome in zip(scenes, second):
        detection_map(scene, model, tmp_path / "one.tif")
        np.testing.assert_array_equal(read_map(outcome.output), read_map(tmp_path / "one.tif"))


def test_a_worker_with_another_raster_of_that_name_is_refused(planted, model, client, tmp_path):
    signatures = signatures_of([planted.raster.path])
    planted.variant("scene.tif", planted.cube)  # a copy, which has another time
    result_of(submit(client, partial(require_same, signatures)))
    planted.variant("scene.tif", planted.cube[::-1])
    with pytest.raises(BagsightError, match="not the same file as yours"):
        result_of(submit(client, partial(require_same, signatures)))


def test_a_campaign_survives_a_killed_worker(model, scenes, own_client, tmp_path):
    progress, killed = killing_a_worker(own_client, lambda done: done > 0)
    outcomes = detection_maps(
        scenes, model, tmp_path / "maps", client=own_client, progress=progress
    )
    assert killed
    for scene, outcome in zip(scenes, outcomes):
        detection_map(scene, model, tmp_path / "one.tif")
        np.testing.assert_array_equal(read_map(outcome.output), read_map(tmp_path / "one.tif"))
    assert len(list((tmp_path / "maps").iterdir())) == len(scenes)


def test_a_campaign_takes_names_relative_paths_and_a_library(scenes, client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    library = tmp_path / "library.csv"
    np.savetxt(library, np.c_[WAVELENGTHS, SPECTRA[0]], "%g", ",", header="nm,tarp", comments="")
    (outcome,) = detection_maps({"north": "line0.tif"}, library, "maps", client=client)
    assert (outcome.status, outcome.output) == ("mapped", tmp_path / "maps/north_map.tif")


@pytest.mark.parametrize(
    ("rasters", "options", "message"),
    [
        ([], {}, "no rasters"),
        ("a.tif", {}, "Give a list"),
        (["north/cube.img", "south/cube.img"], {}, "Several rasters are called cube"),
        (["a.tif", "a_map.tif"], {}, "would overwrite an input"),
        (["a.tif"], {"detector": "magic"}, "Unknown detector"),
    ],
)
def test_a_wrong_campaign_is_refused_at_once(
    model, tmp_path, monkeypatch, rasters, options, message
):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(BagsightError, match=message):
        detection_maps(rasters, model, tmp_path, **options)


def test_a_damaged_mosaic_is_named(planted, model, client, tmp_path):
    cube = np.tile(planted.cube, (20, 4, 1))
    raster = write_raster(tmp_path / "cut.tif", cube, WAVELENGTHS)
    with open(raster.path, "r+b") as file:

        def cut(done):
            if done >= 0.04:  # after the caller's own look at it
                file.truncate(cube.nbytes // 2)

        with pytest.raises(BagsightError, match=r"cut\.tif"):
            detection_map(raster, model, tmp_path / "m.tif", client=client, progress=Progress(cut))
    assert not (tmp_path / "m.tif").exists()


@pytest.fixture
def empty_cluster(can_cluster):
    address = "127.0.0.1"
    with (
        LocalCluster(n_workers=0, host=address, dashboard_address=f"{address}:0") as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield cluster, client


def test_a_cluster_with_no_workers_says_so_and_can_be_cancelled(empty_cluster, log):
    progress = replace(log.progress, is_cancelled=lambda: log.warned("has no workers"))
    with pytest.raises(Cancelled), progress.running():
        result_of(submit(empty_cluster[1], int), patience=0.2)


def test_a_lost_scheduler_is_a_plain_error(empty_cluster):
    cluster, client = empty_cluster
    progress = Progress(warn=lambda _: cluster.close())
    with pytest.raises(BagsightError, match="scheduler was lost"), progress.running():
        result_of(submit(client, int), patience=0.2)


def test_a_worker_without_bagsight_is_named(planted, model, empty_cluster, tmp_path):
    cluster, client = empty_cluster
    command = [sys.executable, "-I", "-m", "distributed.cli.dask_worker", cluster.scheduler_address]
    options = ["--no-nanny", "--no-dashboard", "--host", "127.0.0.1"]
    with subprocess.Popen([*command, *options], cwd=tmp_path) as worker:
        try:
            client.wait_for_workers(1, timeout=60)
            with pytest.raises(BagsightError, match=r"the worker .* No module named 'bagsight'"):
                detection_map(planted.raster, model, tmp_path / "m.tif", client=client)
        finally:
            worker.kill()


def test_an_address_with_no_scheduler_is_refused(can_cluster):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for address in (f"tcp://127.0.0.1:{closed.getsockname()[1]}", "nonsense://", " "):
            with pytest.raises(BagsightError, match="Cannot reach"), connect(address, timeout=0.5):
                pass
