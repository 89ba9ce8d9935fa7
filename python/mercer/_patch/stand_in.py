"""A subclass of one of scikit-learn's estimators, which hands each fit that Mercer can do to Mercer's class."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import inspect
import logging
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
import scipy.sparse
from numpy.typing import NDArray
from sklearn.base import _fit_context
from sklearn.utils.metaestimators import available_if

import mercer
from mercer._estimator import Estimator
from mercer._support import checks
from mercer._support.arrays import Array, on_host

logger = logging.getLogger("mercer")

_signature = functools.cache(inspect.signature)

_FITS = ("fit", "partial_fit")
# scikit-learn's other methods, such as `score` and `sample_y`, are written in terms of these, and stay its own.
_ANSWERS = (
    *("predict", "predict_proba", "decision_function", "score_samples", "transform", "inverse_transform"),
    *("log_marginal_likelihood", "latent_mean_and_variance", "kneighbors", "radius_neighbors", "sparsify", "densify"),
)
# The parameters that scikit-learn reads after the fit.
_READ_LATE = ("decision_function_shape", "break_ties", "n_neighbors", "radius")


@dataclasses.dataclass(frozen=True)
class Fit:
    """The arguments of a call of `fit` or `partial_fit`."""

    X: Array
    y: Array
    sample_weight: Array
    is_partial: bool

    @property
    def is_sparse(self) -> bool:
        return bool(scipy.sparse.issparse(self.X))

    @property
    def shape(self) -> tuple[int, int] | None:
        """Of X, if it is a matrix with entries."""
        shape = getattr(self.X, "shape", None) or np.asarray(self.X).shape
        return (shape[0], shape[1]) if len(shape) == 2 and all(shape) else None

    def array(self, name: str) -> NDArray[Any]:
        return np.asarray(on_host(name, getattr(self, name)))


def _is_fitted_attribute(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")


class StandIn:
    """The first base of a class whose second is scikit-learn's, so it keeps that one's parameters, tags and checks.

    After a fit by Mercer, `_mercer` holds the model, and its answers and fitted attributes pass for this one's.
    Otherwise the estimator is scikit-learn's in all but its type.
    """

    _original: ClassVar[Any]
    _lacking: ClassVar[tuple[str, ...]] = ()  # Attributes that Mercer's model has not. `_fit_twin` gives them.
    _mercer: Any = None

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if hasattr(cls, "_original") or not cls.__bases__[-1].__module__.startswith("sklearn."):
            return
        cls._original = cls.__bases__[-1]
        cls.__doc__ = cls._original.__doc__
        for name in (*_FITS, *_ANSWERS):
            if hasattr(cls._original, name):
                setattr(cls, name, _routed(cls._original, name))

    # What a subclass may supply.

    def _obstacle(self, fit: Fit) -> str | None:
        """Why this fit is left to scikit-learn, beside the parameters that Mercer's class refuses by itself."""
        return None

    def _caveat(self) -> str | None:
        """How a fit by Mercer may differ from scikit-learn's by more than its tolerance, as another seed's would."""
        return None

    def _translated(self, fit: Fit) -> dict[str, Any]:
        """The parameters that mean something else to Mercer, as it needs them."""
        return {}

    def _continues(self, fit: Fit) -> bool:
        """Whether the fit starts from an earlier one, and so must run where that did."""
        return False

    def _fit_twin(self) -> Any:
        """scikit-learn's own estimator for the same model."""
        raise NotImplementedError

    # Attributes.

    def __getattribute__(self, name: str) -> Any:
        attributes = super().__getattribute__("__dict__")
        if (model := attributes.get("_mercer")) is not None:
            if name in type(self)._lacking:
                if "_twin" not in attributes:
                    attributes["_twin"] = self._fit_twin()
                return getattr(attributes["_twin"], name)
            if _is_fitted_attribute(name):
                with contextlib.suppress(AttributeError):
                    return getattr(model, name)
        return super().__getattribute__(name)

    def __setattr__(self, name: str, value: Any) -> None:
        if _is_fitted_attribute(name) and hasattr(self._mercer, name):
            setattr(self._mercer, name, value)
        else:
            super().__setattr__(name, value)

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *filter(_is_fitted_attribute, dir(self._mercer))})

    def __sklearn_is_fitted__(self) -> bool:
        return self._mercer is not None or any(map(_is_fitted_attribute, vars(self)))

    def _mercers_model(self) -> Estimator | None:
        model: Estimator | None = self._mercer
        for name in _READ_LATE if model is not None else ():
            if name in vars(self) and hasattr(model, name):
                setattr(model, name, getattr(self, name))
        return model

    # Fitting.

    def _own_parameters(self) -> dict[str, Any]:
        """Those of scikit-learn's class, whatever a subclass's constructor takes."""
        return {name: getattr(self, name) for name in _signature(self._original).parameters}

    def _fit_by_mercer(self, fit: Fit, train: Callable[[Estimator], object]) -> str | None:
        """Returns None, or else why scikit-learn must do it."""
        kind = getattr(mercer, self._original.__name__)
        known, defaults = _signature(kind).parameters, _signature(self._original).parameters
        parameters = self._own_parameters()
        for name in parameters.keys() - known.keys():  # Of a later scikit-learn.
            if parameters.pop(name) is not defaults[name].default:
                return f"Mercer has no parameter {name}"
        if self.__sklearn_is_fitted__() and self._continues(fit):
            if self._mercer is None:
                return "it continues a fit by scikit-learn"
            train(self._mercer.set_params(**parameters | self._translated(fit)))
            self._log(self._obstacle(fit) or self._caveat())
            return None

        vars(self).pop("_mercer", None)
        vars(self).pop("_twin", None)
        if fit.is_sparse and not kind._keeps_sparse:
            return "Mercer would make the sparse rows dense"
        if reason := self._overridden_part() or self._obstacle(fit):
            return reason
        model = kind(**parameters | self._translated(fit))
        try:
            train(model)
        except checks.ParameterError as refusal:  # Of a value that scikit-learn's own checks have passed.
            return str(refusal)
        vars(self).pop("feature_names_in_", None)
        self._mercer = model
        self._log(self._caveat())
        return None

    def _overridden_part(self) -> str | None:
        """Mercer would never call a subclass's version of a step of scikit-learn's fit."""
        for base in type(self).__mro__:
            if base.__module__.startswith(("mercer.", "sklearn.")) or base is object:
                continue
            for name, value in vars(base).items():
                is_step = name == "log_marginal_likelihood" or (name.startswith("_") and not name.startswith("__"))
                if is_step and inspect.isfunction(value) and hasattr(self._original, name):
                    return f"{base.__name__} overrides {name}"
        return None

    def _log(self, remark: str | None) -> None:
        place = "scikit-learn" if self._mercer is None else f"Mercer on {self._mercer.device_}"
        logger.info("%s ran in %s%s", type(self).__name__, place, f": {remark}" if remark else "")


