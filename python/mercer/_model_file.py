"""The model file, which the ``mercer`` program reads and writes too."""

from __future__ import annotations

import functools
import json
import math
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.utils.validation import check_is_fitted

from mercer import _checks, _core, kernels
from mercer._schema import Schema, feature_count
from mercer._svc import KERNEL_NAMES, SVC

if TYPE_CHECKING:
    from mercer._table import Table

# The rest say where and how a call runs, which is for the machine that loads the file to decide.
_STORED_PARAMETERS = (
    *("C", "kernel", "gamma", "degree", "coef0", "tol", "max_iter", "class_weight"),
    *("decision_function_shape", "break_ties"),
)


def save(model: SVC | Pipeline, path: str | os.PathLike[str], *, like: Table | None = None) -> None:
    """Writes a fitted model to a file that holds no code. A failure leaves an older file whole.

    Parameters
    ----------
    model : SVC, or a Pipeline of a StandardScaler or MinMaxScaler and an SVC
    path : path
    like : Table, default=None
        The table the model was trained on. Its encoding is stored, so that the saved model takes raw rows and files.
    """
    svc, schema = describe(model, like)
    parameters = {name: getattr(svc, name) for name in _STORED_PARAMETERS}
    if math.isinf(svc.C):
        parameters["C"] = "inf"  # JSON has no such number.
    if isinstance(svc.kernel, kernels.Kernel):
        parameters["kernel"] = svc._model.kernel
    if isinstance(svc.class_weight, dict):
        labels = zip(svc.classes_.tolist(), _label_text(svc.classes_), strict=True)
        parameters["class_weight"] = {text: svc.class_weight.get(label, 1.0) for label, text in labels}
    extras: dict[str, Any] = {"label_dtype": svc.classes_.dtype.str}
    if hasattr(svc, "shape_fit_"):  # A model from the program has neither.
        extras |= {"class_weights": svc.class_weight_, "training_rows": svc.shape_fit_[0]}
    classes = np.arange(len(svc.classes_)) if schema["labels"] else svc.classes_.astype(np.int64)
    Path(path).parent.stat()  # Raises FileNotFoundError, where the C++ side has one FileError.
    _core.save_model(Path(path), svc._model.with_classes(classes), schema, _to_json(parameters), _to_json(extras))


def load(path: str | os.PathLike[str]) -> SVC:
    """Reads a file that `save` or ``mercer train`` wrote, on any machine.

    The model takes raw rows. It applies the stored encoding and scaling, matches a DataFrame's columns by name, and
    answers in the original labels.
    """
    Path(path).stat()
    model, schema, parameters, extras_text = _core.load_model(Path(path))
    extras = json.loads(extras_text)
    classes = np.array(schema["labels"])[model.classes] if schema["labels"] else model.classes.copy()
    if "label_dtype" in extras:
        dtype = np.dtype(extras["label_dtype"])
        classes = classes == "True" if dtype.kind == "b" else classes.astype(dtype)

    svc = SVC(**_parameters(json.loads(parameters), model.kernel, classes))
    svc._model = model
    svc._schema = schema
    svc.classes_ = classes
    svc.n_features_in_ = len(schema["columns"])
    if schema["named"]:
        svc.feature_names_in_ = np.array([column["name"] for column in schema["columns"]], dtype=object)
    if "training_rows" in extras:
        svc.class_weight_ = np.array(extras["class_weights"])
        svc.shape_fit_ = (extras["training_rows"], feature_count(schema))
    return svc


def describe(model: object, like: Table | None = None) -> tuple[SVC, Schema]:
    """A fitted model's estimator, and how its input becomes that estimator's features."""
    *scalers, svc = [step for _, step in model.steps] if isinstance(model, Pipeline) else [model]
    if not isinstance(svc, SVC) or len(scalers) > 1 or (scalers and svc._schema is not None):
        raise _checks.refusal("the model", "a mercer.SVC, or a Pipeline that fitted one scaler and then it", model)
    vectors = svc._fitted().support_vectors
    features = vectors.shape[1]

    names = list(getattr(model, "feature_names_in_", []))
    schema = (
        like._schema if like is not None else svc._schema or _core.plain_schema(features, vectors.dtype.name, names)
    )
    if feature_count(schema) != features:
        raise ValueError(f"the table has {feature_count(schema)} features, but the model was trained on {features}")
    schema = schema.copy()
    if scalers:
        schema["offsets"], schema["factors"] = (values.tolist() for values in _scaling(scalers[0]))
    elif svc._schema is not None:
        schema["offsets"], schema["factors"] = svc._schema["offsets"], svc._schema["factors"]
    schema["labels"] = [] if _are_whole_numbers(svc.classes_) else _label_text(svc.classes_)
    return svc, schema


def _scaling(scaler: Any) -> tuple[NDArray[Any], NDArray[Any]]:
    """The offsets and factors of the scaler's (x - offset) × factor."""
    if type(scaler) is StandardScaler:
        check_is_fitted(scaler)
        ones = np.ones(scaler.n_features_in_)
        return scaler.mean_ if scaler.with_mean else 0 * ones, 1 / scaler.scale_ if scaler.with_std else ones
    if type(scaler) is MinMaxScaler and not scaler.clip:
        check_is_fitted(scaler)
        return -scaler.min_ / scaler.scale_, scaler.scale_
    raise _checks.refusal("the first step", "a StandardScaler, or a MinMaxScaler that does not clip", scaler)


def _are_whole_numbers(classes: NDArray[Any]) -> bool:
    return classes.dtype.kind in "iuf" and all(abs(label) < _checks.INT64_MAX for label in classes.tolist())


def _label_text(classes: NDArray[Any]) -> list[str]:
    return [str(label) for label in (classes.astype(np.int64) if _are_whole_numbers(classes) else classes)]


def _to_json(values: dict[str, Any]) -> str:
    return json.dumps(values, default=lambda numpy_value: numpy_value.tolist(), allow_nan=False)


def _parameters(stored: dict[str, Any], fitted_kernel: str, classes: NDArray[Any]) -> dict[str, Any]:
    """The constructor's arguments that would repeat the fit."""
    parameters = {name: stored[name] for name in _STORED_PARAMETERS if name in stored}
    if parameters.get("C") == "inf":
        parameters["C"] = math.inf
    if parameters.get("kernel") not in KERNEL_NAMES:
        parameters["kernel"] = _kernel(fitted_kernel)
    if isinstance(weights := parameters.get("class_weight"), dict):
        labels = zip(classes.tolist(), _label_text(classes), strict=True)
        parameters["class_weight"] = {label: weights[text] for label, text in labels if text in weights}
    return parameters


def _kernel(expression: str) -> kernels.Kernel:
    """From the C++ side's own form, such as "gaussian(scale=[0.5, inf])*periodic(scale=1, period=7)"."""
    parts = []
    for call in expression.split("*"):
        name, _, arguments = call.removesuffix(")").partition("(")
        members = re.sub(r"(\w+)=", r'"\1":', arguments).replace("inf", "Infinity")
        parts.append(getattr(kernels, name.capitalize())(**json.loads("{" + members + "}")))
    product: kernels.Kernel = functools.reduce(kernels.Product, parts)
    return product
