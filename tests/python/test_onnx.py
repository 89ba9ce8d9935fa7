import re
import sys

import every_model
import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from sklearn import gaussian_process, svm
from sklearn.base import is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, PolynomialFeatures, StandardScaler

import mercer
from mercer import kernels

pytest.importorskip("onnxruntime")
from onnx_checks import assert_exports, assert_same_answers, exported, outputs, session_of

REFUSED = ["GaussianProcessClassifier", "KernelPCA", "MeanShift", "NearestNeighbors"]
REFUSED += ["SparseGridClassifier", "SparseGridRegressor"]
EXPORTED = [name for name in every_model.ESTIMATORS if name not in REFUSED]
KERNELS = [
    kernels.Gaussian([1, 2, 3, 1, 2, 3]),
    *(kernels.Matern(2, nu) for nu in (0.2, 0.5, 1.5, 2.5, 3.7, 1e30)),
    *(kernels.RationalQuadratic(2, alpha) for alpha in (0.5, 1e12)),
    kernels.Radial(lambda r: np.exp(-np.sqrt(r))),
    kernels.Radial(lambda r: np.maximum(1 - r, 0) ** 5, scale=2),
    kernels.Laplacian([1, 2, 3, 1, 2, 3]),
    kernels.Periodic(2, [1, 2, 3, 4, 5, 6]),
    kernels.Epanechnikov(2),
    kernels.Tophat(1.5),
    kernels.Absdiff(1.5),
    kernels.Chi2(0.5),
    kernels.Sentropic(2),
    kernels.Sentropic(2, root=True),
    kernels.Linear(),
    kernels.Polynomial(3, 0.1, -1),
    kernels.Sigmoid(0.1, -0.5),
    0.3 * kernels.Matern(3) * kernels.Periodic(period=2.5) + 0.01 * kernels.Linear() ** 2 + 0.7,
]


def wave(X):
    return np.sin((X[:, 0] - X[:, 0].mean()) / X[:, 0].std())


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", EXPORTED)
def test_every_kind_with_its_scaling(name, dtype, tmp_path):
    def raw(seed, count):
        X, y = every_model.rows(name, count, seed)
        return (X * [1, 30, 0.01, 5] + [0, 1000, 1, -20]).astype(dtype), y

    X, y = raw(0, 120)
    model = every_model.make(name)
    if "probability" in model.get_params():
        model.set_params(probability=True)
    pipeline = make_pipeline(StandardScaler(), model)
    pipeline.fit(X, np.array(["ash", "élm", "oak"])[y] if is_classifier(model) else y)
    session, new = exported(pipeline, tmp_path), raw(1, 301)[0]
    assert_same_answers(pipeline, new, outputs(session, X=new))
    assert {len(values) for values in outputs(session, X=new[:0]).values()} == {0}
    assert_same_answers(pipeline, new[:2], outputs(session, X=new[:2]))


@pytest.mark.parametrize("name", REFUSED)
def test_other_kinds_are_refused_by_name(name, tmp_path):
    with pytest.raises(ValueError, match=f"{name} cannot be exported"):
        mercer.to_onnx(every_model.make(name).fit(*every_model.rows(name, 30)), tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())


def test_what_a_graph_cannot_hold_is_named(blobs, tmp_path, monkeypatch):
    X, y = blobs()
    stored = gaussian_process.kernels.PairwiseKernel(metric="cosine")
    for model, options, error, words in [
        (mercer.SVC(kernel=lambda a, b: a @ b.T).fit(X, y), {}, ValueError, "SVC with the kernel <function"),
        (mercer.KernelRidge(kernel="cosine").fit(X, y), {}, ValueError, "KernelRidge with the kernel 'cosine'"),
        (
            mercer.GaussianProcessRegressor(stored, alpha=1, optimizer=None).fit(X, y),
            {},
            ValueError,
            "kernel PairwiseKernel",
        ),
        (mercer.KernelDensity(metric="haversine").fit(X[:, :2] / 9), {}, ValueError, "metric='haversine'"),
        (make_pipeline(PolynomialFeatures(), mercer.SVC()).fit(X, y), {}, ValueError, "PolynomialFeatures"),
        (svm.SVC().fit(X, y), {}, ValueError, "one of Mercer's estimators"),
        (mercer.SVC(), {}, NotFittedError, "not fitted"),
        (mercer.SVC().fit(X, y), {"dtype": np.float16}, ValueError, "dtype must be float32"),
    ]:
        with pytest.raises(error, match=words):
            mercer.to_onnx(model, tmp_path / "model.onnx", **options)
    with pytest.raises(FileNotFoundError):
        mercer.to_onnx(model, tmp_path / "absent" / "model.onnx")
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(ModuleNotFoundError, match=re.escape("mercer[onnx]")):
        mercer.to_onnx(model, tmp_path / "model.onnx")


