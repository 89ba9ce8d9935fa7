"""Arrays of PyTorch, CuPy and JAX, in and out through DLPack."""

import gc
import importlib
import os
from collections.abc import Callable
from typing import NamedTuple

import every_model
import numpy as np
import pytest
import reference
from every_model import ESTIMATORS, answers, make
from numpy.testing import assert_allclose, assert_array_equal
from reference import assert_sum_is_accurate
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import mercer
from mercer import SVC, KernelOperator, kernel_logsumexp, kernel_matrix, kernel_sum, kernel_sum_gradient
from mercer.kernels import Gaussian

pytestmark = pytest.mark.gpu

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # Else JAX takes most of the GPU.


def import_or_skip(name):
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError:
        pytest.skip(f"needs a GPU build of {name}")


class Library(NamedTuple):
    upload: Callable
    to_numpy: Callable

    def download(self, array):
        """Fails unless `array` is this library's, and on the GPU."""
        assert type(array) is type(self.upload(np.zeros(1)))
        assert array.__dlpack_device__() == (2, 0)
        return self.to_numpy(array)


@pytest.fixture(params=["torch", "cupy", "jax"])
def library(request):
    module = import_or_skip(request.param)
    if request.param == "jax":
        module.config.update("jax_enable_x64", True)
        return Library(module.numpy.asarray, np.asarray)
    if request.param == "cupy":
        return Library(module.asarray, module.asnumpy)
    return Library(lambda array: module.tensor(array, device="cuda"), lambda tensor: tensor.cpu().numpy())


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("weight_shape", [(300,), (300, 3)])
def test_sums_come_back_as_the_same_kind(weight_shape, dtype, library, random):
    arrays = [random.normal(size=shape).astype(dtype) for shape in [(70, 6), (300, 6), weight_shape]]
    sums = library.download(kernel_sum(*map(library.upload, arrays)))
    assert sums.dtype == dtype
    assert_sum_is_accurate(sums, Gaussian(), *arrays)


@pytest.mark.parametrize("function", [kernel_sum_gradient, kernel_logsumexp])
def test_gradients_and_logarithms_come_back_as_the_same_kind(function, library, random):
    arrays = [random.uniform(size=shape) for shape in [(70, 6), (300, 6), (300, 3)]]
    result = library.download(function(*map(library.upload, arrays)))
    assert_allclose(result, function(*arrays, device="cpu"), atol=1e-10, strict=True)


@pytest.mark.parametrize("points_on_gpu", [False, True])
def test_an_operator_answers_in_the_kind_of_its_weights(points_on_gpu, library, random):
    targets, sources, right, left = (random.normal(size=shape) for shape in [(70, 6), (300, 6), (300, 3), 70])
    operator = KernelOperator(*map(library.upload if points_on_gpu else np.asarray, (targets, sources)))
    assert_sum_is_accurate(library.download(operator @ library.upload(right)), Gaussian(), targets, sources, right)
    assert_sum_is_accurate(library.download(operator.T @ library.upload(left)), Gaussian(), sources, targets, left)
    assert_sum_is_accurate(operator @ right, Gaussian(), targets, sources, right)


def test_a_list_of_gpus_takes_gpu_arrays(library, random):
    arrays = [random.normal(size=shape) for shape in [(700, 6), (300, 6), 300]]
    sums = library.download(kernel_sum(*map(library.upload, arrays), device="cuda:0,0"))
    assert_sum_is_accurate(sums, Gaussian(), *arrays)


def test_views_and_a_mix_with_host_arrays(library, random):
    block, sources = random.normal(size=(9, 100)), random.normal(size=(50, 4))
    matrix = kernel_matrix(sources, library.upload(block).T[3::2, 1:5])
    expected = reference.kernel_matrix(Gaussian(), sources, block.T[3::2, 1:5])
    assert_allclose(library.download(matrix), expected, rtol=1e-11)


@pytest.mark.parametrize("dtype", [np.float16, np.int32])
def test_other_types_become_float64(dtype, library):
    points = np.arange(6).reshape(3, 2).astype(dtype)
    matrix = library.download(kernel_matrix(library.upload(points)))
    assert_allclose(matrix, reference.kernel_matrix(Gaussian(), points, points), rtol=1e-11, strict=True)


def test_no_targets_or_no_sources(library):
    none, some = library.upload(np.empty((0, 2))), library.upload(np.ones((3, 2)))
    assert library.download(kernel_sum(none, some)).shape == (0,)
    assert_array_equal(library.download(kernel_sum(some, none)), np.zeros(3))


