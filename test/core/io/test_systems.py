"""What differs between systems, and what must never be told. `./dev test-windows` runs it too."""

import json
import os
import sys
from contextlib import nullcontext
from pathlib import Path

import pytest
import rasterio
from bagsight.core.errors import BagsightError
from bagsight.core.io import paths
from bagsight.core.io.library import read_library
from bagsight.core.io.output import Outputs
from bagsight.core.workflows import LearnOptions, detection_map, find_targets, read_model
from bagsight.test import libraries
from bagsight.test.faults import contents, disk_full_at

MEAN = LearnOptions("mean")


def test_outputs_change_together_or_not_at_all(tmp_path):
    for name in ("a.tif", "a.tif.ovr", "c"):
        (tmp_path / name).write_text("old")
    before = contents(tmp_path)

    def run():
        with Outputs() as outputs:
            drafts = [outputs.claim(tmp_path / name) for name in ("a.tif", "b", "c")]
            for draft in drafts:
                draft.write_text("new")
            outputs.release = lambda replaced: nullcontext(drafts[-1].path.unlink())

    with pytest.raises(BagsightError, match="Cannot write"):
        run()
    assert contents(tmp_path) == before


@pytest.mark.skipif(sys.platform != "win32", reason="only Windows locks open files")
def test_an_open_output_keeps_all_the_old_ones(planted, tmp_path):
    out = tmp_path / "out"
    job = {"output_map": out / "m.tif", "output_model": out / "m.json"}
    find_targets(planted.raster, planted.labels, MEAN, **job)
    before = contents(out)
    for path in job.values():
        with path.open(), pytest.raises(BagsightError, match=path.name):
            find_targets(planted.raster, planted.labels, LearnOptions("mi-ace"), **job)
        assert contents(out) == before


def test_a_folder_that_cannot_be_written_is_refused_at_the_first_try(tmp_path, monkeypatch):
    tries = []

    def refuse(path, *_, **__):
        tries.append(path)
        raise PermissionError(13, "Access is denied", path)

    monkeypatch.setattr(os, "mkdir", refuse)
    monkeypatch.setattr(Path, "mkdir", refuse)  # which in Python 3.9 has its own copy
    with pytest.raises(BagsightError, match="Access is denied"), Outputs() as outputs:
        outputs.claim(tmp_path / "a")
    assert len(tries) <= 2


def test_a_draft_has_its_folders_usual_rights(tmp_path):
    (tmp_path / "usual").mkdir()
    with Outputs() as outputs:
        draft = outputs.claim(tmp_path / "a")
        draft.write_text("")
        for folder in draft.path.parents[0], draft.path.parents[1]:
            assert folder.stat().st_mode == (tmp_path / "usual").stat().st_mode


def test_paths_of_any_length_work(planted, tmp_path):
    deep = tmp_path.joinpath(*["a long name with #, % and é in it" + "x" * 40] * 4)
    paths.unlimited(deep).mkdir(parents=True)
    for file in (Path(planted.raster.path), Path(libraries.geopackage(tmp_path))):
        paths.unlimited(deep / file.name).write_bytes(file.read_bytes())
    raster = deep / Path(planted.raster.path).name
    find_targets(raster, planted.labels, MEAN, output_model=deep / "m.json")
    detection_map(raster, deep / "m.json", deep / "map.tif")
    assert paths.unlimited(deep / "map.tif").is_file()
    assert read_library(deep / file.name).names == read_library(file).names


def test_sqlite_is_given_no_host_for_a_share(monkeypatch):
    monkeypatch.setattr(os.path, "abspath", str)
    assert paths.sqlite_address(r"\\server\share\a.gpkg") == "file:%5C%5Cserver%5Cshare%5Ca.gpkg"
    monkeypatch.setattr(sys, "platform", "win32")
    assert str(paths.unlimited(r"\\server\share" + "\\x" * 99)).startswith(r"\\?\UNC\server\share")


def test_a_full_disk_is_called_so(planted, tmp_path):
    model = find_targets(planted.raster, planted.labels, MEAN).model
    with disk_full_at(3000), pytest.raises(BagsightError, match="the disk is full") as failure:
        detection_map(planted.raster, model, tmp_path / "map.tif")
    assert "TIFF" not in str(failure.value)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda model: model.pop("ensemble"), "has no 'ensemble'"),
        (lambda model: model["ensemble"]["space"]["roughness"][3].pop(), "'roughness' is not a"),
        (lambda model: model["ensemble"].update(materials=[3]), "a part of it has the wrong form"),
    ],
)
def test_damage_to_an_automatic_model_is_named(spoil, cause, tmp_path):
    model = json.loads((Path(__file__).parents[2] / "samples/model-v2-auto.json").read_text())
    spoil(model)
    (tmp_path / "m.json").write_text(json.dumps(model))
    with pytest.raises(BagsightError, match=f"is damaged: .*{cause}.* Learn it again"):
        read_model(tmp_path / "m.json")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux counts a process's reads")
def test_vsi_cache_reads_no_more_bytes(planted, tmp_path):
    def bytes_read():
        return int(Path("/proc/self/io").read_text().split()[1])

    model = find_targets(planted.raster, planted.labels, MEAN).model
    raster, counts = planted.variant("wide.tif", planted.cube.repeat(8, 0).repeat(8, 1)), []
    for setting in (False, False, True):
        with rasterio.Env(VSI_CACHE=setting, VSI_CACHE_SIZE=100_000):
            start = bytes_read()
            detection_map(raster, model, tmp_path / f"{len(counts)}.tif", background="scene")
            counts.append(bytes_read() - start)
    assert counts[2] < 1.1 * counts[1]
