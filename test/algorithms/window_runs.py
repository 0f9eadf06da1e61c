"""Run inside the real QGIS window: use the dialogs, and write down what QGIS then shows."""

import json
from itertools import product
from pathlib import Path

from bagsight.test.deliveries import reflectance, write
from bagsight.tools.window.driving import (
    click_run,
    layers_named,
    log_of,
    open_dialog,
    wait,
    when_ready,
)
from bagsight.tools.window.tutorial import MODEL
from processing.gui.BatchAlgorithmDialog import BatchAlgorithmDialog
from processing.modeler.ModelerParametersDialog import ModelerParametersDialog
from qgis import processing
from qgis.core import (
    QgsApplication,
    QgsProcessingModelAlgorithm,
    QgsProject,
    QgsRasterLayer,
    QgsRenderContext,
)
from qgis.PyQt.QtWidgets import QDialogButtonBox
from qgis.utils import iface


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
    context, titles = (
        QgsRenderContext(),
        {i.ruleKey(): i.label() for i in renderer.legendSymbolItems()},
    )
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


def run_batches():
    """Each algorithm gets two rows, and those of its outputs that are not named are skipped."""
    jobs = {
        "examplescene": {
            "OUTPUT": "scene.tif",
            "OUTPUT_BAGS": "gps.gpkg",
            "OUTPUT_TRUTH": "truth.shp",
            "OUTPUT_COVER": "cover.gpkg",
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
        },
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
        "extractdetections": {"INPUT": "map.tif", "TOP_N": 7, "OUTPUT": "list.gpkg"},
        "score": {
            "INPUT": "map.tif",
            "TRUTH": "truth.shp",
            "OUTPUT_TRUTH": "scored.gpkg",
            "REPORT": "score.html",
        },
        "importproduct": {"INPUT": "red.tif", "OUTPUT": "stack.tif"},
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

    for number, name in product((1, 2), ("red", "green", "nir")):
        write(Path(f"{number}-{name}.tif"), reflectance(len(name))[0], "float32")

    def row(job, number):
        files = {k: str(Path(f"{number}-{v}").resolve()) for k, v in job.items() if "." in str(v)}
        return job | files | ({} if "INPUT" in job else {"SEED": number})

    return {
        name: loaded_by(lambda name=name, job=job: run_batch(name, [row(job, 1), row(job, 2)]))
        for name, job in jobs.items()
    }


def choose(dialog, name, *rows):
    """Pick some rows of a drop-down. Return all that it offers, and the parameter's value."""
    box = dialog.mainWidget().wrappers[name].widget
    for row in rows:
        box.setCurrentIndex(row)
        box.activated.emit(row)
    offered = [box.itemText(row) for row in range(1, box.count())]
    return offered, dialog.createProcessingParameters()[name]


def drop_downs():
    scene = layers_named("1-scene")[0]
    cover = next(one for one in layers_named("1-cover") if not isinstance(one, QgsRasterLayer))
    dialog = open_dialog("findtargets", INPUT=scene, BAGS=cover, LABEL_FIELD="class")
    seen = {"class": choose(dialog, "POSITIVE_VALUE", 3)}
    dialog = open_dialog("unmix", INPUT=scene, MODEL=str(Path("1-spectra.csv").resolve()))
    seen["spectra"] = choose(dialog, "SPECTRA", 2, 1)
    dialog = open_dialog(
        "detectionmap", INPUT=scene, MODEL=str(Path("1-model.json").resolve()), SPECTRUM="#2"
    )
    seen["kept"] = choose(dialog, "SPECTRUM")
    algorithm = QgsApplication.processingRegistry().createAlgorithmById("bagsight:findtargets")
    designer = ModelerParametersDialog(algorithm, QgsProcessingModelAlgorithm())
    seen["in a model"] = sorted(designer.widget.widget.wrappers)
    return seen


def steps():
    seen = {"example": loaded_by(lambda: click_run(open_dialog("examplescene")))}
    given = {"INPUT": layers_named("Example scene")[0], "BAGS": layers_named("GPS points")[0]}
    dialog, results = open_dialog("findtargets", **given), []
    seen["runs"] = [loaded_by(lambda: results.append(click_run(dialog))) for _ in range(2)]
    seen["shown"] = [one.name() for one in QgsProject.instance().layerTreeRoot().checkedLayers()]
    seen["report"] = Path(results[1]["REPORT"]).read_text()
    picture = iface.mapCanvas().grab().toImage()
    points = ((x, y) for x in range(picture.width()) for y in range(0, picture.height(), 2))
    seen["colours"] = sorted({picture.pixelColor(x, y).name() for x, y in points})

    detections = layers_named("Detections (Example scene)")[0]
    review(detections, {3: "confirmed", 17: "rejected"})
    dialog = open_dialog("findtargets", REVIEWED=detections, **given)
    seen["reviewed"] = loaded_by(lambda: click_run(dialog))

    target, scores = str(Path("same.gpkg").resolve()), results[0]["OUTPUT_MAP"]
    for count in (3, 5):
        job = {"INPUT": scores, "TOP_N": count, "OUTPUT": target}
        processing.runAndLoadResults("bagsight:extractdetections", job)
    seen["same file"] = [described(layer) for layer in layers_named("same")]

    model = QgsProcessingModelAlgorithm()
    model.fromFile(str(MODEL))
    job = {
        "raster": given["INPUT"],
        "bags": given["BAGS"],
        "truth": layers_named("True targets")[0],
    }
    job |= {"error": 5} | dict.fromkeys(["map", "detections", "report"], "TEMPORARY_OUTPUT")
    seen["model"] = loaded_by(lambda: processing.runAndLoadResults(model, job))

    seen["batches"] = run_batches()
    seen["drop-downs"] = drop_downs()
    job = {
        "INPUT": layers_named("1-scene")[0],
        "MORE_INPUTS": layers_named("2-scene"),
        "BAGS": "1-cover.gpkg",
    }
    job |= {"LABEL_FIELD": "class", "OUTPUT": "TEMPORARY_OUTPUT"}
    seen["lines"] = loaded_by(lambda: processing.runAndLoadResults("bagsight:classify", job))
    Path("seen.json").write_text(json.dumps(seen))


when_ready(steps)
