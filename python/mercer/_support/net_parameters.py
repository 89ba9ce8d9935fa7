"""The parameters that all networks share."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mercer._estimator import RunParameters

Transform = Callable[[NDArray[Any]], Any]

SHARED_DOC = """
    hidden_layer_sizes : sequence of int, default=(100,)
    activation : "relu", "tanh", "logistic" or "identity", default="relu"
    solver : "adam", "sgd" or "lbfgs", default="adam"
    alpha : float, default=1e-4
        Each step bears the penalty alpha * sum(W**2) / 2 beside the sum of its rows' losses.
    batch_size : int or "auto", default="auto"
        1 is per-pattern training, and "auto" is 200.
    learning_rate : "constant", "invscaling", "adaptive", "step" or "cosine", default="constant"
        The schedule. "step" multiplies the rate by `decay` every `decay_every` epochs, and "cosine" takes it to 0 over
        `max_iter` epochs. Those two serve Adam too, and run to `max_iter` unless `early_stopping` ends them.
    learning_rate_init : float, default=1e-3
    power_t, decay, decay_every : default=0.5, 0.3 and 100
    max_iter : int, default=200
        Epochs, or steps of L-BFGS.
    tol, n_iter_no_change : default=1e-4 and 10
        Training stops after more than this many epochs in a row that gain less than `tol`.
    early_stopping, validation_fraction : default=False and 0.1
        Holds out that fraction of the rows, judges the gains by the score on them, and keeps the best weights.
    shuffle, warm_start, momentum, nesterovs_momentum, beta_1, beta_2, epsilon, max_fun
        As in scikit-learn.
    random_state : int or RandomState, default=None
        An integer gives the first weights and the shuffles that it gives in scikit-learn.
    init_deviation : float, default=None
        Starts the weights normal with this deviation, in place of Glorot's rule.
    augment : "affine", "elastic" or callable, default=None
        Distorts each training image anew in every epoch. A callable gets each group of rows as a NumPy array, on
        another thread, and returns the rows to train on.
    image_shape : (height, width) or (height, width, channels), default=None
        A row holds its image line by line, with a pixel's channels side by side. None takes a square of one channel
        if the features make one, and else one line.
    max_shift, max_rotation, max_scaling : default=2, 10 and 0.1
        An affine distortion is uniform up to these pixels, degrees and fraction of the size.
    elastic_deviation, elastic_factor : default=4 and 34
        An elastic one is noise in (-1, 1), smoothed by a Gaussian of this deviation and multiplied by this factor.
    device : "auto", "cpu", "cuda" or "cuda:N", default="auto"
    n_jobs : int, default=None
        CPU threads. None takes OMP_NUM_THREADS, or else every core.
    max_memory : number, default=None
        Bytes of working memory. Rows that do not fit arrive in groups. None takes a part of what is available.
    verbose : bool, default=False
        Shows progress on standard error.

    Attributes
    ----------
    coefs_, intercepts_ : lists of arrays
        Each layer's (inputs, outputs) weights, and its biases. Changing them changes the model.
    loss_, loss_curve_, best_loss_, validation_scores_, best_validation_score_
    n_iter_, t_, n_layers_, n_outputs_, out_activation_
        As in scikit-learn.
    device_ : str
        Where the fit ran, such as "cuda:0".
    """


@dataclasses.dataclass(eq=False, repr=False, kw_only=True)
class NetParameters(RunParameters):
    """A subclass declares `hidden_layer_sizes` and `activation` again, since they may be passed by position."""

    hidden_layer_sizes: Sequence[int] | int = (100,)
    activation: str = "relu"
    solver: str = "adam"
    alpha: float = 1e-4
    batch_size: int | str = "auto"
    learning_rate: str = "constant"
    learning_rate_init: float = 1e-3
    power_t: float = 0.5
    decay: float = 0.3
    decay_every: int = 100
    max_iter: int = 200
    shuffle: bool = True
    random_state: int | np.random.RandomState | None = None
    tol: float = 1e-4
    warm_start: bool = False
    momentum: float = 0.9
    nesterovs_momentum: bool = True
    early_stopping: bool = False
    validation_fraction: float = 0.1
    beta_1: float = 0.9
    beta_2: float = 0.999
    epsilon: float = 1e-8
    n_iter_no_change: float = 10
    max_fun: int = 15000
    init_deviation: float | None = None
    augment: str | Transform | None = None
    image_shape: Sequence[int] | None = None
    max_shift: float = 2.0
    max_rotation: float = 10.0
    max_scaling: float = 0.1
    elastic_deviation: float = 4.0
    elastic_factor: float = 34.0

    def _transform(self) -> Transform | None:
        """The user's function, as the C++ side calls it."""
        function = self.augment
        if not callable(function):
            return None

        def transform(rows: NDArray[Any]) -> NDArray[Any]:
            changed = np.asarray(function(rows))
            if changed.shape[:1] != rows.shape[:1] or changed.size != rows.size:
                raise ValueError(f"augment got rows of shape {rows.shape}, and returned the shape {changed.shape}")
            return np.require(changed.reshape(rows.shape), rows.dtype, ["ALIGNED"])

        return transform
