"""The examples in docs/architecture.md work as they stand, each with one file and one row."""

import re
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

import bagsight
import numpy as np
import pytest
from bagsight import (
    ArrayCube,
    LearnOptions,
    detection_map,
    find_targets,
    learn_signature,
    read_model,
)
from bagsight.core.data.background import Background
from bagsight.core.data.detector import Detector
from bagsight.core.data.scorer import Scorer
from bagsight.core.solvers import learners
from bagsight.test.scenes import WAVELENGTHS, read_map
from scipy.ndimage import uniform_filter1d

PAGE = (Path(__file__).parents[1] / "docs/architecture.md").read_text("utf-8")


def example(words):
    (code,) = [one for one in re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL) if words in one]
    return code


def module_of(name, code, monkeypatch):
    module = ModuleType(name)
    module.__package__ = name.rpartition(".")[0]
    monkeypatch.setitem(sys.modules, name, module)
    exec(code, vars(module))
    return module


@pytest.fixture(params=["alone", "with neighbours"])
def nearest(request, monkeypatch):
    code, row = example("class Nearest"), example('"nearest": Learner')
    if request.param == "with neighbours":
        scorer = textwrap.indent(example("def of_image"), "    ")
        code = re.sub(r"    def scorer.*?\n\n", lambda _: scorer, code, count=1, flags=re.DOTALL)
        row = row.replace('"),', '", margin=2),')
    module = module_of("bagsight.core.solvers.nearest", code, monkeypatch)
    rows = eval(f"{{{row}}}", vars(learners) | vars(module))
    monkeypatch.setitem(learners.LEARNERS, "nearest", rows["nearest"])
    return LearnOptions("nearest")


def test_a_new_method_saves_loads_maps_and_reports(planted, tmp_path, nearest):
    model, scores, report = (tmp_path / name for name in ("m.json", "map.tif", "report.html"))
    outputs = {"output_model": model, "output_map": scores, "report": report}
    found = find_targets(planted.raster, planted.labels, nearest, **outputs)

    assert type(read_model(model).detector) is type(found.model.detector)
    np.testing.assert_allclose(detection_map(planted.raster, model), read_map(scores), atol=1e-4)
    best = np.unravel_index(read_map(scores).argmax(), planted.cube.shape[:2])
    assert best in planted.LABELLED + planted.HIDDEN
    in_map = [read_map(scores)[r - 3 : r + 2, c - 2 : c + 4].max() for r, c in planted.LABELLED]
    assert found.bags["score"].tolist() == pytest.approx(in_map, abs=1e-4)
    for words in ("nearest, with the seed 0", "The learned spectrum", "Label diagnosis"):
        assert words in report.read_text("utf-8")


def test_a_new_method_moves_to_other_bands_and_has_classes(kinds, tmp_path, nearest):
    find_targets(kinds.raster, kinds.labels, nearest, output_model=tmp_path / "m.json")
    fewer = kinds.variant("fewer.tif", kinds.cube[..., 2:], WAVELENGTHS[2:])
    _, *each = detection_map(fewer, tmp_path / "m.json")
    for name, scores in zip(read_model(tmp_path / "m.json").detectors, each):
        assert kinds.truth[np.unravel_index(scores.argmax(), scores.shape)] == name


def test_a_new_view_is_what_a_job_sees(planted, monkeypatch):
    module = module_of("smoothed", example("class Smoothed"), monkeypatch)
    names = vars(module) | {"bagsight": bagsight, "labels": planted.labels}
    monkeypatch.chdir(planted.folder)
    exec(example("Smoothed(cube)"), names)
    smoothed = planted.variant("smoothed.tif", uniform_filter1d(planted.cube, 3, axis=-1))
    expected = find_targets(smoothed, planted.labels).model.spectrum
    assert names["found"].model.spectrum == pytest.approx(expected, rel=1e-3)


def test_a_method_with_no_spectra_may_adapt_to_a_large_scene(planted):
    @dataclass(frozen=True, eq=False)
    class Distance(Detector):
        scene: Background
        can_adapt = True
        resample = to_dict = from_dict = None

        def scorer(self, background):
            return Scorer(self.scene.squared_distances)

        def adapted(self, scene):
            return Distance(scene.background)

    learned = learn_signature(planted.raster, planted.labels, LearnOptions("mean"))
    model = learned.with_detectors(lambda _: Distance(learned.background))
    cube = np.tile(planted.cube.astype(np.float32), (20, 20, 1)) * np.linspace(0.8, 1.2, 21)
    large = ArrayCube(np.moveaxis(cube, -1, 0), wavelengths=WAVELENGTHS)
    scores = detection_map(large, model, background="scene", scale=1)
    own = Background.estimate(cube[:40, :50].reshape(-1, 21))
    assert scores.mean() == pytest.approx(own.squared_distances(cube[:40, :50]).mean(), rel=0.1)