@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: type(kernel).__name__)
def test_every_kernel_also_at_zero_distance(kernel, random, tmp_path):
    X = np.maximum(random.uniform(-0.3, 2, (150, 6)), 0)
    assert_exports(mercer.SVR(kernel=kernel).fit(X[:100], wave(X)[:100]), X, tmp_path)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("features", [2, 12])
@pytest.mark.parametrize("nu", [0.3, 0.5, 2.5])
def test_large_offsets_and_unscaled_features(nu, features, dtype, random, tmp_path):
    spreads = np.geomspace(1e-2, 1e4, features)
    X = (spreads * (random.normal(size=(150, features)) + (1e9 if dtype == np.float64 else 1e3))).astype(dtype)
    kernel = kernels.Matern(2 * spreads, nu) + 0.1 * kernels.Periodic(3, 2.7 * spreads)
    model = mercer.GaussianProcessRegressor(kernel, alpha=1e-4, optimizer=None, normalize_y=True)
    assert_exports(model.fit(X[:100], 500 + 10 * wave(X)[:100]), X, tmp_path)


def test_clusters_far_apart_for_their_scale(random, tmp_path):
    X = random.normal(size=(150, 8)) + 1e7 * random.integers(2, size=(150, 1))
    assert_exports(mercer.SVR(gamma=0.1).fit(X[:100], X[:100, 0] - X[:100, 1]), X, tmp_path)


@pytest.mark.parametrize(("features", "apart"), [(1, 0), (6, 0), (6, 2000)])
def test_cancelling_weights_give_scikit_learns_mean(features, apart, random, tmp_path):
    X = random.normal(size=(260, 1)) * np.ones(features) + apart * random.integers(2, size=(260, 1))
    y = np.c_[np.sin(X[:200, 0]), np.cos(X[:200, 0])] + 0.03 * random.normal(size=(200, 2))
    settings = {"kernel": 1.3 * gaussian_process.kernels.RBF(2), "alpha": 1e-8, "optimizer": None}
    model = mercer.GaussianProcessRegressor(**settings).fit(X[:200], y)
    assert np.abs(model.alpha_).sum() > 1e8
    expected = gaussian_process.GaussianProcessRegressor(**settings).fit(X[:200], y).predict(X)
    assert_allclose(outputs(exported(model, tmp_path), X=X)["predict"], expected, atol=1e-4)


@pytest.mark.parametrize("kernel", ["rbf", "linear", "precomputed"])
@pytest.mark.parametrize(
    ("classes", "options"), [(2, {}), (7, {}), (7, {"break_ties": True}), (4, {"decision_function_shape": "ovo"})]
)
def test_votes_and_coupling(classes, options, kernel, random, tmp_path):
    X, y = random.normal(size=(700, 3)), 10 * random.integers(classes, size=100) - 5
    X[:100, 0] += np.sin(y)
    X = X @ X[:100].T if kernel == "precomputed" else X
    model = mercer.SVC(kernel=kernel, probability=True, random_state=0, **options).fit(X[:100], y)
    assert_exports(model, X, tmp_path)


