"""SVMs that choose C and gamma by cross-validation, solving all the folds and the whole grid together."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import scipy.stats
from numpy.typing import NDArray
from sklearn.base import is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.metrics import get_scorer
from sklearn.model_selection import check_cv
from sklearn.utils import column_or_1d

from mercer import _core
from mercer._estimator import Estimator
from mercer._support import checks, validation
from mercer._support.arrays import Array, Input, on_host
from mercer._support.callable_kernels import count_rows
from mercer._support.distributed import Comm, all_rows, each, is_first_rank, is_sharded, together
from mercer._support.fold_scores import Fold, fold_scores
from mercer._support.parameters import plain
from mercer._svc import SVC, SvmClassifier
from mercer._svm import Svm
from mercer._svr import SVR, SvmRegressor

if TYPE_CHECKING:
    from typing_extensions import Self

_SEARCH_PARAMETERS = ("Cs", "gammas", "cv", "scoring", "refit")


@dataclasses.dataclass(kw_only=True, eq=False, repr=False)
class SvmSearch(Svm):
    """After a refit it holds the best estimator's model, and so has all its attributes."""

    _searched: ClassVar[type[Svm]]
    Cs: Sequence[float] = (0.1, 1.0, 10.0, 100.0)
    gammas: Sequence[float | str] | None = None
    cv: Any = 5
    scoring: str | Callable[..., float] | None = None
    refit: bool = True

    def fit(  # type: ignore[override]  # a search has no checkpoint
        self, X: Array, y: Array, sample_weight: Array | None = None, groups: Array | None = None, *, comm: Comm = None
    ) -> Self:
        """Scores every point of the grid, and trains the best on all the rows. `groups` goes to the splitter.

        With `comm`, each rank passes its own rows. The folds number the rows of one rank after another.
        """
        with together(comm, self):
            return self._search(X, y, sample_weight, groups)

    def _search(self, X: Array, y: Array, sample_weight: Array | None, groups: Array | None) -> Self:
        self.__dict__.pop("best_estimator_", None)
        refit = checks.boolean("refit", self.refit)
        scorer = self._scorer(weighted=sample_weight is not None or getattr(self, "class_weight", None) is not None)
        data = self._training_data(X, y, sample_weight)
        y = all_rows(column_or_1d(on_host("y", y)))
        folds = self._folds(
            None if is_sharded() else X, y, None if groups is None else all_rows(on_host("groups", groups))
        )
        grid = {"C": _as_list("Cs", self.Cs)} | (
            {} if self.gammas is None else {"gamma": _as_list("gammas", self.gammas)}
        )
        fixed = self._estimator_at({})._parameters()
        del fixed["C"], fixed["gamma"]
        with self._running() as running:
            result = _core.search(
                running, self._searched._kind, data, plain(fixed), plain(grid), folds, scorer is not None
            )
        self._warn(problem for problem in result.warnings if scorer is None or problem.cause != _core.Cause.poor_fit)

        points, scores = [point | {"C": float(point["C"])} for point in result.points], result.scores
        if scorer is not None:
            weights = all_rows(np.maximum(validation.given_weights(sample_weight, count_rows(X)), 0))
            scores = self._score_with(
                scorer, points, (all_rows(on_host("X", X)), y, weights), folds, result.predictions
            )
        self._record(points, scores, result.means)
        if refit:
            self.best_estimator_ = self._estimator_at(self.best_params_)._fit(data)
            self._model = self.best_estimator_._model
        return self

    def _scorer(self, *, weighted: bool) -> Callable[..., float] | None:
        """None where the library's own scores serve. They count a row by its sample weight and its class weight."""
        if self.scoring is None or (not weighted and self.scoring == ("accuracy" if is_classifier(self) else "r2")):
            return None
        if not isinstance(self.scoring, str) and not callable(self.scoring):
            raise checks.refusal("scoring", "None, a scorer's name or a callable", self.scoring)
        scorer: Callable[..., float] = get_scorer(self.scoring)
        return scorer

    def _folds(self, X: Array, y: NDArray[Any], groups: Array | None) -> list[Fold]:
        splitter = check_cv(self.cv, y, classifier=is_classifier(self))
        places = np.arange(len(y))  # Also turns masks into numbers.
        rows = X if hasattr(X, "iloc") or isinstance(X, np.ndarray) else places[:, None]
        folds = [(places[training], places[test]) for training, test in splitter.split(rows, y, groups)]
        if not folds:
            raise ValueError("cv gave no folds: an iterator is used up by one fit, so pass a list")
        return each(folds if is_first_rank() else [])[0]  # Each rank would shuffle in its own way.

    def _estimator_at(self, point: dict[str, Any]) -> Svm:
        """The plain estimator, knowing what this one has learnt of the training data."""
        parameters = {
            name: value for name, value in self.get_params(deep=False).items() if name not in _SEARCH_PARAMETERS
        }
        estimator = self._searched(**parameters, **point)
        for name in (
            "classes_",
            "class_weight_",
            "shape_fit_",
            "n_features_in_",
            "feature_names_in_",
            "_training_input",
        ):
            if name in self.__dict__:
                setattr(estimator, name, getattr(self, name))
        return estimator

    def _score_with(
        self,
        scorer: Callable[..., float],
        points: list[dict[str, Any]],
        data: tuple[Array, NDArray[Any], NDArray[np.float64]],
        folds: list[Fold],
        predictions: list[list[_core.Predictions]],
    ) -> NDArray[np.float64]:
        estimators = [self._estimator_at(point) for point in points]
        by_fold = zip(folds, zip(*predictions, strict=True), strict=True)
        with together(None):  # A scorer may fit and predict, which involves no other rank.
            scores = [fold_scores(scorer, estimators, data, fold, found) for fold, found in by_fold]
        return np.array(each(scores)[0]).T

    def _record(self, points: list[dict[str, Any]], scores: NDArray[np.float64], means: list[dict[str, float]]) -> None:
        mean = scores.mean(axis=1)
        ranks = scipy.stats.rankdata(-np.nan_to_num(mean, nan=-np.inf), method="min").astype(np.int32)
        self.cv_results_: dict[str, Any] = {
            "params": points,
            **{f"param_{name}": np.array([point[name] for point in points], object) for name in points[0]},
            **{f"split{fold}_test_score": column for fold, column in enumerate(scores.T)},
            "mean_test_score": mean,
            "std_test_score": scores.std(axis=1),
            "rank_test_score": ranks,
            **{
                f"mean_test_{name}": np.array([row[name] for row in means])
                for name in means[0]
                if "weighted" not in name
            },
        }
        self.n_splits_ = scores.shape[1]
        self.best_index_ = int(ranks.argmin())
        self.best_params_ = points[self.best_index_]
        self.best_score_ = float(mean[self.best_index_])

    def _rows_to_predict(self, X: Array) -> Input:
        if hasattr(self, "cv_results_") and not self.refit:
            raise NotFittedError("the search ran with refit=False, so it has no model: fit one with best_params_")
        return super()._rows_to_predict(X)

    def _to_save(self) -> Estimator:
        self._fitted()
        return self.best_estimator_._to_save()


