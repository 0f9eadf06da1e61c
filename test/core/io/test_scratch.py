"""Temporary files do not outlast a killed run for long."""

import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

import pytest
from bagsight.core.io.output import Outputs
from bagsight.core.io.scratch import clear_abandoned, temporary_folder

HOLDER = """
import sys
from bagsight.core.io.output import Outputs
with Outputs() as outputs:
    outputs.scratch("map.tif").write_text("scores")
    outputs.claim(sys.argv[1]).write_text("draft")
    print(flush=True)
    sys.stdin.read()
"""


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    (folder := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    monkeypatch.setenv("TMPDIR", str(folder))
    return folder


def test_any_later_run_clears_up_after_a_killed_one_and_not_a_live_one(temporary, tmp_path):
    def left_after_a_run():
        with Outputs() as outputs:
            outputs.claim(tmp_path / "other.txt").write_text("")
        return sorted(path.name for path in tmp_path.glob("**/.bagsight-*/*/*"))

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLDER, tmp_path / "a.txt"], **pipes) as child:
        child.stdout.readline()
        assert left_after_a_run() == ["a.txt", "map.tif"]
        child.kill()
    assert left_after_a_run() == []
    assert [*temporary.iterdir()] == []


@pytest.mark.parametrize("files", [[], ["lock.new"], ["lock.free", "draft"]])
def test_a_run_killed_while_it_made_or_cleared_a_folder_leaves_nothing(tmp_path, files):
    with temporary_folder(tmp_path) as folder:
        pass
    folder.mkdir()
    for name in files:
        (folder / name).touch()
    clear_abandoned(tmp_path)
    assert [*tmp_path.iterdir()] == []


def test_runs_that_start_together_never_lose_their_folders(tmp_path):
    def run(number):
        with temporary_folder(tmp_path) as folder:
            (folder / "draft").write_text(str(number))
            clear_abandoned(tmp_path)
            return int((folder / "draft").read_text())

    with ThreadPoolExecutor(4) as pool:
        assert [*pool.map(run, range(400))] == [*range(400)]
    clear_abandoned(tmp_path)
    assert [*tmp_path.iterdir()] == []


@pytest.mark.skipif(sys.platform == "win32", reason="Windows needs neither call")
@pytest.mark.parametrize("call", ["fcntl.flock", "os.rename"])
def test_a_drive_that_cannot_lock_or_rename_an_open_file_will_do(tmp_path, monkeypatch, call):
    def refuse(*_):
        raise OSError("Operation not supported")

    monkeypatch.setattr(call, refuse)
    with temporary_folder(tmp_path) as folder:
        clear_abandoned(tmp_path)
        assert folder.is_dir()
    assert [*tmp_path.iterdir()] == []


def test_another_machines_folder_goes_only_once_it_is_idle(temporary):
    (folder := temporary / ".bagsight-elsewhere-1.part").mkdir()
    (folder / "lock").touch()
    for is_idle in (False, True):
        with Outputs():
            assert folder.exists() != is_idle
        for path in temporary.rglob("*"):
            os.utime(path, (0, 0))
