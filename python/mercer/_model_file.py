"""The model file, which the ``mercer`` program reads and writes too."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.utils.validation import check_is_fitted

from mercer import _core
from mercer._estimator import ESTIMATORS_BY_KIND, Classifier, Estimator
from mercer._patch.stand_in import StandIn
from mercer._support import checks
from mercer._support.parameters import NOT_STORED, from_stored, is_plain, plain, table_of
from mercer._support.schema import Schema, feature_count
from mercer._support.units import Units
from mercer._support.validation import are_whole_numbers, label_text

if TYPE_CHECKING:
    from mercer._table import Table


def save(model: Estimator | Pipeline, path: str | os.PathLike[str], *, like: Table | None = None) -> None:
    """Writes a fitted model to a file that holds no code. A failure leaves an older file whole.

    Parameters
    ----------
    model : one of Mercer's estimators, or a Pipeline of a StandardScaler or MinMaxScaler and one
    path : path
    like : Table, default=None
        The table the model was trained on. Its encoding is stored, so that the saved model takes raw rows and files.
    """
    estimator, schema = describe(model, like)
    fitted, extras, text = estimator._model, estimator._extras(), {}
    if isinstance(estimator, Classifier):
        classes = estimator.classes_
        fitted = fitted.with_classes(np.arange(len(classes)) if schema["labels"] else classes.astype(np.int64))
        extras["label_dtype"] = classes.dtype.str
        text = label_text(classes)
    stored = _core.complete_parameters(fitted.kind, plain(estimator._parameters()))
    extras["parameters"] = _python_only(estimator, stored, text)
    Path(path).parent.stat()  # Raises FileNotFoundError, where the C++ side has one FileError.
    _core.save_model(Path(path), fitted, schema, stored, plain(extras))


def load(path: str | os.PathLike[str]) -> Any:
    """Reads a file that `save` or ``mercer train`` wrote, on any machine.

    The model takes raw rows. It applies the stored encoding and scaling, matches a DataFrame's columns by name, and
    answers in the original labels and units. Fitted attributes such as ``cluster_centers_`` and ``coef_`` are in those
    units too.
    """
    Path(path).stat()
    model, schema, parameters, extras = _core.load_model(Path(path))
    kind = ESTIMATORS_BY_KIND[model.kind]
    classes = _classes(model.classes, schema, extras) if issubclass(kind, Classifier) else None
    text = {} if classes is None else label_text(classes)
    estimator = kind(**from_stored(parameters, kind, model.kind, text))
    estimator.set_params(**from_stored(extras.get("parameters", {}), kind, None, text))
    estimator._model = model
    estimator._schema, estimator._units = schema, Units.of(schema)
    if classes is not None:
        estimator.classes_ = classes
    estimator.n_features_in_ = len(schema["columns"]) or schema["width"]
    if schema["named"]:
        estimator.feature_names_in_ = np.array([column["name"] for column in schema["columns"]], dtype=object)
    estimator._restore(extras)
    return estimator


def last_step(model: object) -> Estimator:
    """The model, or that of a Pipeline. One of scikit-learn's counts if it was patched, and Mercer fitted it."""
    last = model.steps[-1][1] if isinstance(model, Pipeline) else model
    estimator = last._mercers_model() if isinstance(last, StandIn) else last
    if not isinstance(estimator, Estimator):
        what = "the Pipeline's last step" if isinstance(model, Pipeline) else "the model"
        raise checks.refusal(what, "one of Mercer's estimators, such as mercer.SVC", last)
    return estimator


def describe(model: object, like: Table | None = None) -> tuple[Estimator, Schema]:
    """A fitted model's estimator, and how its input becomes that estimator's features."""
    last, steps = last_step(model), model.steps[:-1] if isinstance(model, Pipeline) else []
    steps = [(name, step) for name, step in steps if step not in (None, "passthrough")]
    scalings = [_scaling(*step) for step in steps]
    if len(steps) > (0 if last._schema is not None else 1):
        name, step = steps[-1]
        raise _refused_step(name, step, "a model file holds one scaling, and this model has one already")
    estimator = last._to_save()
    fitted, loaded = estimator._fitted(), estimator._schema

    names = list(getattr(model, "feature_names_in_", []))
    schema = (
        like._schema if like is not None else loaded or _core.plain_schema(fitted.features, fitted.dtype, names)
    ).copy()
    if feature_count(schema) != fitted.features:
        raise ValueError(
            f"the table has {feature_count(schema)} features, but the model was trained on {fitted.features}"
        )
    if like is not None and names != like.feature_names and sorted(names) == sorted(like.feature_names):
        raise ValueError(f"the model was trained on the table's columns in another order: {names}")
    if scalings:
        schema["offsets"], schema["factors"] = (values.tolist() for values in scalings[0])
    elif loaded is not None:
        schema["offsets"], schema["factors"] = loaded["offsets"], loaded["factors"]
    schema["target_offset"], schema["target_scale"] = (
        (loaded["target_offset"], loaded["target_scale"]) if loaded else (0, 1)
    )
    if isinstance(estimator, Classifier):
        classes = estimator.classes_
        schema["labels"] = [] if are_whole_numbers(classes) else list(label_text(classes).values())
    return estimator, schema


def _classes(stored: NDArray[np.int64], schema: Schema, extras: dict[str, Any]) -> NDArray[Any]:
    classes: NDArray[Any] = np.array(schema["labels"])[stored] if schema["labels"] else np.array(stored)
    if "label_dtype" not in extras:
        return classes
    dtype = np.dtype(extras["label_dtype"])
    return classes == "True" if dtype.kind == "b" else classes.astype(dtype)


def _scaling(name: str, scaler: Any) -> tuple[NDArray[Any], NDArray[Any]]:
    """The offsets and factors of the scaler's (x - offset) × factor."""
    if type(scaler) is StandardScaler:
        check_is_fitted(scaler)
        ones = np.ones(scaler.n_features_in_)
        return scaler.mean_ if scaler.with_mean else 0 * ones, 1 / scaler.scale_ if scaler.with_std else ones
    if type(scaler) is MinMaxScaler and not scaler.clip:
        check_is_fitted(scaler)
        return -scaler.min_ / scaler.scale_, scaler.scale_
    raise _refused_step(name, scaler, "a model file holds a StandardScaler, or a MinMaxScaler that does not clip")


def _refused_step(name: str, step: object, reason: str) -> checks.ParameterError:
    return checks.ParameterError(
        f"the Pipeline's step {name!r}, {step!r}, cannot be saved: {reason}. Pickle the Pipeline, or save its last step"
    )


def _python_only(estimator: Estimator, stored: dict[str, Any], text: dict[Any, str]) -> dict[str, Any]:
    """The parameters that `stored` would not bring back as they are, such as ``cache_size``."""
    kind = estimator._kind
    back = ESTIMATORS_BY_KIND[kind](**from_stored(stored, ESTIMATORS_BY_KIND[kind], kind, text)).get_params(deep=False)
    given = estimator.get_params(deep=False)
    if isinstance(estimator, Classifier) and "class_weight" in given:
        back["class_weight"] = given["class_weight"] if "class_weight" in stored else None
        given["class_weight"] = given["class_weight"] if "class_weight" in stored else estimator._class_weight()
    names = (back.keys() & given.keys()) - {*NOT_STORED, "kernel"} - (table_of(kind).keys() - stored.keys())
    return {
        name: given[name] for name in sorted(names) if is_plain(given[name]) and plain(given[name]) != plain(back[name])
    }