def test_nan_on_the_gpu_is_an_error(library):
    with pytest.raises(ValueError, match="NaN"):
        kernel_sum(np.ones((1, 1)), library.upload(np.array([[0.0], [np.nan]])))


def test_a_result_keeps_its_memory(library):
    points = library.upload(np.zeros((1000, 2)))
    first = kernel_sum(points, points)
    gc.collect()
    later = [kernel_sum(points, points[:count]) for count in range(1, 9)]
    assert_allclose(library.download(first), 1000)
    assert_allclose(library.download(later[-1]), 8)


def test_svc_takes_and_gives_gpu_arrays(library, blobs, random):
    X, y = blobs()
    weights = random.uniform(0.5, 2, len(y))
    expected = SVC(tol=1e-7, device="cpu").fit(X, y, weights)
    rows, labels = library.upload(X), library.upload(y)
    model = SVC(tol=1e-7).fit(rows, labels, library.upload(weights))

    assert (model.device_, model.n_features_in_) == ("cuda:0", X.shape[1])
    assert_array_equal(model.support_vectors_, X[model.support_])
    assert_array_equal(library.download(model.predict(rows)), expected.predict(X))
    assert_allclose(library.download(model.decision_function(rows)), expected.decision_function(X), atol=1e-4)
    assert model.score(rows, labels) == expected.score(X, y)
    with pytest.raises(ValueError, match="features"):
        model.predict(rows[:, :2])


@pytest.mark.parametrize("name", ["NuSVC", "SVR", "OneClassSVM", "SVCCV", "SVRCV"])
@pytest.mark.parametrize("kernel", ["rbf", "precomputed"])
def test_the_other_svms_take_and_give_gpu_arrays(name, kernel, library, blobs):
    X, y = blobs(2, features=2)
    X = np.exp(-((X[:, None] - X) ** 2).sum(axis=2)) if kernel == "precomputed" else X
    parameters = {"kernel": kernel, "tol": 1e-7} | ({"Cs": [1]} if "CV" in name else {})
    expected = getattr(mercer, name)(device="cpu", **parameters).fit(X, y)
    rows = library.upload(X)
    model = getattr(mercer, name)(**parameters).fit(rows, library.upload(y))
    method = "predict" if "SVR" in name else "decision_function"
    assert model.device_ == "cuda:0"
    assert_allclose(library.download(getattr(model, method)(rows)), getattr(expected, method)(X), atol=1e-3)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("name", ESTIMATORS)
def test_every_estimator_fits_and_answers_on_gpu_arrays(name, order, library):
    X, y = every_model.rows(name)
    on_gpu = library.upload(X) if order == "C" else library.upload(X.T.copy()).T
    found = answers(make(name).fit(on_gpu, library.upload(y)), on_gpu)
    expected = answers(make(name, device="cpu").fit(X, y), X)
    assert_allclose(library.download(found), expected, atol=0.01 * np.abs(expected).max())


def test_a_process_is_updated_and_differentiated_on_gpu_arrays(library):
    X, y = every_model.rows("GaussianProcessRegressor")
    model = make("GaussianProcessRegressor").fit(X[:190], y[:190])
    for rows in (slice(190, 191), slice(191, None)):
        model.update(library.upload(X[rows]), library.upload(y[rows]))
    expected = make("GaussianProcessRegressor", device="cpu").fit(X, y).predict_gradient(X, True)
    assert_allclose(list(map(library.download, model.predict_gradient(library.upload(X), True))), expected, atol=1e-6)


def test_a_process_classifier_breaks_ties_on_gpu_arrays(library, random):
    X, y = random.normal(size=(200, 2)), np.arange(200) % 3
    found = mercer.GaussianProcessClassifier().fit(X, y).predict(library.upload(X))
    assert_array_equal(library.download(found), mercer.GaussianProcessClassifier(device="cpu").fit(X, y).predict(X))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "parameters",
    [
        {"solver": "sgd", "momentum": 0, "batch_size": 1},
        {"solver": "lbfgs"},
        {"augment": "elastic", "early_stopping": True},
        {"augment": np.negative, "shuffle": False},
        {"batch_size": 20, "max_memory": 100_000},
    ],
    ids=lambda parameters: ",".join(parameters),
)
def test_a_network_trains_on_gpu_arrays_as_on_the_cpu(parameters, library, blobs, random):
    X, y = blobs(rows=900, features=9)
    weights = random.uniform(0.5, 2, len(y))
    model = mercer.MLPClassifier(12, max_iter=3, random_state=0, **parameters)
    expected = clone(model).set_params(device="cpu").fit(X, y, weights)
    model.fit(*map(library.upload, (X, y, weights)))
    assert model.device_ == "cuda:0"
    assert_allclose(library.download(model.predict_proba(library.upload(X))), expected.predict_proba(X), atol=1e-7)
    assert_array_equal(library.download(model.predict(library.upload(X))), expected.predict(X))


