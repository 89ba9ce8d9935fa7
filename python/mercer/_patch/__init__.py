"""Puts Mercer's estimators in scikit-learn's place. The stand-ins are slow to import, so they wait for a call."""

import copyreg
import importlib
from typing import Any

# Imported first, so that they keep the classes whose private parts they were written for.
_INTERNAL_USERS = ("calibration", "cluster", "feature_selection", "manifold", "semi_supervised")


def patch_sklearn() -> None:
    """Makes scikit-learn's SVC, KernelRidge, GaussianProcessRegressor and the like fit and predict with Mercer.

    Call it before importing those names. A fit that Mercer lacks, or would answer differently, runs scikit-learn's own
    code. The logger "mercer" says at the level INFO where each fit ran.
    """
    from mercer._patch.estimators import STAND_INS

    for name in _INTERNAL_USERS:
        importlib.import_module(f"sklearn.{name}")
    for stand_in in STAND_INS:
        home = _home_of(stand_in._original)
        setattr(home, stand_in.__name__, stand_in)
        if stand_in._original.__module__ == home.__name__:  # Pickle would look for it there, and find the stand-in.
            copyreg.pickle(stand_in._original, _reduce_original)


def unpatch_sklearn() -> None:
    """Puts scikit-learn's classes back. Names that were imported, and estimators that were made, stay as they are."""
    from mercer._patch.estimators import STAND_INS

    for stand_in in STAND_INS:
        if getattr(home := _home_of(stand_in._original), stand_in.__name__) is stand_in:
            setattr(home, stand_in.__name__, stand_in._original)
            copyreg.dispatch_table.pop(stand_in._original, None)


def _home_of(original: type) -> Any:
    """The public module, such as sklearn.svm."""
    return importlib.import_module(original.__module__.partition("._")[0])


def _reduce_original(estimator: Any) -> tuple[Any, ...]:
    return _new_original, (type(estimator).__name__,), estimator.__getstate__()


def _new_original(name: str) -> object:
    return object.__new__(getattr(importlib.import_module("mercer._patch.estimators"), name)._original)
