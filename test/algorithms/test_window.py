"""What the real QGIS window shows, after `window_runs.py` has used its dialogs."""

import json
from collections import Counter
from pathlib import Path

import pytest
from bagsight.core.data import style
from bagsight.processing_provider.provider import ALGORITHMS
from bagsight.tools.window import run_in_window
from qgis.core import Qgis


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("window")
    run_in_window(Path(__file__).with_name("window_runs.py"), folder)
    return folder


@pytest.fixture
def seen(folder):
    return json.loads((folder / "seen.json").read_text())


def names(layers):
    return [layer["name"] for layer in layers]


def test_the_example_scene_loads_under_its_points(seen):
    assert names(seen["example"]) == ["GPS points", "True targets", "Example scene"]
    assert seen["example"][2]["renderer"] == "multibandcolor"


@pytest.mark.parametrize("run", [0, 1])
def test_each_of_two_runs_loads_named_styled_layers_in_order(seen, run):
    detections, bags, scores = layers = seen["runs"][run]
    titles = "Detections", "Diagnosed bags", "Detection map"
    assert names(layers) == [f"{title} (Example scene){', run 2' * run}" for title in titles]
    assert Counter(detections["classes"]) == {"Likely": 17, "Doubtful": 2}
    assert (detections["label"], detections["widgets"]["review"]) == ("rank", "ValueMap")
    assert bags["classes"] == ["Positive"] * 6 + ["Positive, looks empty"]
    # The targets are 16 pixels of 40,000, and score from 0.5; the background stays under 0.35.
    assert scores["stops"] == pytest.approx([0, 0.23, 0.4, 0.71], abs=0.03)


def test_a_rerun_switches_the_last_runs_layers_off(seen):
    outputs, example = names(seen["runs"][1]), names(seen["example"])
    if Qgis.versionInt() < 34400:  # which loads them just above the selected layer, the scene
        assert seen["shown"] == example[:2] + outputs + example[2:]
    else:
        assert seen["shown"] == outputs + example


def test_the_canvas_draws_them_and_the_imagery_shows_through(seen):
    assert style.DETECTION in seen["colours"]
    assert seen["runs"][1][2]["opacities"] == [0, 0, 230, 255]


def test_classes_and_spectra_are_offered_in_drop_downs(seen):
    offered = seen["drop-downs"]
    assert offered["class"] == [["field", "road", "water", "wood"], "water"]
    assert offered["spectra"] == [["target", "background_1"], "background_1 | target"]
    assert offered["kept"] == [[], "#2"]
    assert "POSITIVE_VALUE" in offered["in a model"]


def test_each_raster_gets_a_class_map_with_a_legend(seen):
    assert sorted(names(seen["lines"])) == ["Class map (1-scene)", "Class map (2-scene)"]
    assert seen["lines"][1]["classes"] == ["no class", "field", "road", "water", "wood"]


def test_the_report_says_what_its_command_lacks(seen):
    assert "BAGS was a temporary layer" in seen["report"]


def test_verdicts_that_are_not_yet_saved_are_fed_back(seen):
    classes = Counter(seen["reviewed"][0]["classes"])
    assert (classes["Confirmed"], classes["Rejected"], classes["Likely"]) == (1, 1, 15)


def test_a_loaded_file_shows_the_run_that_replaced_it(seen):
    assert [len(layer["classes"]) for layer in seen["same file"]] == [5]


def test_the_example_model_loads_its_outputs_styled(seen):
    detections, scores = seen["model"]
    assert names(seen["model"]) == ["Detections", "Map"]
    assert (detections["classes"].count("Likely"), scores["renderer"]) == (
        17,
        "singlebandpseudocolor",
    )


def test_every_algorithm_runs_as_a_batch(seen, folder):
    batches = seen["batches"]
    assert set(batches) == {algorithm.NAME for algorithm in ALGORITHMS}
    assert sorted(names(batches["findtargets"])) == ["1-found", "2-found"]
    assert [layer["classes"] for layer in batches["extractdetections"]] == [["Likely"] * 7] * 2
    assert [layer["classes"] for layer in batches["score"]] == [["Found"] * 16] * 2
    assert [layer["stops"][-1] for layer in batches["unmix"]] == [1, 1]
    assert [layer["renderer"] for layer in batches["applyemil"]] == ["RuleRenderer"] * 2
    assert [layer["classes"] for layer in batches["identify"]] == [["target"] * 5] * 2
    assert len(list(folder.glob("?-score.html"))) == 2