def _routed(original: type, name: str) -> Any:
    """The method of that name, with the signature that scikit-learn's has and available where that is."""
    function = getattr(original, name)

    def theirs(self: StandIn) -> Any:
        return getattr(super(StandIn, self), name)

    def fit(self: Any, *args: Any, **kwargs: Any) -> Any:
        given = _signature(function).bind(self, *args, **kwargs).arguments
        call = Fit(given["X"], given.get("y"), given.get("sample_weight"), name == "partial_fit")
        arguments = {key: value for key, value in given.items() if key != "self"}
        if reason := self._fit_by_mercer(call, lambda model: getattr(model, name)(**arguments)):
            self._log(reason)
            return theirs(self)(*args, **kwargs)
        return self

    def answer(self: StandIn, *args: Any, **kwargs: Any) -> Any:
        if (model := self._mercers_model()) is None:
            return theirs(self)(*args, **kwargs)
        if "_sklearn_output_config" in vars(self):
            model.__dict__["_sklearn_output_config"] = vars(self)["_sklearn_output_config"]
        found = getattr(model, name)(*args, **kwargs)
        return self if found is model else found

    method = functools.wraps(function)(fit if name in _FITS else answer)
    if name in _FITS:
        # It checks the parameters, and its frame lets a filter with module="sklearn" match Mercer's warnings.
        method = _fit_context(prefer_skip_nested_validation=False)(method)
    return method if inspect.isfunction(inspect.getattr_static(original, name)) else available_if(theirs)(method)
