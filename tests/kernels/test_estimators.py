import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.datasets import load_iris, make_classification, make_friedman1
from sklearn.metrics import log_loss
from sklearn.metrics.pairwise import laplacian_kernel, rbf_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC, SVR, OneClassSVM
from sklearn.utils.estimator_checks import parametrize_with_checks

from mklkernels import MKLClassifier, MKLOneClass, MKLRegressor, named_kernel, search_path
from samples import kernel_problem

ONE_KERNEL = {"kernels": [("all", named_kernel("rbf", 0.3), None)], "normalize": False, "tol": 1e-8}
HALVES = [("useful", "rbf", [0, 1, 2]), ("noise", "rbf", slice(3, None))]


@pytest.fixture(scope="module")
def data():
    X, y = make_classification(
        600, 8, n_informative=3, n_redundant=0, shuffle=False, random_state=0
    )
    return X[::2], y[::2], X[1::2], y[1::2]


@parametrize_with_checks([MKLClassifier(), MKLRegressor(), MKLOneClass()])
def test_scikit_learns_rules(estimator, check):
    check(estimator)


@pytest.mark.parametrize("class_weight", [None, "balanced", {0: 3}])
def test_one_kernel_is_svc(data, class_weight):
    X, y, new, _ = data
    X, y = X[40:], y[40:]
    weights = (
        None if class_weight == "balanced" else np.random.default_rng(0).uniform(0.1, 2, len(y))
    )
    ours = MKLClassifier(**ONE_KERNEL, C=2, class_weight=class_weight).fit(X, y, weights)
    theirs = SVC(gamma=0.3, C=2, tol=1e-7, class_weight=class_weight).fit(X, y, weights)
    assert_allclose(ours.decision_function(new), theirs.decision_function(new), atol=1e-4)
    assert set(ours.support_) == set(theirs.support_)


def test_one_kernel_is_svr():
    X, y = make_friedman1(200, 5, noise=1, random_state=0)
    ours = MKLRegressor(**ONE_KERNEL, C=10, epsilon=0.5).fit(X, y)
    theirs = SVR(gamma=0.3, C=10, epsilon=0.5, tol=1e-7).fit(X, y)
    assert_allclose(ours.predict(X + 0.1), theirs.predict(X + 0.1), atol=1e-3)


def test_one_kernel_is_one_class_svm(data):
    X, _, new, _ = data
    ours, theirs = (
        MKLOneClass(**ONE_KERNEL, nu=0.2).fit(X),
        OneClassSVM(gamma=0.3, nu=0.2, tol=1e-7).fit(X),
    )
    assert_allclose(ours.decision_function(new), theirs.decision_function(new), atol=1e-4)
    assert_allclose(ours.score_samples(new), theirs.score_samples(new), atol=1e-4)


def test_weights_and_the_combined_kernel_explain_the_scores(data):
    X, y, new, _ = data
    model = MKLClassifier(HALVES, p=1.1).fit(np.vstack([X, X[:9]]), np.append(y, y[:9]))
    assert model.kernel_names_ == ["useful", "noise"]
    assert model.kernel_weights_[0] > model.kernel_weights_[1]
    assert model.duality_gap_ <= 1e-3 and model.n_iter_ >= 1
    K = model.combined_kernel(new)
    assert_allclose(
        K[:, model.support_] @ model.dual_coef_[0] + model.intercept_, model.decision_function(new)
    )
    assert_allclose(model.combined_kernel(new, X[:5]), K[:, :5])


def test_probabilities_are_calibrated(data):
    X, y, new, truth = data
    probabilities = MKLClassifier(HALVES, C=100).fit(X, y).predict_proba(new)
    assert probabilities.max(axis=1).mean() == pytest.approx(
        (probabilities.argmax(axis=1) == truth).mean(), abs=0.05
    )
    assert log_loss(truth, probabilities) < 0.6
    assert not hasattr(MKLClassifier(probability=False), "predict_proba")


def test_data_frames_callables_and_pickling():
    iris = load_iris(as_frame=True)
    frame, y = iris.data.assign(note="text", gap=np.nan), iris.target_names[iris.target]
    petals = ["petal length (cm)", "petal width (cm)"]
    named = MKLClassifier(
        [("petal", laplacian_kernel, petals), ("sepal", "chi2", "sepal width (cm)")]
    )
    numbered = MKLClassifier([("petal", laplacian_kernel, [2, 3]), ("sepal", "chi2", 1)])
    model = pickle.loads(pickle.dumps(named.fit(frame, y)))
    assert model.kernel_weights_.shape == (3, 2) and model.score(frame, y) > 0.95
    assert_array_equal(
        model.predict(frame), numbered.fit(iris.data.values, y).predict(iris.data.values)
    )


def test_multi_label_is_one_model_a_label_and_skips_unknowns(data):
    X, y, new, _ = data
    labels = np.column_stack([y, np.where(np.arange(300) % 3, X[:, 4] > 0, np.nan)])
    options = {
        "kernels": [(name, named_kernel("rbf", 0.2), at) for name, _, at in HALVES],
        "normalize": False,
        "tol": 1e-7,
    }
    both = MKLClassifier(**options).fit(X, labels)
    known = ~np.isnan(labels[:, 1])
    alone = MKLClassifier(**options).fit(X[known], labels[known, 1])
    assert_allclose(both.decision_function(new)[:, 1], alone.decision_function(new), atol=1e-2)
    assert both.kernel_weights_.argmax(axis=1).tolist() == [0, 1]
    assert_array_equal(both.predict(new), both.predict_proba(new) > 0.5)


