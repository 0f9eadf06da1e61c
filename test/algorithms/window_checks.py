"""What QGIS shows after its dialogs have run. `test_window.py` runs these checks in its window."""

from collections import Counter
from functools import cache
from itertools import product
from pathlib import Path
from types import SimpleNamespace

import pytest
from bagsight.core.data import style
from bagsight.processing_provider.provider import ALGORITHMS
from bagsight.test.deliveries import reflectance, write
from bagsight.tools.window.driving import click_run, layers_named, log_of, open_dialog, wait
from bagsight.tools.window.tutorial import MODEL
from processing.gui.BatchAlgorithmDialog import BatchAlgorithmDialog
from processing.modeler.ModelerParametersDialog import ModelerParametersDialog
from qgis import processing
from qgis.core import (
    Qgis,
    QgsApplication,
    QgsProcessingModelAlgorithm,
    QgsProject,
    QgsRasterLayer,
    QgsRenderContext,
)
from qgis.PyQt.QtWidgets import QComboBox, QDialogButtonBox
from qgis.utils import iface

# Each batch has two rows, whose files start with 1- and 2-. Outputs that are not named are skipped.
BATCHES = {
    "examplescene": {
        "OUTPUT": "scene.tif",
        "OUTPUT_BAGS": "gps.gpkg",
        "OUTPUT_TRUTH": "truth.shp",
        "OUTPUT_COVER": "cover.gpkg",
        "OUTPUT_PLOTS": "plots.gpkg",
    },
    "findtargets": {
        "INPUT": "scene.tif",
        "BAGS": "gps.gpkg",
        "TOP_N": 5,
        "METHOD": "mi-ace",
        "OUTPUT": "found.gpkg",
    },
    "learnsignature": {
        "INPUT": "scene.tif",
        "BAGS": "gps.gpkg",
        "POSITION_ERROR": 4,
        "METHOD": "mi-ace",
        "OUTPUT": "model.json",
        "OUTPUT_SPECTRA": "spectra.csv",
    },
    "classify": {
        "INPUT": "scene.tif",
        "BAGS": "cover.gpkg",
        "LABEL_FIELD": "class",
        "OUTPUT": "cover.tif",
        "OUTPUT_MODEL": "cover.json",
    },
    "classmap": {
        "INPUT": "scene.tif",
        "MODEL": "cover.json",
        "MIN_AREA": 0.01,
        "OUTPUT": "sieved.tif",
        "OUTPUT_POLYGONS": "patches.gpkg",
        "OUTPUT_CERTAINTY": "certainty.tif",
    },
    "percentcover": {
        "INPUT": "scene.tif",
        "BAGS": "plots.gpkg",
        "COVER_FIELD": "wood",
        "OUTPUT": "wood.tif",
        "OUTPUT_MODEL": "wood.json",
    },
    "covermap": {"INPUT": "scene.tif", "MODEL": "wood.json", "OUTPUT": "again.tif"},
    "searchlibrary": {
        "INPUT": "scene.tif",
        "LIBRARY": "spectra.csv",
        "SPECTRA": "target",
        "OUTPUT": "sought.gpkg",
    },
    "anomalies": {"INPUT": "scene.tif", "TOP_N": 3, "OUTPUT": "odd.gpkg"},
    "identify": {
        "INPUT": "scene.tif",
        "DETECTIONS": "found.gpkg",
        "LIBRARY": "spectra.csv",
        "OUTPUT": "named.gpkg",
    },
    "detectionmap": {"INPUT": "scene.tif", "MODEL": "model.json", "OUTPUT": "map.tif"},
    "targetlist": {
        "INPUT": "scene.tif",
        "MODEL": "model.json",
        "KEEP": "likely",
        "OUTPUT": "a.gpkg",
    },
    "extractdetections": {"INPUT": "map.tif", "TOP_N": 7, "OUTPUT": "list.gpkg"},
    "score": {
        "INPUT": "map.tif",
        "TRUTH": "truth.shp",
        "OUTPUT_TRUTH": "scored.gpkg",
        "REPORT": "score.html",
    },
    "importproduct": {"INPUT": "red.tif", "OUTPUT": "stack.tif"},
    "drawsample": {"INPUT": "cover.tif", "OUTPUT": "sample.gpkg"},
    "estimate": {
        "INPUT": "cover.tif",
        "SAMPLE": "sample.gpkg",
        "ANSWER_FIELD": "stratum",
        "OUTPUT": "estimates.csv",
    },
    "unmix": {"INPUT": "scene.tif", "MODEL": "model.json", "OUTPUT": "shares.tif"},
    "trainemil": {
        "INPUT": "scene.tif",
        "BAGS": "gps.gpkg",
        "POSITION_ERROR": 4,
        "LAMBDA": 2,
        "OUTPUT": "emil.json",
    },
    "applyemil": {
        "INPUT": "scene.tif",
        "MODEL": "emil.json",
        "BAGS": "gps.gpkg",
        "OUTPUT_BAGS": "classes.gpkg",
    },
}


