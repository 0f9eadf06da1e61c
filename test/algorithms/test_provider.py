"""What holds for every algorithm."""

import configparser
from pathlib import Path

import pytest
from bagsight.processing_provider.provider import ALGORITHMS
from bagsight.test.deliveries import landsat
from qgis.core import (
    QgsApplication,
    QgsProcessingModelAlgorithm,
    QgsProcessingModelChildAlgorithm,
    QgsProcessingModelOutput,
    QgsVectorLayer,
)
from qgis.core import QgsProcessingModelChildParameterSource as Source

ROOT = Path(__file__).parents[2]
every_algorithm = pytest.mark.parametrize("name", [algorithm.NAME for algorithm in ALGORITHMS])


def algorithm(name):
    return QgsApplication.processingRegistry().algorithmById(f"bagsight:{name}")


def test_titles_and_defaults():
    learn, detect = algorithm("learnsignature"), algorithm("detectionmap")
    assert learn.displayName() == "Learn target signature from MI bags"
    assert detect.displayName() == "Target detection map"
    train, apply = algorithm("trainemil"), algorithm("applyemil")
    assert (train.displayName(), apply.displayName()) == ("Train eMIL", "Apply eMIL")
    assert train.group() == apply.group() == "Train/apply eMIL"
    titles = {
        "findtargets": "Find targets from rough labels",
        "extractdetections": "Extract detections",
        "score": "Score detection map",
        "unmix": "Abundance maps",
    }
    assert {name: algorithm(name).displayName() for name in titles} == titles
    for owner, name, default in [
        (algorithm("unmix"), "BRIGHTNESS", "auto"),
        (train, "SOLVER", "gradient"),
        (train, "KERNEL", "linear"),
        (learn, "METHOD", "auto"),
        (detect, "DETECTOR", "model"),
        (detect, "BACKGROUND", "auto"),
    ]:
        assert owner.parameterDefinition(name).defaultValue() == default


@every_algorithm
def test_every_parameter_has_help_that_lists_its_choices(name):
    assert algorithm(name).shortHelpString()
    for parameter in algorithm(name).parameterDefinitions():
        assert len(parameter.help()) > 30
        if parameter.type() == "enum":
            assert parameter.usesStaticStrings()
            assert all(f"'{choice}'" in parameter.help() for choice in parameter.options())


@every_algorithm
def test_the_manual_names_every_parameter(name):
    manual = (ROOT / "docs/algorithms.md").read_text()
    assert [
        p.name() for p in algorithm(name).parameterDefinitions() if f"`{p.name()}`" not in manual
    ] == []


def test_the_help_of_learn_mentions_efumi():
    assert "eFUMI" in algorithm("learnsignature").shortHelpString()


def test_metadata(plugin):
    metadata = configparser.ConfigParser()
    metadata.read(ROOT / "metadata.txt")
    general = metadata["general"]
    assert (general["qgisMinimumVersion"], general["qgisMaximumVersion"]) == ("3.40", "4.99")
    assert general.getboolean("hasProcessingProvider")
    assert (ROOT / general["icon"]).samefile(plugin.provider.svgIconPath())


def test_the_plugin_unloads_and_loads_again(plugin):
    plugin.unload()
    assert algorithm("detectionmap") is None
    plugin.initProcessing()
    plugin.initGui()
    assert algorithm("detectionmap") is not None


@pytest.mark.parametrize(
    ("first", "choice", "second"),
    [
        ("learnsignature", ("METHOD", "mi-ace"), "detectionmap"),
        ("trainemil", ("KERNEL", "rbf"), "applyemil"),
    ],
)
def test_the_algorithms_connect_in_a_saved_model(
    run, job, planted, tmp_path, first, choice, second
):
    model = QgsProcessingModelAlgorithm("find", "test")
    learn = QgsProcessingModelChildAlgorithm(f"bagsight:{first}")
    detect = QgsProcessingModelChildAlgorithm(f"bagsight:{second}")
    learn.setChildId("learn")
    detect.setChildId("map")
    for child, name, source in [
        (learn, "INPUT", Source.fromStaticValue(job["INPUT"])),
        (learn, "BAGS", Source.fromStaticValue(job["BAGS"])),
        (learn, choice[0], Source.fromStaticValue(choice[1])),
        (detect, "INPUT", Source.fromStaticValue(job["INPUT"])),
        (detect, "MODEL", Source.fromChildOutput("learn", "OUTPUT")),
    ]:
        child.addParameterSources(name, [source])
    output = QgsProcessingModelOutput("scores")
    output.setChildOutputName("OUTPUT")
    detect.setModelOutputs({"scores": output})
    model.addChildAlgorithm(learn)
    model.addChildAlgorithm(detect)
    model.updateDestinationParameters()
    model.toFile(str(tmp_path / "find.model3"))

    saved = QgsProcessingModelAlgorithm()
    saved.fromFile(str(tmp_path / "find.model3"))
    run(saved, **{saved.destinationParameterDefinitions()[0].name(): tmp_path / "map.tif"})
    assert planted.found_in(tmp_path / "map.tif")