@pytest.mark.parametrize("features", [1, 7])
@pytest.mark.parametrize(
    "kernel",
    ["gaussian", "tophat", "epanechnikov", "exponential", "linear", "cosine", "matern", kernels.Matern(nu=2.5)],
    ids=str,
)
def test_densities_near_and_far(kernel, features, random, tmp_path):
    X = 1e6 + random.normal(size=(120, features))
    X[-5:] += 300
    model = mercer.KernelDensity(kernel=kernel, bandwidth=np.linspace(2, 3, features))
    assert_exports(model.fit(X[:80], sample_weight=random.random(80)), X, tmp_path)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("model", "target"),
    [
        (mercer.MLPClassifier((5, 4), "tanh", max_iter=5), lambda X: X[:, 0] > 0),
        (mercer.MLPClassifier(5, "logistic", max_iter=5), lambda X: 1 * (X[:, :3] > 0)),
        (mercer.MLPRegressor("poisson", 5, max_iter=5), lambda X: X[:, :2] ** 2),
        (
            mercer.ConvNetClassifier(((3, 3, 2), (4, 2, 3)), 5, image_shape=(10, 6, 2), max_iter=5),
            lambda X: X[:, :3].argmax(1),
        ),
        (mercer.KernelRidge(kernel="rbf", n_centers=20), lambda X: X[:, :2]),
        (mercer.KernelRidge(), lambda X: X[:, :1]),
        (mercer.LinearSVC(), lambda X: np.where(X[:, 0] > 0, "yes", "no").astype(object)),
        (mercer.SVR(kernel="precomputed"), wave),
        pytest.param(mercer.SVR(epsilon=9), wave, marks=pytest.mark.filterwarnings("ignore:the model")),
        (make_pipeline(MinMaxScaler(), mercer.NuSVC()), lambda X: 1.0 * (X[:, 0] > 0)),
    ],
    ids=lambda value: type(value).__name__,
)
def test_settings_and_shapes_of_targets(model, target, random, tmp_path):
    X = random.normal(size=(120, 120))
    X = X @ X.T if getattr(model, "kernel", None) == "precomputed" else X
    assert_exports(model.fit(X, target(X)), X, tmp_path)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_sparse_training_rows_and_another_precision(kernel, blobs, tmp_path):
    X, y = blobs()
    model = mercer.SVC(kernel=kernel).fit(scipy.sparse.csr_matrix(X * (X > 0)), y)
    assert_exports(model, X.astype(np.float32), tmp_path, dtype=np.float32)


def test_memory_does_not_grow_with_the_pairs(random, tmp_path, run_python):
    X = random.normal(size=(8000, 2))
    model = mercer.KernelDensity().fit(X)
    mercer.to_onnx(model, tmp_path / "model.onnx")
    np.save(tmp_path / "rows.npy", X[:5001])
    script = """
        import sys, numpy as np, onnxruntime
        def peak():
            return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
        session, before = onnxruntime.InferenceSession(sys.argv[1] + "/model.onnx"), peak()
        np.save(sys.argv[1] + "/found.npy", session.run(None, {"X": np.load(sys.argv[1] + "/rows.npy")})[0])
        print(peak() - before)
    """
    assert int(run_python(script, tmp_path)) < 100_000  # In kB. The kernel matrix has 320,000.
    assert_allclose(np.load(tmp_path / "found.npy"), model.score_samples(X[:5001]), atol=1e-8)


def test_large_constants_go_to_a_file_that_spares_an_older_graph(blobs, tmp_path, monkeypatch):
    monkeypatch.setattr("mercer._onnx.file.MOST_INLINE_BYTES", 1000)
    X, y = blobs(rows=401)
    X = X.astype(np.float32)
    old, new = (mercer.SVC(C=C).fit(X, y) for C in (0.1, 1))
    assert_exports(old, X, tmp_path)
    graph = (tmp_path / "model.onnx").read_bytes()
    assert_exports(new, X, tmp_path)
    assert len(list(tmp_path.glob("model.onnx.*.data"))) == 2
    (tmp_path / "model.onnx").write_bytes(graph)
    assert_same_answers(old, X, outputs(session_of(tmp_path / "model.onnx"), X=X))


def test_a_full_disk_leaves_the_older_file(tmp_path, run_python):
    path = tmp_path / "model.onnx"
    path.write_bytes(b"older")
    script = """
        import resource, signal, sys, numpy as np, mercer
        model = mercer.KernelDensity().fit(np.arange(9000.0)[:, None])
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))
        try:
            mercer.to_onnx(model, sys.argv[1])
        except OSError as error:
            print(error)
    """
    assert "model.onnx" in run_python(script, path, PYTHONDONTWRITEBYTECODE="1")
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"older"]
