"""`comm=` and `checkpoint=`. A call that takes them runs inside `together`, where `resources` finds them."""

from __future__ import annotations

import dataclasses
import numbers
import os
import pickle
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any, TypeVar

import numpy as np
import scipy.sparse

from mercer import _core
from mercer._support import checks

Comm = Any
"""An mpi4py intracommunicator, or None."""
Checkpoint = str | os.PathLike[str] | tuple[str | os.PathLike[str], float] | None
"""A file, or a file and the least seconds between two saves."""

_Value = TypeVar("_Value")
# These may differ between the ranks. Where a seed must not, that of rank 0 counts.
_OWN_PARAMETERS = ("device", "n_jobs", "max_memory", "verbose", "random_state")


class Ranks:
    """What the C++ side needs of a communicator. All goes through mpi4py, so any MPI serves."""

    def __init__(self, comm: Comm) -> None:
        if not hasattr(comm, "Allgatherv") or comm.Is_inter():
            raise checks.refusal("comm", "None or an mpi4py intracommunicator, such as MPI.COMM_WORLD", comm)
        from mpi4py import MPI

        self._mpi, self._comm = MPI, comm
        self.rank: int = comm.Get_rank()
        self.size: int = comm.Get_size()
        machine = comm.Split_type(MPI.COMM_TYPE_SHARED)
        self.local_rank: int = machine.Get_rank()
        self.local_size: int = machine.Get_size()
        machine.Free()
        self.failure_is_shared = False

    def all_gather(self, local: memoryview, sizes: list[int], out: memoryview) -> None:
        self._comm.Allgatherv([local, self._mpi.BYTE], [out, sizes, self._mpi.BYTE])

    def sum(self, values: memoryview) -> None:
        self._comm.Allreduce(self._mpi.IN_PLACE, [values, self._mpi.DOUBLE], self._mpi.SUM)


@dataclasses.dataclass(frozen=True)
class Job:
    ranks: Ranks | None = None
    checkpoint: str | None = None
    checkpoint_seconds: float = 60


_job: ContextVar[Job | None] = ContextVar("job", default=None)


def current_job() -> Job:
    return _job.get() or Job()


@contextmanager
def together(comm: Comm, estimator: Any = None, checkpoint: Checkpoint = None) -> Iterator[None]:
    """Every rank runs the block, and an exception on one is raised on all. They must agree on the estimator."""
    ranks: Ranks | None = None if comm is None else Ranks(comm)
    if ranks is not None and ranks.size == 1:
        ranks = None
    outer = _job.set(Job(ranks))
    try:
        if checkpoint is not None:
            _job.set(Job(ranks, *_file_and_seconds(checkpoint)))
        if ranks is not None and estimator is not None:
            _require_same_parameters(estimator)
        yield
        if ranks is not None:
            _core.finish_together(ranks)
    except BaseException as error:
        if ranks is not None and not ranks.failure_is_shared:
            with suppress(ValueError, RuntimeError, OSError, MemoryError):  # This rank raises its own.
                _core.share_failure(ranks, str(error) or repr(error), isinstance(error, ValueError | TypeError))
        raise
    finally:
        _job.reset(outer)


def require_alone(comm: Comm, estimator: Any) -> None:
    """For the `fit` of a model that cannot be sharded."""
    if comm is not None and (size := Ranks(comm).size) > 1:
        name = type(estimator).__name__
        raise ValueError(f"{name} cannot be sharded over {size} ranks; run it in one process, on all the rows")


def require_plain_fit(what: str) -> None:
    """For work that is done in Python, which can be neither shared out nor resumed."""
    if is_sharded() or current_job().checkpoint is not None:
        raise ValueError(f"{what} takes neither several ranks nor a checkpoint")


def is_sharded() -> bool:
    return current_job().ranks is not None


def is_first_rank() -> bool:
    ranks = current_job().ranks
    return ranks is None or ranks.rank == 0


def each(local: _Value) -> list[_Value]:
    """The value of every rank."""
    ranks = current_job().ranks
    return [local] if ranks is None else [pickle.loads(other) for other in _core.each_rank(ranks, pickle.dumps(local))]


def all_rows(local: Any) -> Any:
    """The rows of one rank after another."""
    if not is_sharded():
        return local
    if scipy.sparse.issparse(local):
        return scipy.sparse.vstack(each(local), format="csr")
    parts = each(np.asarray(local))
    return np.concatenate([part for part in parts if len(part)] or parts)  # An empty part may have any type.


def _file_and_seconds(checkpoint: Checkpoint) -> tuple[str, float]:
    path, seconds = checkpoint if isinstance(checkpoint, tuple) else (checkpoint, Job.checkpoint_seconds)
    if not isinstance(path, str | os.PathLike):
        raise checks.refusal("checkpoint", "None, a file's name, or a name and the seconds between saves", checkpoint)
    return os.fspath(path), checks.number("the seconds between checkpoints", seconds)


def _require_same_parameters(estimator: Any) -> None:
    """Those that are plain values. An array may be this rank's own, as `alpha` is for a Gaussian process."""
    local = {
        name: value
        for name, value in estimator.get_params().items()
        if name not in _OWN_PARAMETERS and isinstance(value, numbers.Number | str | None)
    }
    first, *others = each(local)
    for rank, other in enumerate(others, 1):
        for name in sorted(first.keys() & other.keys()):
            if first[name] != other[name]:
                values = f"{first[name]!r} on rank 0 and {other[name]!r} on rank {rank}"
                raise ValueError(f"the ranks must agree on {name}, which is {values}")