def test_the_other_algorithms_connect_in_a_model(run, tmp_path):
    model, output = QgsProcessingModelAlgorithm("all", "test"), Source.fromChildOutput
    scene, bags = output("examplescene", "OUTPUT"), output("examplescene", "OUTPUT_BAGS")
    for name, sources in {
        "examplescene": {},
        "findtargets": {"INPUT": scene, "BAGS": bags},
        "unmix": {"INPUT": scene, "MODEL": output("findtargets", "OUTPUT_MODEL")},
        "extractdetections": {
            "INPUT": output("unmix", "OUTPUT"),
            "BAGS": output("findtargets", "OUTPUT"),
        },
        "score": {
            "INPUT": output("findtargets", "OUTPUT_MAP"),
            "TRUTH": output("examplescene", "OUTPUT_TRUTH"),
        },
    }.items():
        child = QgsProcessingModelChildAlgorithm(f"bagsight:{name}")
        child.setChildId(name)
        for parameter, source in sources.items():
            child.addParameterSources(parameter, [source])
        model.addChildAlgorithm(child)
    results = run(model)["CHILD_RESULTS"]
    assert len(results) == 5
    assert results["score"]["NAUC"] == 1


def test_the_tools_for_areas_connect_in_a_model(run):
    model, output = QgsProcessingModelAlgorithm("areas", "test"), Source.fromChildOutput
    scene, given = output("examplescene", "OUTPUT"), Source.fromStaticValue
    for name, sources in {
        "examplescene": {},
        "classify": {"INPUT": scene, "BAGS": output("examplescene", "OUTPUT_COVER")},
        "classmap": {"INPUT": scene, "MODEL": output("classify", "OUTPUT_MODEL")},
        "drawsample": {"INPUT": output("classmap", "OUTPUT")},
        "estimate": {"INPUT": output("classmap", "OUTPUT"), "ANSWER_FIELD": given("stratum")}
        | {"SAMPLE": output("drawsample", "OUTPUT"), "CLASS": given("wood")},
        "percentcover": {"INPUT": scene, "BAGS": output("examplescene", "OUTPUT_PLOTS")}
        | {"COVER_FIELD": given("wood")},
        "covermap": {"INPUT": scene, "MODEL": output("percentcover", "OUTPUT_MODEL")},
    }.items():
        child = QgsProcessingModelChildAlgorithm(f"bagsight:{name}")
        child.setChildId(name)
        for parameter, source in sources.items():
            child.addParameterSources(parameter, [source])
        model.addChildAlgorithm(child)
    results = run(model)["CHILD_RESULTS"]
    assert results["classmap"]["EXPECTED_ACCURACY"] > 0.8
    for name in ("estimate", "percentcover", "covermap"):
        assert results[name]["HECTARES"] == pytest.approx(0.33, abs=0.06)


def test_the_tools_for_surveys_and_libraries_connect_in_a_saved_model(run, tmp_path):
    model, output = QgsProcessingModelAlgorithm("survey", "test"), Source.fromChildOutput
    scene, library = output("examplescene", "OUTPUT"), output("learnsignature", "OUTPUT_SPECTRA")
    given = Source.fromStaticValue
    for name, sources in {
        "examplescene": {},
        "importproduct": {"INPUT": given(str(landsat(tmp_path)[0]))},
        "learnsignature": {"INPUT": scene, "BAGS": output("examplescene", "OUTPUT_BAGS")}
        | {"POSITION_ERROR": given(5)},
        "searchlibrary": {"INPUT": scene, "LIBRARY": library, "SPECTRA": given("target")}
        | {"TOP_N": given(6)},
        "anomalies": {"INPUT": scene, "TOP_N": given(3)},
        "identify": {"INPUT": scene, "LIBRARY": library}
        | {"DETECTIONS": output("searchlibrary", "OUTPUT")},
        "classify": {"INPUT": scene, "BAGS": output("examplescene", "OUTPUT_COVER")}
        | {"LABEL_FIELD": given("class")},
    }.items():
        child = QgsProcessingModelChildAlgorithm(f"bagsight:{name}")
        child.setChildId(name)
        for parameter, source in sources.items():
            child.addParameterSources(parameter, [source])
        if name == "identify":
            named = QgsProcessingModelOutput("named")
            named.setChildOutputName("OUTPUT")
            child.setModelOutputs({"named": named})
        model.addChildAlgorithm(child)
    model.updateDestinationParameters()
    model.toFile(str(tmp_path / "survey.model3"))

    saved = QgsProcessingModelAlgorithm()
    saved.fromFile(str(tmp_path / "survey.model3"))
    results = run(saved, **{saved.destinationParameterDefinitions()[0].name(): tmp_path / "n.gpkg"})
    assert len(results["CHILD_RESULTS"]) == 7
    assert QgsVectorLayer(str(tmp_path / "n.gpkg")).featureCount() == 6
