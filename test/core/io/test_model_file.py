import contextlib
import json
from pathlib import Path

import numpy as np
import pytest
from bagsight.core.data.options import LearnOptions
from bagsight.core.errors import BagsightError
from bagsight.core.io.model_file import VERSION, read_model, write_model
from bagsight.core.solvers.learners import methods
from bagsight.core.solvers.scoring import map_scorer
from bagsight.core.workflows import apply_emil, detection_map, learn_signature
from bagsight.test.scenes import SPECTRA, read_map
from hypothesis import given, settings
from hypothesis import strategies as st

SAMPLES = Path(__file__).parents[2] / "samples"
PATHS = sorted(SAMPLES.glob("model-*.json"))
SAMPLE = (SAMPLES / "model-v1-efumi.json").read_text()
RELEASED_SCORES = json.loads((SAMPLES / "scores.json").read_text())


@pytest.mark.parametrize("method", methods())
def test_a_saved_model_maps_exactly_as_the_learned_one(planted, tmp_path, method):
    path = tmp_path / "model.json"
    model = learn_signature(planted.raster, planted.labels, LearnOptions(method), output=path)
    detection_map(planted.raster, model, tmp_path / "a.tif")
    detection_map(planted.raster, path, tmp_path / "b.tif")
    assert np.array_equal(read_map(tmp_path / "a.tif"), read_map(tmp_path / "b.tif"))


def test_every_format_version_has_a_sample():
    versions = {json.loads(path.read_text())["version"] for path in SAMPLES.glob("model-*.json")}
    assert versions == set(range(1, VERSION + 1))


def leaves(value, path=()):
    """Every plain value in a document, by the keys that lead to it."""
    if not isinstance(value, (dict, list)):
        return {path: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {at: leaf for key, one in items for at, leaf in leaves(one, (*path, key)).items()}


@pytest.mark.parametrize("path", PATHS, ids=lambda path: path.stem)
def test_each_sample_is_written_again_in_todays_format_with_nothing_lost(tmp_path, path):
    write_model(read_model(path), tmp_path / "again.json")
    old, new = (json.loads(one.read_text()) for one in (path, tmp_path / "again.json"))
    assert (new.pop("version"), "blend" in new) == (VERSION, False)
    del old["version"]
    if "blend" in old:
        old["options"]["format_1_blend"] = old.pop("blend")
    old, new = leaves(old), leaves(new)
    assert {key: new.get(key) for key in old} == pytest.approx(old, rel=1e-12)
    assert read_model(tmp_path / "again.json").method == read_model(path).method


@pytest.mark.parametrize("path", [p for p in PATHS if "cover" not in p.name], ids=lambda p: p.stem)
def test_each_sample_still_finds_its_targets(planted, tmp_path, path):
    apply = apply_emil if "emil" in path.name else detection_map
    apply(planted.raster, path, tmp_path / "map.tif")
    assert planted.found_in(tmp_path / "map.tif")


def format_1_scores(blend, pixels):
    """The blend of format 1, as its release documented it."""
    totals = []
    for material in blend["materials"]:
        totals.append(0)
        for expert in material["experts"]:
            view = blend["views"][expert["view"]]
            seen = pixels / np.linalg.norm(pixels, axis=1)[:, None] if view["unit_norm"] else pixels
            mean, inverse = (
                view["background"]["mean"],
                np.linalg.inv(view["background"]["covariance"]),
            )
            targets, seen = np.array(expert["spectra"]) - mean, seen - mean
            squares = np.sum(seen @ inverse * seen, axis=1) + max(40 - len(mean), 0)
            cosines = targets @ inverse @ seen.T / np.sqrt(squares)
            cosines /= np.sqrt(np.sum(targets @ inverse * targets, axis=1))[:, None]
            variant = cosines[1:].max(axis=0) if len(cosines) > 1 else cosines[0]
            totals[-1] += expert["weight"] * (cosines[0] + variant) / 2
    return np.max(totals, axis=0)


def test_a_blend_of_format_1_becomes_an_ensemble_with_nearly_its_map(planted):
    path = SAMPLES / "model-v1-auto.json"
    blend, model = json.loads(path.read_text())["blend"], read_model(path)
    old = format_1_scores(blend, planted.cube.reshape(-1, planted.cube.shape[-1]))
    released = RELEASED_SCORES[path.name][0]
    assert old.reshape(planted.cube.shape[:2])[17, 20:25] == pytest.approx(released, 1e-4, 1e-5)
    new = detection_map(planted.raster, path, detector="blend").ravel()
    assert np.corrcoef(old, new)[0, 1] > 0.97
    best = len(planted.LABELLED + planted.HIDDEN)
    assert {*np.argsort(-new)[:best]} == {*np.argsort(-old)[:best]}
    spectra = [row for material in blend["materials"] for row in material["spectra"]]
    assert [row.tolist() for row in model.targets.values()] == spectra


@pytest.mark.parametrize("name", sorted(RELEASED_SCORES.keys() - {"model-v1-auto.json"}))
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
    "name", ["v1-auto", "v3-auto", "v1-efumi", "v1-emil-linear", "v1-emil-rbf", "v3-percent"]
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
        assert np.isfinite(map_scorer(model).alone(SPECTRA[:, : len(model.bands)])).all()
