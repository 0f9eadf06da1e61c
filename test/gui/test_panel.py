"""What the panel did in the real QGIS window, under the mouse and keys of `panel_runs.py`."""

import json
import os
import shlex
import shutil
import subprocess
from pathlib import Path

import geopandas
import numpy as np
import pytest
from bagsight.core.workflows import example_scene
from bagsight.test.scenes import read_map
from bagsight.tools.window import run_in_window


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("panel")
    shutil.copy(Path(__file__).parents[1] / "samples/panel-v1.qgz", folder)
    example_scene(folder / "scene.tif")  # that project's raster
    run_in_window(Path(__file__).with_name("panel_runs.py"), folder)
    return folder


@pytest.fixture
def seen(folder):
    return json.loads((folder / "seen.json").read_text())


def test_qgis_starts_without_the_panel_and_its_libraries(seen):
    assert seen["at start"] == []


def test_a_click_is_a_pixel_or_its_circle_and_a_lasso_its_inside(seen):
    exact, rough, look_alike, lasso = seen["gestures"]
    assert (exact, look_alike) == (["target", None, 1], ["background", "rejected", 1])
    assert rough == ["car", None, pytest.approx(43, abs=4)]  # all that a circle of 3 m touches
    assert lasso == ["background", None, 100]
    assert seen["circle"] == pytest.approx(9 * np.pi, rel=0.01)
    assert seen["classes"] == ["car", "target"]


def test_a_right_click_erases_and_undo_brings_back(seen):
    assert (seen["erased"], seen["undone"]) == (seen["gestures"][:3], seen["gestures"])
    assert seen["emptied"] == [[], None, ["That is off the raster. Mark a place on it."]]


def test_a_layer_keeps_its_labels_and_what_is_left_out_is_named(seen):
    marks, (message,) = seen["lossy layer"]
    assert marks == [["background", None, 1]]
    assert all(words in message for words in ("1 of the 3", "'far'", "'blank'"))


def test_a_class_cannot_be_called_no(seen):
    name, (message,) = seen["refused"]
    assert (name, "another name" in message) == ("target", True)


def test_the_live_map_rings_every_target_and_flags_the_mistaken_point(seen, tmp_path):
    _, truth = example_scene(tmp_path / "scene.tif")
    assert sorted(seen["rings"][:16]) == sorted(truth.get_coordinates().to_numpy().tolist())
    assert seen["flagged"] == [False] * 6 + [True]
    assert seen["status"].startswith("1 mark disagrees")
    assert seen["hidden"] == []


def test_the_plot_names_the_pixel_under_the_cursor(seen):
    assert seen["plot"] == [pytest.approx(0.7, abs=0.1), "tarp"]


def test_it_fits_a_small_screen(seen):
    assert (seen["window"], seen["scrolls"]) == ([1366, 728], [0, 0])


def test_keys_step_through_the_list_and_the_map_follows(seen):
    shown = np.array(seen["review"])
    np.testing.assert_allclose(shown[:, 2:], shown[:, :2], atol=0.01)
    assert len(np.unique(shown[:4], axis=0)) == 4
    np.testing.assert_allclose(shown[4:], shown[[2, 1]], atol=0.01)
    assert (seen["verdicts"], seen["bags"], seen["chip"]) == (["confirmed"], [7, 8], True)
    assert not seen["snapping"]  # which is QGIS's own use of S


def test_the_list_can_be_ordered_by_what_it_would_teach(seen):
    best, teaching = seen["orders"]
    assert best != teaching
    assert sorted(best) == sorted(teaching)


def test_the_copied_command_gives_what_the_button_did_without_loading_the_panel(seen, folder):
    traced = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    run = subprocess.run(shlex.split(seen["command"]), check=True, capture_output=True, env=traced)
    assert b"bagsight.plugin" in run.stderr
    assert b"bagsight.gui" not in run.stderr
    button, command = folder / "bagsight-1", folder / "bagsight-2"
    assert {"waypoints.gpx", "model.json", "report.html"} < {one.name for one in button.iterdir()}
    np.testing.assert_array_equal(read_map(button / "map.tif"), read_map(command / "map.tif"))
    lists = [geopandas.read_file(one / "detections.gpkg") for one in (button, command)]
    assert lists[0].equals(lists[1])
    assert [*lists[0]["review"].dropna()] == ["confirmed"]
    assert {"Detections (Example scene)", "Detection map (Example scene)"} < {*seen["layers"]}


def test_marks_and_verdicts_come_back_with_the_project(seen):
    assert seen["closed"] == [0, True]
    assert seen["restored"] == seen["saved"]
    assert (len(seen["saved"]), seen["without panel"]) == (8, 7)


def test_a_project_of_the_first_format_opens_whole_and_teaches(seen):
    assert seen["released"] == [
        ["Marks", "bâche", None, 1, 500181.5, 4999981.5],
        ["Marks", "bâche", None, 1, 500056.5, 4999852.5],
        ["Marks", "bâche", None, 21, 500156.5, 4999909.5],
        ["Marks", "background", "rejected", 1, 500060.5, 4999820.5],
        ["Marks", "background", None, 100, 500085, 4999825],
        ["Verdicts", "bâche", "confirmed", 1, 500079.5, 4999853.5],
        ["Verdicts", "bâche", "rejected", 1, 500115.5, 4999918.5],
    ]
    assert seen["released classes"] == ["bâche"]
    assert seen["released complaints"] == []


def test_a_click_lands_on_its_pixel_in_another_crs(seen):
    aimed, marked = seen["in degrees"]
    assert marked == pytest.approx(aimed, abs=0.01)


def test_it_outlives_removed_layers_and_unloads_in_mid_run(seen):
    assert (seen["without marks"], seen["without raster"]) == (None, [None, 0])
    assert (seen["complaints"], seen["unloaded"]) == ([], [0, 0])
