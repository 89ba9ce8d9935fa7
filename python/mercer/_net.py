"""What all networks share: fits that may continue each other, and the fitted attributes."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_random_state

from mercer import _core
from mercer._estimator import Estimator
from mercer._support import checks, validation
from mercer._support.arrays import Array, Input
from mercer._support.distributed import Checkpoint, Comm, together
from mercer._support.net_parameters import SHARED_DOC, NetParameters
from mercer._support.units import Units

if TYPE_CHECKING:
    from typing_extensions import Self

Arrays = list[NDArray[Any]]


@dataclasses.dataclass(frozen=True)
class Call:
    """The arguments of `fit` or `partial_fit`."""

    X: Array
    y: Array
    sample_weight: Array | None
    incremental: bool = False
    classes: Array | None = None


class Net(Estimator, NetParameters):
    """A subclass gives `_targets`."""

    _lent: tuple[Arrays, Arrays] | None = None  # What `coefs_` and `intercepts_` gave out, and the user may change.

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if cls.__module__.startswith("mercer.") and cls.__doc__:
            cls.__doc__ = cls.__doc__.rstrip() + SHARED_DOC

    def fit(
        self,
        X: Array,
        y: Array,
        sample_weight: Array | None = None,
        *,
        comm: Comm = None,
        checkpoint: Checkpoint = None,
    ) -> Self:
        """Trains from new weights, or with `warm_start` from the present ones.

        `comm` and `checkpoint` are as for `SVC.fit`. `batch_size` then counts the rows of all ranks, and a fit that
        is to be resumed needs an integer as `random_state`.
        """
        return self._fit(Call(X, y, sample_weight), comm, checkpoint)

    def _fit(self, call: Call, comm: Comm, checkpoint: Checkpoint = None) -> Self:
        with together(comm, self, checkpoint):
            warm_start = checks.boolean("warm_start", self.warm_start)
            continues = self.__sklearn_is_fitted__() and (call.incremental or warm_start)
            if not continues:
                self._forget_model()
            start = self._fitted() if continues else None
            images = self._image_parameters(call.X)
            rows = self._rows_to_predict(call.X) if continues else self._rows_to_fit(call.X)
            weights = validation.sample_weights(call.sample_weight, rows.shape[0])
            targets, classes = self._targets(call, rows.shape[0])
            extra = _core.NetExtra(self._transform(), start, call.incremental, classes)
            self._lent = None  # `start` has any change that was made to them.
            self._train(_core.Dataset(rows.samples, sample_weight=weights, **targets), extra, **images)
        return self

    def _targets(self, call: Call, rows: int) -> tuple[dict[str, Any], list[int]]:
        """The arguments of a `Dataset`, and the integers of a classifier's classes. A fitted model is continued."""
        raise NotImplementedError

    def _image_parameters(self, X: Array) -> dict[str, Any]:
        return {}

    def _parameters(self) -> dict[str, Any]:
        return super()._parameters() | ({"augment": None} if callable(self.augment) else {})

    def _draw_seed(self) -> int | None:
        return int(check_random_state(self.random_state).randint(2**32 - 1, dtype=np.int64))

    def _takes_steps(self) -> bool:
        if self.solver == "lbfgs":
            raise AttributeError("partial_fit is only available for stochastic optimizers. lbfgs is not stochastic.")
        return True

    def _rows_to_predict(self, X: Array) -> Input:
        self._fitted()
        return super()._rows_to_predict(X)

    def _forget_model(self) -> None:
        super()._forget_model()
        self.__dict__.pop("_lent", None)

    def _fitted(self) -> _core.Model:
        """The model, with any change that was made to `coefs_` and `intercepts_`."""
        model = super()._fitted()
        if self._lent is None:
            return model
        given, kept = [*self._lent[0], *self._lent[1]], [array for arrays in self._layers_of(model) for array in arrays]
        if [np.shape(array) for array in given] != [array.shape for array in kept]:
            raise ValueError(f"coefs_ and intercepts_ must keep the shapes {[array.shape for array in kept]}")
        if not all(map(np.array_equal, given, kept)):
            weights, biases = _converted(model, *self._lent, self._units.inverse())
            row = np.concatenate([np.ravel(array) for array in weights + biases], dtype=model.dtype)
            self._model = _core.net_with_weights(model, _core.BorrowedMatrix(row[None]))
        return self._model

    def _layers_of(self, model: Any) -> tuple[Arrays, Arrays]:
        layers = _core.net_layers(model)
        weights, biases = [weights for weights, _ in layers], [biases[0] for _, biases in layers]
        return _converted(model, weights, biases, self._units)

    def _lend(self) -> tuple[Arrays, Arrays]:
        if self._lent is None:
            weights, biases = self._layers_of(self._fitted())
            self._lent = [array.copy() for array in weights], [array.copy() for array in biases]
        return self._lent

    @property
    def coefs_(self) -> Arrays:
        """Each layer's weights, of shape (inputs, outputs). A filter's inputs are (size, size, channels), flattened."""
        return self._lend()[0]

    @coefs_.setter
    def coefs_(self, arrays: Arrays) -> None:
        self._lent = list(arrays), self._lend()[1]

    @property
    def intercepts_(self) -> Arrays:
        """Each layer's biases."""
        return self._lend()[1]

    @intercepts_.setter
    def intercepts_(self, arrays: Arrays) -> None:
        self._lent = self._lend()[0], list(arrays)

    @property
    def loss_(self) -> float:
        """The loss of the last epoch, or step of L-BFGS."""
        return float(self._fitted().loss)

    @property
    def loss_curve_(self) -> list[float]:
        """The loss of each epoch, or step of L-BFGS."""
        return [*map(float, self._fitted().loss_curve)]

    @property
    def best_loss_(self) -> float | None:
        """The lowest loss, or None after early stopping."""
        return None if self.validation_scores_ else min([self.loss_, *self.loss_curve_])

    @property
    def validation_scores_(self) -> list[float] | None:
        """After early stopping, the accuracy or R² on the held-out rows at each epoch."""
        return [*map(float, self._fitted().validation_scores)] or None

    @property
    def best_validation_score_(self) -> float | None:
        """The highest of those, whose weights were kept."""
        scores = self.validation_scores_
        return max(scores) if scores else None

    @property
    def n_iter_(self) -> int:
        """The epochs, or steps of L-BFGS, of the last fit."""
        return int(self._fitted().iterations)

    @property
    def t_(self) -> int:
        """The rows that SGD or Adam have seen."""
        return int(self._fitted().rows_seen)

    @property
    def n_layers_(self) -> int:
        """The input counts as one."""
        return len(_core.net_layers(self._fitted())) + 1

    @property
    def n_outputs_(self) -> int:
        """Two classes share one output."""
        return int(self._fitted().outputs)

    @property
    def out_activation_(self) -> str:
        """One of "identity", "exp", "logistic" and "softmax"."""
        return str(self._fitted().link)


def _converted(model: Any, weights: Arrays, biases: Arrays, units: Units) -> tuple[Arrays, Arrays]:
    """Folds the features' scaling into the first layer, unless it has filters, and the target's into the last."""
    weights, biases = [*map(np.asarray, weights)], [*map(np.asarray, biases)]
    if not model.convolutions:
        weights[0], biases[0] = units.feature_weights(weights[0].T).T, units.biases(weights[0].T, biases[0])
    weights[-1], biases[-1] = units.target_differences(weights[-1]), units.targets(biases[-1])
    return weights, biases