def test_text_labels_come_back_on_the_host(library):
    rows = library.upload(np.array([[0.0], [1.0]]))
    assert SVC().fit(rows, ["no", "yes"]).predict(rows).tolist() == ["no", "yes"]


def test_a_loaded_model_scales_gpu_rows(library, blobs, tmp_path):
    X, y = blobs()
    pipeline = make_pipeline(StandardScaler(), SVC()).fit(100 * X, y)
    mercer.save(pipeline, tmp_path / "model")
    scores = mercer.load(tmp_path / "model").decision_function(library.upload(100 * X))
    assert_allclose(library.download(scores), pipeline.decision_function(100 * X), atol=1e-9)


def test_work_pending_on_a_pytorch_stream_comes_first():
    torch = import_or_skip("torch")
    points, weights = torch.zeros(100, 2, device="cuda"), torch.zeros(100, device="cuda")
    kernel_sum(points, points, weights.fill_(0))  # Loading either library's GPU code would synchronise.
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(500_000_000)
        sums = kernel_sum(points, points, weights.fill_(1))
        assert_allclose(sums.cpu().numpy(), 100, rtol=1e-5)


def test_work_pending_on_a_cupy_stream_comes_first():
    cupy = import_or_skip("cupy")
    fill_late = cupy.ElementwiseKernel(
        "float32 value, int64 cycles",
        "float32 out",
        "for (const long long start = clock64(); clock64() - start < cycles;) {} out = value",
    )
    points, weights = cupy.zeros((100, 2), np.float32), cupy.zeros(100, np.float32)
    kernel_sum(points, points, fill_late(np.float32(0), np.int64(0), weights))
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream(non_blocking=True):
        sums = kernel_sum(points, points, fill_late(np.float32(1), np.int64(500_000_000), weights))
        assert_allclose(sums.get(), 100, rtol=1e-5)


def test_work_pending_in_jax_comes_first():
    jax = import_or_skip("jax")

    @jax.jit
    def fill_late(value):
        """A hundred times `value`, once a long chain of products is done."""
        orbit = jax.lax.fori_loop(0, 200, lambda _, x: jax.numpy.tanh(x @ x), jax.numpy.full((2048, 2048), value))
        return jax.numpy.where(orbit[0, :100] < 2, value, 0)

    points = jax.numpy.zeros((100, 2), np.float32)
    kernel_sum(points, points, fill_late(np.float32(0)))
    assert_allclose(np.asarray(kernel_sum(points, points, fill_late(np.float32(1)))), 100, rtol=1e-5)


@pytest.mark.parametrize("place", ["cpu", "cuda"])
def test_a_tensor_that_requires_gradients_is_refused(place):
    points = import_or_skip("torch").eye(2, device=place, requires_grad=True)
    with pytest.raises(ValueError, match=r"sources requires gradients.*sources\.detach\(\)"):
        kernel_sum(points.detach(), points)
    with pytest.raises(ValueError, match="X requires gradients"):
        SVC().fit(points, [0, 1])


def test_densities_and_clusters_follow_their_input(library, blobs):
    X = blobs(features=3)[0].astype(np.float32)
    rows = library.upload(X)
    for model in (mercer.KernelDensity(bandwidth=0.05), mercer.KernelDensity(bandwidth="scott")):
        found = library.download(model.fit(rows).score_samples(rows[:50] + 1))
        assert model.device_ == "cuda:0"
        assert_allclose(found, model.fit(X).score_samples(X[:50] + 1), rtol=1e-5)
    assert_allclose(mercer.sheather_jones(rows), mercer.sheather_jones(X))

    clusters = mercer.MeanShift(kernel="gaussian", bin_seeding=True)
    labels = library.download(clusters.fit_predict(rows))
    assert_array_equal(library.download(clusters.predict(rows)), labels)
    assert_array_equal(clusters.fit_predict(X), labels)


def test_a_segmentation_follows_its_image(library, random):
    image = random.integers(100, 130, (20, 30, 3), dtype=np.uint8)
    on_host = mercer.segment_image(image, device="cuda")
    for found, expected in zip(mercer.segment_image(library.upload(image)), on_host, strict=True):
        assert_array_equal(library.download(found), expected, strict=True)