def _as_list(name: str, values: Any) -> list[Any]:
    items = values.tolist() if isinstance(values, np.ndarray) else values
    if not isinstance(items, Sequence) or isinstance(items, str) or not items:
        raise checks.refusal(name, "a list of the values to try", values)
    return list(items)


@dataclasses.dataclass(kw_only=True, eq=False, repr=False)
class SVCCV(SvmSearch, SvmClassifier):
    """`SVC` with the C and gamma that cross-validate best.

    It sets `best_params_`, `best_score_`, `best_index_`, `best_estimator_`, `n_splits_` and `cv_results_`, which also
    has the mean accuracy, sensitivity and specificity.

    Parameters
    ----------
    Cs : list of float, default=(0.1, 1, 10, 100)
    gammas : list of float, default=None
        None takes 1/16, 1/4, 1, 4 and 16 times the value of gamma="scale".
    cv : int, splitter or list of (train, test) indices, default=5
        A number gives stratified folds without shuffling.
    scoring : str or callable, default=None
        None is accuracy, in which a row counts by its sample weight times its class weight. A scorer that needs
        probabilities, or the decisions of over two classes, costs a fit per fold and point.
    refit : bool, default=True
        Whether to train the best point on all the rows.
    class_weight, probability, decision_function_shape, break_ties, random_state
        As for `SVC`. Only the refit calibrates probabilities and breaks ties by margin.
    """

    _searched = SVC


@dataclasses.dataclass(kw_only=True, eq=False, repr=False)
class SVRCV(SvmSearch, SvmRegressor):
    """`SVR` with the C and gamma that cross-validate best. `cv_results_` also has the mean R² and RMSE.

    Parameters
    ----------
    Cs, gammas, cv, scoring, refit
        As for `SVCCV`, with plain folds, and R² as the default score.
    epsilon : float, default=0.1
        Errors up to this size cost nothing.
    """

    _searched = SVR
    epsilon: float = 0.1