def described(layer):
    renderer = layer.renderer()
    if renderer is None:
        return {"name": layer.name()}
    seen = {"name": layer.name(), "renderer": renderer.type()}
    if isinstance(layer, QgsRasterLayer):
        if renderer.type() == "singlebandpseudocolor":
            items = renderer.shader().rasterShaderFunction().colorRampItemList()
            seen["stops"] = [item.value for item in items]
            seen["opacities"] = [item.color.alpha() for item in items]
        elif renderer.type() == "paletted":
            seen["classes"] = [entry.label for entry in renderer.classes()]
        return seen
    context = QgsRenderContext()
    titles = {item.ruleKey(): item.label() for item in renderer.legendSymbolItems()}
    renderer.startRender(context, layer.fields())
    seen["classes"] = []
    for feature in layer.getFeatures():
        context.expressionContext().setFeature(feature)
        keys = renderer.legendKeysForFeature(feature, context)
        seen["classes"] += [titles[key] for key in keys if key in titles]
    renderer.stopRender(context)
    seen["label"] = layer.labelsEnabled() and layer.labeling().settings().fieldName
    seen["widgets"] = {f.name(): f.editorWidgetSetup().type() for f in layer.fields()}
    return seen


def loaded_by(action):
    """Describe the layers that an action adds, from the top down."""
    before = set(QgsProject.instance().mapLayers())
    action()
    order = QgsProject.instance().layerTreeRoot().layerOrder()
    return [described(layer) for layer in order if layer.id() not in before]


def review(layer, verdicts):
    layer.startEditing()
    for feature in layer.getFeatures():
        column = layer.fields().lookupField("review")
        layer.changeAttributeValue(feature.id(), column, verdicts.get(feature["rank"]))


def run_batch(name, rows):
    dialog = BatchAlgorithmDialog(
        QgsApplication.processingRegistry().createAlgorithmById(f"bagsight:{name}")
    )
    dialog.show()
    panel = dialog.mainWidget()
    panel.addRow(len(rows) - panel.batchRowCount())
    panel.checkLoadLayersOnCompletion.setChecked(True)
    for row, values in enumerate(rows):
        for key, value in values.items():
            column = panel.parameter_to_column[key]
            if dialog.algorithm().parameterDefinition(key).isDestination():
                panel.tblParameters.cellWidget(row + 1, column).setValue(str(Path(value).resolve()))
            else:
                panel.wrappers[row][column].setParameterValue(value, dialog.processingContext())
    run = dialog.buttonBox().button(QDialogButtonBox.StandardButton.Ok)
    run.click()
    while "Batch execution completed" not in log_of(dialog):
        assert not dialog.messageBar().currentItem(), dialog.messageBar().currentItem().text()
        wait(0.05)
    assert log_of(dialog).count("correctly executed") == len(rows), log_of(dialog)
    dialog.close()


def files_of(job):
    return {key: value for key, value in job.items() if "." in str(value)}


@cache
def batch(name):
    """Run an algorithm's batch, after those that make its inputs. Describe what it loads."""
    job = BATCHES[name]
    inputs = {file for key, file in files_of(job).items() if not key.startswith("OUTPUT")}
    for other, settings in BATCHES.items():
        if any(key.startswith("OUTPUT") and file in inputs for key, file in settings.items()):
            batch(other)
    if name == "importproduct":
        for number, band in product((1, 2), ("red", "green", "nir")):
            write(Path(f"{number}-{band}.tif"), reflectance(len(band))[0], "float32")
    rows = []
    for number in (1, 2):
        files = {k: str(Path(f"{number}-{file}").resolve()) for k, file in files_of(job).items()}
        seed = {} if "INPUT" in job else {"SEED": number}
        rows.append(job | files | seed)
    return loaded_by(lambda: run_batch(name, rows))


