"""Outputs under a kill, a full disk and other runs."""

import errno
import os
import subprocess
import sys

import pytest
from bagsight.core.data.options import LearnOptions
from bagsight.core.errors import BagsightError
from bagsight.core.io.cells import as_cell
from bagsight.core.io.output import Outputs
from bagsight.core.report.jobs import Report
from bagsight.core.workflows import detection_map, find_targets, learn_signature
from bagsight.test.faults import KILL, contents, disk_full_at

MEAN = LearnOptions("mean")
KILLED_MAP = """
import os, signal, sys
from pathlib import Path
from bagsight.core.data.sources import RasterSource
from bagsight.core.progress import Progress
from bagsight.core.workflows import detection_map

raster, model, output = sys.argv[1:]

def show(done):
    if done > 0.7 and any(Path(output).parent.glob("*/*/*.tif")):
        os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))

detection_map(RasterSource(raster), model, output, block_pixels=100, progress=Progress(show))
"""


@pytest.fixture
def out(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out"


def test_a_kill_keeps_the_old_map_and_a_rerun_clears_up(planted, tmp_path, out):
    model, path = tmp_path / "model.json", out / "карта [1].tif"
    learn_signature(planted.raster, planted.labels, output=model)
    path.write_text("old")
    child = subprocess.run([sys.executable, "-c", KILLED_MAP, planted.raster.path, model, path])
    assert abs(child.returncode) == KILL
    assert path.read_text() == "old"
    (left,) = set(out.iterdir()) - {path}
    assert left.name.startswith(".bagsight-")
    detection_map(planted.raster, model, path)
    assert list(out.iterdir()) == [path]
    assert planted.found_in(path)


@pytest.mark.parametrize(
    "other",
    ["b.txt", "a.txt.txt", "[a].txt" if sys.platform == "win32" else "*.txt", "名" * 80 + ".txt"],
)
def test_runs_that_share_a_folder_leave_each_other_alone(out, other):
    with Outputs() as first:
        first.claim(out / "a.txt").write_text("first")
        with Outputs() as second:
            second.claim(out / other).write_text("second")
    assert contents(out) == {"a.txt": b"first", other: b"second"}


def test_of_two_runs_with_one_output_the_last_to_end_stands_whole(out):
    with Outputs() as earlier:
        earlier.claim(out / "a.txt").write_text("earlier")
        with Outputs() as later:
            later.claim(out / "a.txt").write_text("later")
        assert (out / "a.txt").read_text() == "later"
    assert contents(out) == {"a.txt": b"earlier"}


def test_every_file_is_on_the_disk_before_any_is_replaced(out, monkeypatch):
    for name in ("a.shp", "a.dbf", "a.qix"):
        (out / name).write_text("old")
    seen = []
    monkeypatch.setattr(os, "fsync", lambda file: seen.append((out / "a.shp").read_text()))
    with Outputs() as outputs:
        draft = outputs.claim(out / "a.shp")
        draft.write_text("shapes")
        draft.beside("a.dbf").write_text("table")
    assert seen == ["old", "old"]
    assert contents(out) == {"a.shp": b"shapes", "a.dbf": b"table"}


def test_a_failure_to_reach_the_disk_keeps_the_old_file(out, monkeypatch):
    def fail(file):
        raise OSError(errno.ENOSPC, "No space left on device")

    (out / "a.txt").write_text("old")
    monkeypatch.setattr(os, "fsync", fail)
    no_space = r"write '[^']*out.a\.txt': No space left"
    with pytest.raises(BagsightError, match=no_space), Outputs() as outputs:
        outputs.claim(out / "a.txt").write_text("new")
    assert contents(out) == {"a.txt": b"old"}


@pytest.mark.parametrize("output", ["output", "output_spectra", "report"])
def test_a_full_disk_keeps_the_old_model_spectra_or_report(planted, out, output):
    (path := out / "kept").write_text("old")
    value = Report(path) if output == "report" else path
    learn_signature(planted.raster, planted.labels, MEAN, **{output: value})
    before = contents(out)
    with (
        pytest.raises(BagsightError, match=r"Cannot write '.*kept': File too large.*free space"),
        disk_full_at(len(before["kept"]) // 2),
    ):
        learn_signature(planted.raster, planted.labels, MEAN, **{output: value})
    assert contents(out) == before


def test_a_full_disk_names_the_output_that_met_it(planted, out):
    model = r"write '[^']*out.model\.json': File too large"
    others = {"output": out / "model.json", "report": Report(out / "report.html")}
    with pytest.raises(BagsightError, match=model), disk_full_at(500):
        learn_signature(planted.raster, planted.labels, MEAN, **others)
    others["output_model"] = others.pop("output")
    with pytest.raises(BagsightError, match=r"write '[^']*out.map\.tif':"), disk_full_at(500):
        find_targets(planted.raster, planted.labels, MEAN, output_map=out / "map.tif", **others)
    assert contents(out) == {}


def test_an_input_is_known_by_any_of_its_names(out):
    (scene := out / "scene.tif").write_text("input")
    os.link(scene, out / "hard.tif")
    (out / "soft.tif").symlink_to(scene)
    is_lost = sys.platform == "win32" and not (out / "soft.tif").exists()  # as under Wine
    links = ["hard.tif"] if is_lost else ["hard.tif", "soft.tif"]
    for name in (*links, "../out/scene.tif"):
        input_first, output_first = Outputs(), Outputs()
        input_first.protect([scene])
        with pytest.raises(BagsightError, match="would overwrite an input"):
            input_first.claim(out / name)
        output_first.reserve(out / name)
        with pytest.raises(BagsightError, match="would overwrite an input"):
            output_first.protect([scene])
    with pytest.raises(BagsightError, match="would overwrite another output"):
        output_first.claim(out / "hard.tif")


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", "\r=1", "-", "-inf"])
def test_a_formula_becomes_text(text):
    assert as_cell(text) == f"'{text}"


@pytest.mark.parametrize("text", ["", "roof", "a=b", "-1", "+2.5", "-0,5", "-1e-3", "'=1"])
def test_other_text_and_numbers_stay(text):
    assert as_cell(text) == text


def test_nothing_is_appended_until_every_draft_has_passed(out):
    appended = []

    def run(is_written):
        with Outputs() as outputs:
            outputs.write_directly(lambda: appended.append(is_written))
            draft = outputs.claim(out / "a.txt")
            if is_written:
                draft.write_text("new")

    with pytest.raises(BagsightError, match="it was not written"):
        run(is_written=False)
    run(is_written=True)
    assert appended == [True]
