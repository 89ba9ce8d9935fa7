"""The graph of each kind of model."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse
from numpy.typing import DTypeLike, NDArray
from sklearn.exceptions import NotFittedError

from mercer._density import KernelDensity
from mercer._estimator import Estimator
from mercer._model_file import describe, last_step
from mercer._onnx import encoding, networks, profiles
from mercer._onnx.graph import Graph, Tensor
from mercer._onnx.one_vs_one import OneVsOne
from mercer._onnx.pairs import Factor, Pairs
from mercer._onnx.sums import SUM_ERROR, Sums, by_row_blocks
from mercer._resources import byte_budget
from mercer._support import checks
from mercer._support.arrays import densify
from mercer._support.one_vs_one import primal_weights
from mercer._support.parameters import parse_kernel
from mercer._support.units import Units
from mercer._svm_search import SvmSearch

if TYPE_CHECKING:
    from mercer._table import Table


@dataclasses.dataclass(frozen=True)
class Export:
    """A fitted estimator, its encoded features in the graph, and the type and units of its outputs."""

    estimator: Any
    x: Tensor
    dtype: np.dtype[Any]
    units: Units

    @property
    def model(self) -> Any:
        return self.estimator._model

    def numbers(self, name: str, values: Tensor, columns: int, *, is_vector: bool = False) -> None:
        values = values.cast(self.dtype)
        self.x.graph.output(name, values.take(0, axis=1) if is_vector else values, *([] if is_vector else [columns]))

    def estimates(self, values: Tensor, columns: int) -> None:
        is_vector = self.estimator._shaped(np.empty((0, columns))).ndim == 1
        self.numbers("predict", self.units.targets(values.cast(np.float64)), columns, is_vector=is_vector)

    def labels(self, places: Tensor, classes: NDArray[Any]) -> None:
        classes = np.array(classes.tolist())  # Objects become numbers or text.
        if classes.dtype.kind not in "biuf":
            classes = classes.astype(str).astype(object)
        self.x.graph.output("predict", self.x.graph.constant(classes).take(places))

    def best_class(self, scores: Tensor, columns: int) -> None:
        """One column stands for two classes, and is positive for the second."""
        places = (scores.take(0, axis=1) > 0).cast(np.int64) if columns == 1 else scores.argmax()
        self.labels(places, self.estimator.classes_)


def graph_of(model: object, like: Table | None, dtype: DTypeLike | None) -> Graph:
    _require_exportable(last_step(model))
    estimator, schema = describe(model, like)
    precision = np.dtype(schema["dtype"] if dtype is None else dtype)
    if precision not in (np.float32, np.float64):
        raise checks.refusal("dtype", "float32, float64 or None", dtype)
    graph = Graph()
    graph.metadata["kind"] = estimator._kind
    _EXPORTERS[estimator._kind](
        Export(estimator, encoding.features(graph, schema, precision), precision, Units.of(schema))
    )
    return graph


def _require_exportable(estimator: Estimator) -> None:
    name, kernel = type(estimator).__name__, getattr(estimator, "kernel", None)
    if (estimator._searched if isinstance(estimator, SvmSearch) else estimator)._kind not in _EXPORTERS:
        raise checks.ParameterError(
            f"{name} cannot be exported to ONNX, which takes SVMs, linear models, KernelRidge, RBFRegressor, "
            "GaussianProcessRegressor, KernelDensity and networks"
        )
    try:
        estimator._to_save()
    except NotFittedError:
        raise
    except ValueError as error:  # A graph holds no more than a model file does.
        raise checks.ParameterError(
            f"{name} with the kernel {kernel!r} cannot be exported to ONNX: pickle it"
        ) from error
    if (metric := getattr(estimator._fitted(), "metric", "euclidean")) != "euclidean":
        raise checks.ParameterError(f"{name} with metric={metric!r} cannot be exported to ONNX")


def _expansion(x: Tensor, kernel: str, points: NDArray[Any], weights: NDArray[np.float64]) -> Tensor:
    if kernel == "linear()":
        return x.cast(np.float64).dot(points.T @ weights)
    sums = Sums.of(x.graph, kernel, points, weights)
    return by_row_blocks(x, lambda rows: [sums.at(rows)])[0]


def _support_vectors(svm: Any) -> NDArray[Any]:
    vectors = svm._scaled_support_vectors()
    return densify(vectors, byte_budget(svm.max_memory)) if scipy.sparse.issparse(vectors) else np.asarray(vectors)


def _linear_weights(svm: Any, combine: Callable[[Any], Any]) -> NDArray[np.float64] | None:
    """The decisions' weights of the input, a row for each, if the kernel is linear or the input is the kernel."""
    model = svm._model
    if model.kernel == "precomputed":
        weights = combine(scipy.sparse.identity(model.features, format="csr")[model.support_rows])
    elif svm._is_linear():
        weights = combine(svm._scaled_support_vectors())
    else:
        return None
    return np.asarray(weights.toarray() if scipy.sparse.issparse(weights) else weights)


def _single_decision(export: Export) -> Tensor:
    svm, model = export.estimator, export.model
    weights = _linear_weights(svm, lambda vectors: model.coefficients[None] @ vectors)
    intercept: float = model.intercept
    if weights is not None:
        return export.x.cast(np.float64).dot(weights.T) + intercept
    return _expansion(export.x, model.kernel, _support_vectors(svm), model.coefficients[:, None]) + intercept