def choose(dialog, name, *rows):
    """Pick some rows of a drop-down. Return all that it offers, and the parameter's value."""
    wait(0.01)
    wrapper = dialog.mainWidget().wrappers[name]
    box = wrapper.wrappedWidget() or wrapper.widget
    for row in rows:
        box.setCurrentIndex(row)
        box.activated.emit(row)
    offered = [box.itemText(row) for row in range(1, box.count())]
    return offered, dialog.createProcessingParameters()[name]


def names(layers):
    return [layer["name"] for layer in layers]


@pytest.fixture(scope="module")
def example():
    return loaded_by(lambda: click_run(open_dialog("examplescene")))


@pytest.fixture
def given(example):
    return {"INPUT": layers_named("Example scene")[0], "BAGS": layers_named("GPS points")[0]}


@pytest.fixture(scope="module")
def runs(example):
    """Run one dialog of "Find targets" twice. Note what each run returns, and what it loads."""
    scene, points = layers_named("Example scene")[0], layers_named("GPS points")[0]
    dialog = open_dialog("findtargets", INPUT=scene, BAGS=points)
    results = []
    layers = [loaded_by(lambda: results.append(click_run(dialog))) for _ in range(2)]
    return SimpleNamespace(results=results, layers=layers, dialog=dialog)


@pytest.fixture
def scene():
    batch("examplescene")
    return layers_named("1-scene")[0]


def test_the_example_scene_loads_under_its_points(example):
    assert names(example) == ["GPS points", "True targets", "Example scene"]
    assert example[2]["renderer"] == "multibandcolor"


def test_each_of_two_runs_loads_named_styled_layers_in_order(runs):
    titles = "Detections", "Diagnosed bags", "Detection map"
    for layers, ending in zip(runs.layers, ("", ", run 2")):
        assert names(layers) == [f"{title} (Example scene){ending}" for title in titles]
        detections, bags, scores = layers
        assert Counter(detections["classes"]) == {"Likely": 16}
        assert (detections["label"], detections["widgets"]["review"]) == ("rank", "ValueMap")
        assert bags["classes"] == ["Positive"] * 6 + ["Positive, looks empty"]
        # The targets are 16 pixels of 40,000, and score from 0.5; the background stays under 0.35.
        assert scores["stops"] == pytest.approx([0, 0.23, 0.4, 0.71], abs=0.03)


def test_a_rerun_switches_the_last_runs_layers_off(example, runs):
    shown = [one.name() for one in QgsProject.instance().layerTreeRoot().checkedLayers()]
    outputs, inputs = names(runs.layers[1]), names(example)
    if Qgis.versionInt() < 34400:  # which loads them just above the selected layer, the scene
        assert shown == inputs[:2] + outputs + inputs[2:]
    else:
        assert shown == outputs + inputs


def test_the_canvas_draws_them_and_the_imagery_shows_through(runs):
    picture = iface.mapCanvas().grab().toImage()
    points = product(range(picture.width()), range(0, picture.height(), 2))
    assert style.DETECTION in {picture.pixelColor(x, y).name() for x, y in points}
    assert runs.layers[1][2]["opacities"] == [0, 0, 230, 255]


def test_the_report_says_what_its_command_lacks(runs):
    assert "BAGS was a temporary layer" in Path(runs.results[1]["REPORT"]).read_text()


def test_verdicts_that_are_not_yet_saved_are_fed_back(given, runs):
    detections = layers_named("Detections (Example scene)")[0]
    review(detections, {9: "confirmed", 16: "rejected"})
    dialog = open_dialog("findtargets", REVIEWED=detections, **given)
    classes = Counter(loaded_by(lambda: click_run(dialog))[0]["classes"])
    assert (classes["Confirmed"], classes["Rejected"]) == (1, 1)


def test_a_loaded_file_shows_the_run_that_replaced_it(runs):
    job = {"INPUT": runs.results[0]["OUTPUT_MAP"], "OUTPUT": str(Path("same.gpkg").resolve())}
    for count in (3, 5):
        processing.runAndLoadResults("bagsight:extractdetections", job | {"TOP_N": count})
    assert [len(described(layer)["classes"]) for layer in layers_named("same")] == [5]


