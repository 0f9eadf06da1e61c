import numpy as np
import pytest
from bagsight.core.data.bags import Stack
from bagsight.core.data.options import EmilOptions
from bagsight.core.solvers.emil.features import Features, kernel_pca, learn_features
from scipy.spatial.distance import pdist
from sklearn.decomposition import KernelPCA


def test_kernel_features_are_scikit_learns_but_for_scale():
    rng = np.random.default_rng(0)
    landmarks, others = rng.normal(size=(30, 4)), rng.normal(size=(10, 4))
    plain = Features(np.zeros(4), np.array(1.0), np.zeros(4))
    ours = kernel_pca(plain, landmarks, 0.3).of(others)
    theirs = KernelPCA(kernel="rbf", gamma=0.3).fit(landmarks).transform(others)
    ratios = pdist(ours) / pdist(theirs)
    np.testing.assert_allclose(ratios, ratios[0])


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("whiten", [False, True])
def test_a_classifier_scores_raw_pixels_as_its_plane_scores_features(problem_of, kernel, whiten):
    problem, bags = problem_of(0)
    raw, positive = Stack.of([100 * bag + 5000 for bag in bags]), problem.labels > 0
    options = EmilOptions(kernel=kernel)
    features, moved = learn_features(raw, positive, options, whiten)
    np.testing.assert_allclose(moved.select(~positive).rows.mean(axis=0), 0, atol=1e-9)
    plane = np.random.default_rng(0).normal(size=moved.rows.shape[1] + 1)
    scores = features.classifier(plane, 1).score_pixels(raw.rows)
    np.testing.assert_allclose(scores, moved.rows @ plane[:-1] + plane[-1], atol=1e-7)
