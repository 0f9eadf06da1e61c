"""The table of bags and the log, from every method."""

import re

import numpy as np
import pytest
import shapely
from bagsight.core.data.options import LearnOptions
from bagsight.core.data.sources import Labels
from bagsight.core.solvers.learners import methods
from bagsight.core.workflows import detection_map, learn_signature, train_emil
from bagsight.test.scenes import GRID, on_map

EMPTY = shapely.box(12, 12, 18, 17)
NEGATIVES = [
    shapely.box(*corners)
    for corners in [
        (0, 14, 10, 24),
        (28, 12, 38, 22),
        (12, 29, 22, 39),
        (40, 32, 50, 40),
        (42, 16, 48, 22),
    ]
]


def diagnose(method, planted, labels, log):
    tables = []
    options = {"write_bags": tables.append, "progress": log.progress}
    if method == "emil":
        train_emil(planted.raster, labels, **options)
    else:
        learn_signature(planted.raster, labels, LearnOptions(method), **options)
    return tables[0]


@pytest.mark.parametrize("method", [*methods(), "emil"])
def test_wrong_labels_are_flagged_and_peaks_lie_on_targets(planted, log, method):
    features = on_map([*planted.boxes, EMPTY, *NEGATIVES], label=[1] * 5 + [0] * 5)
    table = diagnose(method, planted, Labels(features, "label"), log)
    assert table["role"].tolist() == ["positive"] * 5 + ["negative"] * 5
    assert table["flag"][4:].tolist() == ["looks empty"] + ["ok"] * 4 + ["holds target"]
    # The wrong labels mislead these two into missing a good bag or two when those are held out.
    assert (table["flag"][:4] != "ok").sum() <= {"mi-ace": 2, "emil": 1}.get(method, 0)
    rows, columns = np.transpose([*planted.LABELLED, planted.HIDDEN[3]]) + 0.5
    peaks = table.loc[[0, 1, 2, 3, 9], ["peak_x", "peak_y"]].to_numpy()
    np.testing.assert_allclose(peaks.T, GRID * (columns, rows), rtol=1e-12)
    assert table["held_out"][:4].median() > table["held_out"][4]
    if method not in ("mi-ace", "emil"):  # which find too little evidence to blame a bag in the log
        assert re.match(r"Positive bags look empty: feature (\d, )?4\.", log.warnings[-2])
        assert log.warnings[-1] == "Negative bags seem to hold the target: feature 9."
    assert (np.diff(log.bar) >= -1e-12).all()


def test_a_held_out_score_is_that_of_a_model_learned_without_the_bag(planted, log):
    table = diagnose("mean", planted, planted.labels, log)
    whole = learn_signature(planted.raster, planted.labels, LearnOptions("mean"))
    bags = [planted.cube[r - 3 : r + 2, c - 2 : c + 4].reshape(30, -1) for r, c in planted.LABELLED]
    centre = whole.background.mean
    weights = whole.background.filter_weights(np.vstack(bags[1:]).mean(axis=0) - centre)
    assert table["held_out"][0] == pytest.approx(((bags[0] - centre) @ weights).max())


def test_auto_logs_what_it_learned_from_and_how_it_scores(planted, log):
    learn_signature(planted.raster, planted.labels, progress=log.progress)
    assert log.said("The target is learned from")
    assert log.said("It is scored by")
    assert log.said("The positive bags share a target")


@pytest.mark.parametrize("method", ["auto", "mi-ace"])
def test_labels_on_nothing_draw_a_warning(planted, log, method):
    diagnose(method, planted, Labels(on_map([EMPTY, *NEGATIVES[:3]])), log)
    assert [line[:46] for line in log.warnings] == [
        "The labels give no evidence of a common target"
    ]


@pytest.mark.parametrize("copies", [1, 2])
@pytest.mark.parametrize("method", ["auto", "efumi", "emil"])
def test_a_lone_bag_gets_its_peak_but_no_verdict(planted, log, method, copies):
    table = diagnose(method, planted, Labels(on_map(planted.boxes[3:] * copies)), log)
    assert table[["held_out", "chance", "flag"]].isna().all(axis=None)
    assert (table["peak_x"][0], table["peak_y"][0]) == GRID * (38.5, 28.5)
    assert method == "emil" or log.warned("The labels cannot be checked")


def test_two_polygons_on_one_target_count_as_one(planted, tmp_path, log):
    labels = Labels(on_map([planted.boxes[2], planted.boxes[2].buffer(1)]))
    model = learn_signature(planted.raster, labels, progress=log.progress)
    detection_map(planted.raster, model, tmp_path / "map.tif")
    assert planted.found_in(tmp_path / "map.tif")
    assert log.warned("The labels cannot be checked")


def test_a_negative_within_another_is_named(planted, log):
    negatives = on_map([NEGATIVES[0], NEGATIVES[0].buffer(-2)])
    diagnose("mean", planted, Labels(planted.labels.features, negatives=negatives), log)
    assert log.warned("within earlier ones add nothing: feature 1 of the negative layer.")