def test_the_example_model_loads_its_outputs_styled(given):
    model = QgsProcessingModelAlgorithm()
    model.fromFile(str(MODEL))
    truth = layers_named("True targets")[0]
    job = {"raster": given["INPUT"], "bags": given["BAGS"], "truth": truth, "error": 5}
    job |= dict.fromkeys(["map", "detections", "report"], "TEMPORARY_OUTPUT")
    layers = loaded_by(lambda: processing.runAndLoadResults(model, job))
    assert names(layers) == ["Detections", "Map"]
    detections, scores = layers
    assert detections["classes"].count("Likely") == 16
    assert scores["renderer"] == "singlebandpseudocolor"


def test_a_batch_names_its_layers_after_their_files():
    assert sorted(names(batch("findtargets"))) == ["1-found", "2-found"]


def test_a_batch_styles_its_detections():
    assert [layer["classes"] for layer in batch("extractdetections")] == [["Likely"] * 7] * 2


def test_a_batch_styles_its_named_detections():
    assert [layer["classes"] for layer in batch("identify")] == [["target"] * 5] * 2


def test_a_batch_styles_its_scored_targets_and_writes_its_reports():
    assert [layer["classes"] for layer in batch("score")] == [["Found"] * 16] * 2
    assert len(list(Path().glob("?-score.html"))) == 2


def test_a_batch_styles_its_abundances():
    assert [layer["stops"][-1] for layer in batch("unmix")] == [1, 1]


def test_a_batch_styles_its_classified_bags():
    assert [layer["renderer"] for layer in batch("applyemil")] == ["RuleRenderer"] * 2


def test_every_algorithm_runs_as_a_batch():
    for algorithm in ALGORITHMS:
        batch(algorithm.NAME)


def test_the_classes_of_a_field_are_offered_in_a_drop_down(scene):
    cover = next(one for one in layers_named("1-cover") if not isinstance(one, QgsRasterLayer))
    dialog = open_dialog("findtargets", INPUT=scene, BAGS=cover, LABEL_FIELD="class")
    assert choose(dialog, "POSITIVE_VALUE", 3) == (["field", "road", "water", "wood"], "water")


def test_the_spectra_of_a_library_are_offered_in_a_drop_down(scene):
    batch("learnsignature")
    dialog = open_dialog("unmix", INPUT=scene, MODEL=str(Path("1-spectra.csv").resolve()))
    assert choose(dialog, "SPECTRA", 2, 1) == (["target", "background_1"], "background_1 | target")
    model = str(Path("1-model.json").resolve())
    dialog = open_dialog("detectionmap", INPUT=scene, MODEL=model, SPECTRUM="#2")
    assert choose(dialog, "SPECTRUM") == ([], "#2")


def test_choices_show_their_names_and_give_their_codes(scene):
    dialog = open_dialog("detectionmap", INPUT=scene, MODEL=str(Path("1-scene.tif").resolve()))
    assert dialog.createProcessingParameters()["DETECTOR"] == "model"
    offered, code = choose(dialog, "DETECTOR", 2)
    assert (offered[1], code) == ("Spectral matched filter (smf)", "smf")


def test_a_dialog_offers_the_model_that_was_just_learned(given):
    learned = click_run(open_dialog("learnsignature", **given))["OUTPUT"]
    for name in ("detectionmap", "targetlist"):
        assert open_dialog(name).mainWidget().wrappers["MODEL"].parameterValue() == learned
    assert open_dialog("classmap").mainWidget().wrappers["MODEL"].parameterValue() != learned


def test_the_model_designer_names_the_choices_too():
    algorithm = QgsApplication.processingRegistry().createAlgorithmById("bagsight:findtargets")
    designer = ModelerParametersDialog(algorithm, QgsProcessingModelAlgorithm())
    wrappers = designer.widget.widget.wrappers
    wait(0.01)
    shown = [box.currentText() for box in wrappers["METHOD"].findChildren(QComboBox)]
    assert "Automatic (auto)" in shown
    assert wrappers["METHOD"].value().staticValue() == "auto"
    assert "POSITIVE_VALUE" in wrappers


def test_each_raster_gets_a_class_map_with_a_legend(scene):
    job = {"INPUT": scene, "MORE_INPUTS": layers_named("2-scene"), "BAGS": "1-cover.gpkg"}
    job |= {"LABEL_FIELD": "class", "NOT_DATES": True, "OUTPUT": "TEMPORARY_OUTPUT"}
    layers = loaded_by(lambda: processing.runAndLoadResults("bagsight:classify", job))
    assert sorted(names(layers)) == ["Class map (1-scene)", "Class map (2-scene)"]
    assert layers[1]["classes"] == ["no class", "field", "road", "water", "wood"]