def test_precomputed_kernels_are_split_and_normalised_inside_each_fold(data):
    X, y, *_ = data
    Ks = np.stack([1e4 * rbf_kernel(X[:, at], gamma=0.2) for _, _, at in HALVES], axis=-1)
    kernels = [(name, named_kernel("rbf", 0.2), at) for name, _, at in HALVES]
    grid = {"p": [2, 1], "C": [0.1, 1]}
    options = {"tol": 1e-6, "probability": False}
    given = GridSearchCV(
        MKLClassifier("precomputed", **options), grid, scoring="roc_auc", cv=3
    ).fit(Ks, y)
    expected = given.cv_results_["mean_test_score"].reshape(2, 2).T
    for estimator, inputs in (
        (MKLClassifier("precomputed", **options), Ks),
        (MKLClassifier(kernels, **options), X),
    ):
        found = search_path(estimator, inputs, y, **grid, scoring="roc_auc", cv=3)
        assert_allclose(found.scores.mean(axis=2), expected, atol=1e-3)
        assert found.best_params == given.best_params_


@pytest.mark.parametrize(
    ("options", "storage", "tolerance"),
    [({"memory": 3e-4}, "rows", 0.02), ({"solver": "linear"}, "features", 0.2)],
)
def test_beyond_memory_agrees_with_whole_kernels(data, options, storage, tolerance):
    X, y, new, _ = data
    whole, other = (MKLClassifier(HALVES, tol=1e-4, **given).fit(X, y) for given in ({}, options))
    assert (whole.storage_, other.storage_) == ("matrices", storage)
    assert_allclose(other.decision_function(new), whole.decision_function(new), atol=tolerance)


def test_linear_kernels_switch_to_features_by_themselves():
    X = np.random.default_rng(0).normal(size=(40_000, 3))
    model = MKLRegressor([(str(k), "linear", k) for k in range(3)], p=1).fit(X, 1000 + 2 * X[:, 1])
    assert model.storage_ == "features" and model.kernel_weights_[1] > 0.99
    assert_allclose(model.predict([[5, 1, 5]]), 1002, atol=0.1)


@pytest.mark.parametrize(
    ("kernel", "columns", "message"),
    [
        ("chi2", None, "Kernel 'odd'.*negative value"),
        ("cubic", None, "Kernel 'odd'.*no kernel 'cubic'"),
        ("rbf", [99], "Kernel 'odd'"),
        ("rbf", [], "Kernel 'odd'.*select nothing"),
        (lambda A, B: A[:, :1] @ B[:, 1:2].T, None, "Kernel 'odd' is not symmetric"),
        (lambda A, B: np.full((len(A), len(B)), np.nan), None, "Kernel 'odd' holds NaN"),
        (lambda A, B: 1 - rbf_kernel(A, B), None, "Kernel 'odd' is indefinite"),
        (lambda A, B: A, None, "Kernel 'odd'.*returned shape"),
    ],
)
def test_a_bad_kernel_is_named(data, kernel, columns, message):
    with pytest.raises(ValueError, match=message):
        MKLClassifier([("fine", "rbf", None), ("odd", kernel, columns)]).fit(*data[:2])


def test_a_distance_is_refused_among_landmarks_too(data):
    with pytest.raises(ValueError, match="Kernel 'far' is indefinite"):
        MKLClassifier([("far", cdist, None)], solver="linear").fit(*data[:2])


def test_bad_precomputed_shapes_are_explained():
    Ks, y = kernel_problem()
    for mistake in (
        lambda: MKLClassifier().fit(np.stack(Ks, axis=-1), y),
        lambda: MKLClassifier(list(Ks)).fit(Ks[0], y),
        lambda: search_path(MKLClassifier("precomputed"), Ks, y),
    ):
        with pytest.raises(ValueError, match=r"(?s)^.{,400}np\.stack\(Ks, axis=-1\)"):
            mistake()
    with pytest.raises(ValueError, match=r"np\.stack\(Ks, axis=-1\)"):
        MKLClassifier("precomputed").fit(Ks, y)
    stacked = np.stack(Ks, axis=-1)
    with pytest.raises(ValueError, match="against every training sample"):
        MKLClassifier("precomputed").fit(stacked, y).predict(stacked[:5, :5])


def test_one_class_needs_a_kernel_that_avoids_the_origin(data):
    with pytest.raises(ValueError, match="add an RBF kernel"):
        MKLOneClass([("plain", "linear", None)]).fit(data[0] - data[0].mean(axis=0))


@pytest.mark.parametrize("options", [{}, {"memory": 3e-4}, {"solver": "linear"}])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_a_large_mean_changes_nothing(data, kernel, options):
    X, y, new, _ = data
    model = MKLClassifier([("k", kernel, None)], tol=1e-4, **options)
    expected = model.fit(X, y).decision_function(new)
    assert_allclose(model.fit(X + 1.7e9, y).decision_function(new + 1.7e9), expected, atol=0.05)


def test_one_class_beyond_memory_keeps_the_origin(data):
    X = data[0] + 5
    model = MKLOneClass([("k", "linear", None)], normalize=False, memory=3e-4, tol=1e-5).fit(X)
    assert model.storage_ == "rows"
    assert np.mean(model.predict(X) == OneClassSVM(kernel="linear").fit_predict(X)) > 0.98


def test_a_label_with_one_class_is_named(data):
    with pytest.raises(ValueError, match="Column 1 of y has only one class"):
        MKLClassifier().fit(data[0], np.column_stack([data[1], 0 * data[1]]))
