import contextlib
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from bagsight.core.data.options import LearnOptions
from bagsight.core.errors import BagsightError
from bagsight.core.io.model_file import VERSION, read_model, write_model
from bagsight.core.solvers.detectors import scores_apart
from bagsight.core.solvers.learners import LEARNERS
from bagsight.core.workflows import apply_emil, detection_map, learn_signature
from bagsight.test.scenes import SPECTRA, read_map
from hypothesis import given, settings
from hypothesis import strategies as st

SAMPLES = Path(__file__).parents[2] / "samples"
SAMPLE = (SAMPLES / "model-v1-efumi.json").read_text()
RELEASED_SCORES = json.loads((SAMPLES / "scores.json").read_text())


@pytest.mark.parametrize("method", LEARNERS)
def test_a_saved_model_maps_exactly_as_the_learned_one(planted, tmp_path, method):
    path = tmp_path / "model.json"
    model = learn_signature(planted.raster, planted.labels, LearnOptions(method), output=path)
    detection_map(planted.raster, model, tmp_path / "a.tif")
    detection_map(planted.raster, path, tmp_path / "b.tif")
    assert np.array_equal(read_map(tmp_path / "a.tif"), read_map(tmp_path / "b.tif"))


def test_every_format_version_has_a_sample():
    versions = {json.loads(path.read_text())["version"] for path in SAMPLES.glob("model-*.json")}
    assert versions == set(range(1, VERSION + 1))


@pytest.mark.parametrize("path", sorted(SAMPLES.glob("model-*.json")), ids=lambda path: path.stem)
def test_each_sample_opens_whole_and_still_finds_its_targets(planted, tmp_path, path):
    write_model(read_model(path), tmp_path / "again.json")
    assert json.loads((tmp_path / "again.json").read_text()) == json.loads(path.read_text())
    apply = apply_emil if "emil" in path.name else detection_map
    apply(planted.raster, path, tmp_path / "map.tif")
    assert "cover" in path.name or planted.found_in(tmp_path / "map.tif")


@pytest.mark.parametrize("name", RELEASED_SCORES)
def test_each_sample_gives_the_scores_that_its_release_gave(planted, tmp_path, name):
    apply = apply_emil if "emil" in name else detection_map
    rasters = planted.raster, planted.variant("hazy.tif", planted.cube + 0.03)
    # A sample has no scores under haze if its release guessed at the light there.
    for raster, expected in zip(rasters, RELEASED_SCORES[name]):
        apply(raster, SAMPLES / name, tmp_path / "map.tif")
        assert read_map(tmp_path / "map.tif")[17, 20:25] == pytest.approx(expected, 1e-4, 1e-5)


@pytest.mark.parametrize("name", ["v1-auto", "v1-efumi", "v1-mi-ace", "v1-reviewed", "v2-classes"])
def test_an_old_sample_still_finds_its_targets_under_haze(planted, tmp_path, name):
    hazy = planted.variant("hazy.tif", planted.cube + 0.03)
    detection_map(hazy, SAMPLES / f"model-{name}.json", tmp_path / "map.tif")
    assert planted.found_in(tmp_path / "map.tif")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_model_saved_again_by_an_editor(tmp_path, encoding):
    (tmp_path / "m.json").write_bytes(SAMPLE.replace("\n", "\r\n").encode(encoding))
    assert read_model(tmp_path / "m.json").method == "efumi"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SAMPLE.replace('"version": 1', '"version": 99'), "version 99.*Update the plugin"),
        (SAMPLE[:2000], "cut short"),
        (SAMPLE.replace('"signature"', '"x"'), "damaged: it has no 'signature'"),
        (SAMPLE.replace('"values": [', '"values": [1, '), "'values' is not valid"),
        (SAMPLE.replace('"covariance": [[', '"covariance": [[-'), "'covariance' is not valid"),
        (SAMPLE.replace('"kind": "spectrum"', '"kind": "other"'), "'kind' is not valid"),
        ('{"type": "FeatureCollection"}', "not a Bagsight model"),
        ("[" * 100_000, "not a Bagsight model"),
    ],
    ids=range(8),
)
def test_refusals(tmp_path, text, message):
    (tmp_path / "m.json").write_text(text)
    with pytest.raises(BagsightError, match=message):
        read_model(tmp_path / "m.json")


def is_branch(value):
    return isinstance(value, dict) or (isinstance(value, list) and value and is_branch(value[0]))


@pytest.mark.parametrize(
    "name", ["v1-auto", "v3-auto", "v1-efumi", "v1-emil-linear", "v1-emil-rbf"]
)
@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.data())
def test_any_damaged_value_gives_a_model_or_a_plain_error(tmp_path_factory, name, data):
    document = part = json.loads((SAMPLES / f"model-{name}.json").read_text("utf-8"))
    key = data.draw(st.sampled_from(list(part)))
    while part[key] and is_branch(part[key]) and data.draw(st.integers(0, 3)):
        part = part[key]
        key = data.draw(st.sampled_from(list(part) if isinstance(part, dict) else range(len(part))))
    part[key] = data.draw(st.sampled_from([None, "x", -1, 1e400, [], [[]], {}, [1, "a"], True]))
    path = tmp_path_factory.getbasetemp() / "damaged.json"
    path.write_text(json.dumps(document))
    with contextlib.suppress(BagsightError):
        model = read_model(path)
        if name == "v1-efumi":
            assert np.isfinite(model.spectrum).all()
        elif name.endswith("auto"):
            score = scores_apart(replace(model.detector, rule="blend"))
            assert np.isfinite(score(SPECTRA, SPECTRA[::-1])).all()
        else:
            detector = model.detector
            assert np.isfinite(
                detector.fit.learned.classify([[detector.background.mean]]).distances
            )
