import pickle

import numpy as np
import pytest
import sklearn
from bagsight.estimators import EFUMI, EMIL, MIACE, AutoDetector, NotFittedError
from bagsight.test.scenes import SPECTRA
from sklearn.base import clone, is_classifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

KINDS = [EFUMI, EMIL, MIACE, AutoDetector]


def bags(seed):
    """Every other bag of 30 pixels has two that are 40% target. The pixels are shuffled."""
    rng, groups = np.random.default_rng(seed), np.arange(720) // 30
    pixels = rng.normal(rng.dirichlet(np.ones(len(SPECTRA) - 1), 720) @ SPECTRA[1:], 0.005)
    is_target, order = (groups % 2 == 1) & (np.arange(720) % 30 < 2), rng.permutation(720)
    pixels[is_target] = 0.6 * pixels[is_target] + 0.4 * SPECTRA[0]
    return pixels[order], groups[order] % 2, groups[order], is_target[order]


@pytest.mark.parametrize("kind", KINDS)
def test_it_finds_the_targets_pixels_from_bag_labels(kind):
    (X, y, groups, _), (unseen, labels, theirs, truth) = bags(0), bags(1)
    fresh = kind()
    with pytest.raises(NotFittedError):
        fresh.predict(X)
    fitted = pickle.loads(pickle.dumps(clone(fresh).fit(X, np.where(y, "yes", "no"), groups)))
    assert roc_auc_score(truth, fitted.decision_function(unseen)) > 0.999
    assert np.mean((fitted.predict(unseen) == "yes") == truth) > 0.98
    assert fitted.score(unseen, np.where(labels, "yes", "no"), theirs) == 1
    assert all(name.endswith("_") for name in vars(fitted).keys() - vars(fresh).keys())
    assert (is_classifier(fitted), fitted.get_params()) == (True, fresh.get_params())


@pytest.mark.parametrize("kind", [EFUMI, EMIL, MIACE])
def test_it_is_cross_validated_by_bag_in_a_pipeline(kind):
    X, y, groups, _ = bags(0)
    steps = Pipeline([("scale", StandardScaler(with_mean=False)), ("mil", kind())])
    folds = {"cv": GroupKFold(3), "scoring": "roc_auc", "error_score": "raise"}
    assert cross_val_score(
        steps, X, y, groups=groups, params={"mil__groups": groups}, **folds
    ).all()
    if sklearn.__version__.startswith("1.6."):
        pytest.skip("this scikit-learn does not route the groups to `score`")
    with sklearn.config_context(enable_metadata_routing=True):
        assert (
            cross_val_score(
                steps, X, y, params={"groups": groups}, cv=GroupKFold(3), error_score="raise"
            ).min()
            == 1
        )


def test_errors_seeds_and_the_threshold_are_as_scikit_learn_has_them():
    X, y, groups, _ = bags(0)
    with pytest.raises(sklearn.exceptions.NotFittedError):
        MIACE().predict(X)
    with pytest.raises(ValueError, match="kernel"):
        EMIL(kernel="x").fit(X, y, groups)
    fitted = EFUMI(random_state=np.random.RandomState(0)).fit(X, y, groups)
    np.testing.assert_array_equal(fitted.decision_function(X) > 0, fitted.predict(X))


def test_its_settings_can_be_searched():
    X, y, groups, _ = bags(0)
    with sklearn.config_context(enable_metadata_routing=True):
        search = GridSearchCV(EFUMI(), {"endmembers": [3, 4]}, cv=GroupKFold(3)).fit(
            X, y, groups=groups
        )
    assert len(search.best_estimator_.endmembers_) == 3


def test_the_score_is_the_auc_of_the_bags():
    X, y, groups, _ = bags(0)
    fitted, wrong = MIACE().fit(X, y, groups), groups % 3 == 0
    right = roc_auc_score(np.arange(24) % 3 == 0, fitted.bag_scores(X, groups))
    assert fitted.score(X, wrong, groups) == pytest.approx(right)
    with pytest.warns(UserWarning, match="each pixel is scored as a bag"):
        fitted.score(X, wrong)


def test_labels_that_are_not_a_bags_are_refused_and_missing_groups_are_warned_of():
    X, y, groups, truth = bags(0)
    with pytest.raises(ValueError, match="label of its bag"):
        MIACE().fit(X, truth, groups)
    with pytest.raises(ValueError, match="no parameter beta"):
        MIACE().set_params(beta=1)
    with pytest.warns(UserWarning, match="No groups"):
        MIACE().fit(X, y)