def _svr(export: Export) -> None:
    export.estimates(_single_decision(export), 1)


def _one_class(export: Export) -> None:
    decisions = _single_decision(export)
    export.labels((decisions.take(0, axis=1) > 0).cast(np.int64), np.array([-1, 1]))
    export.numbers("decision_function", decisions, 1, is_vector=True)
    export.numbers("score_samples", decisions - export.model.intercept, 1, is_vector=True)


def _svc(export: Export) -> None:
    svc, model = export.estimator, export.model
    svc._check_tie_rule()
    k = len(svc.classes_)
    pairs, by_class = OneVsOne(k), k > 2 and svc.decision_function_shape == "ovr"
    weights = _linear_weights(svc, lambda vectors: primal_weights(model.coefficients, svc.n_support_, vectors))

    def answers(x: Tensor) -> list[Tensor]:
        if weights is None:
            sums = Sums.of(x.graph, model.kernel, _support_vectors(svc), model.coefficients.T)
            decisions = pairs.pair_sums(sums, model.support_counts, x) + model.intercepts
        else:
            decisions = x.dot(weights.T) + model.intercepts
        scores = pairs.scores(decisions) if by_class else -decisions if k == 2 else decisions
        found = [(scores.argmax() if by_class and svc.break_ties else pairs.winners(decisions)).new_axis(1), scores]
        return [*found, pairs.probabilities(decisions, svc.probA_, svc.probB_)] if svc.probA_.size else found

    places, scores, *probabilities = by_row_blocks(export.x, answers, k * k)
    export.labels(places.take(0, axis=1), svc.classes_)
    export.numbers("decision_function", scores, k if by_class else len(model.intercepts), is_vector=k == 2)
    if probabilities:
        export.numbers("predict_proba", probabilities[0], k)


def _linear_values(export: Export) -> Tensor:
    return export.x.cast(np.float64).op("Gemm", export.model.weights.T, export.model.intercepts)


def _linear_svc(export: Export) -> None:
    scores, columns = _linear_values(export), len(export.model.intercepts)
    export.best_class(scores, columns)
    export.numbers("decision_function", scores, columns, is_vector=columns == 1)


def _linear_svr(export: Export) -> None:
    export.estimates(_linear_values(export), 1)


def _ranker(export: Export) -> None:
    export.numbers("predict", export.x.cast(np.float64).dot(export.model.weights[:, None]), 1, is_vector=True)


def _kernel_regression(export: Export) -> None:
    model = export.model
    values = _expansion(export.x, model.kernel, model.points, model.weights)
    export.estimates(values * model.scales + model.offsets if model.kind == "gp" else values, model.weights.shape[1])


def _density(export: Export) -> None:
    model = export.model
    kernel = parse_kernel(model.kernel) if "(" in model.kernel else model.kernel
    # The density of a lone point at that point is 1 over the kernel's volume.
    origin = np.zeros((1, model.features))
    lone = KernelDensity(kernel=kernel, bandwidth=model.bandwidth, device="cpu").fit(origin)
    weights = model.weights if model.weights.size else np.ones(len(model.points))
    log_factor = lone.score_samples(origin)[0] + model.log_offset - np.log(weights.sum())

    nu = {"exponential": 0.5, "matern": 1.5, "matern(nu=2.5)": 2.5}.get(model.kernel)
    name = "matern" if nu else "cone" if model.kernel == "linear" else model.kernel
    factor: Factor = name, {"scale": model.bandwidth, "nu": nu}
    sums = Sums(export.x.graph, Pairs([(1, [factor])], model.points, SUM_ERROR), weights[:, None])
    [logs] = by_row_blocks(
        export.x, lambda x: [sums.at(x).op("Log") if profiles.is_compact(name) else sums.logarithms_at(x)]
    )
    export.numbers("score_samples", logs + log_factor, 1, is_vector=True)


def _net_classifier(export: Export) -> None:
    model = export.model
    sums = networks.last_sums(model, export.x)
    if export.estimator._is_multilabel():
        sums.graph.output("predict", (sums > 0).cast(np.int64), model.outputs)
    else:
        export.best_class(sums, model.outputs)
    both = (-sums).op("Concat", sums, axis=1) if model.outputs == 1 else sums
    export.numbers("predict_proba", networks.activated(model.link, both), max(model.outputs, 2))


def _net_regressor(export: Export) -> None:
    model = export.model
    export.estimates(networks.activated(model.link, networks.last_sums(model, export.x)), model.outputs)


_EXPORTERS: dict[str, Callable[[Export], None]] = {
    **dict.fromkeys(("svc", "nu-svc"), _svc),
    **dict.fromkeys(("svr", "nu-svr"), _svr),
    "one-class": _one_class,
    "linear-svc": _linear_svc,
    "linear-svr": _linear_svr,
    "rank": _ranker,
    **dict.fromkeys(("kernel-ridge", "rbf", "gp"), _kernel_regression),
    "kde": _density,
    **dict.fromkeys(("mlp-classifier", "convnet"), _net_classifier),
    "mlp-regressor": _net_regressor,
}
