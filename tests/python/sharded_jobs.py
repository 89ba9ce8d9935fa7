"""The ranks' side of test_distributed.py. Under mpirun, with a folder and a device, it pickles each result."""

import os
import pickle
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import scipy.sparse
from sklearn.base import clone

import mercer
from mercer.kernels import Absdiff, Gaussian, Matern, Sentropic

# Where the rows are cut. The rows are sorted by class, so these give ranks with one class and ranks with no rows.
CUTS = {1: [0, 1], 2: [0, 0.5, 1], 3: [0, 0.2, 0.2, 1], 4: [0, 0, 0.3, 0.45, 1]}


def own_rows(count, rank, size):
    return slice(*(int(count * cut) for cut in CUTS[size][rank : rank + 2]))


def classes(rows, count=2, features=4):
    random = np.random.default_rng(rows)
    y = np.arange(rows) * count // rows
    return random.normal(size=(rows, features)) + 0.9 * random.normal(size=(count, features))[y], y


def curve(rows):
    random = np.random.default_rng(rows)
    X = random.uniform(-2, 2, (rows, 3))
    return X, np.sin(X[:, 0]) + X[:, 1] ** 2 / 4 + 0.1 * random.normal(size=rows)


def histograms(rows=1600, bins=150):
    random = np.random.default_rng(0)
    y = np.arange(rows) * 2 // rows
    shapes = 1 + 0.25 * random.random((2, bins))
    return np.array([random.dirichlet(shapes[label]) for label in y]), y


def wide():
    X = scipy.sparse.random(2100, 4000, density=0.004, format="csr", random_state=0)
    return X, (X @ np.random.default_rng(0).normal(size=4000) > 0).astype(int)


def weights(rows):
    """Those of the first quarter are 0, which leaves one rank with none that counts."""
    return np.random.default_rng(1).uniform(0.5, 2, rows) * (np.arange(rows) >= rows // 4)


def weighted(X, y):
    return X, y, weights(len(X))


def as_float32(X, y):
    return X.astype(np.float32), y


def named(X, y):
    return X, np.array(["ash", "birch", "cedar", "damson"])[y]


# A lone problem of over 2,048 rows runs sharded rounds from its first step.
SVMS = {
    "svc": (mercer.SVC(C=2), lambda: classes(6000)),
    "float32": (mercer.SVC(gamma=0.3), lambda: as_float32(*classes(2500))),
    "four classes": (mercer.SVC(class_weight="balanced"), lambda: named(*classes(1201, 4))),
    "weights": (mercer.SVC(kernel="poly", gamma="scale", coef0=1), lambda: weighted(*classes(2100))),
    "sparse": (mercer.SVC(gamma=0.1), wide),
    "nu-svc": (mercer.NuSVC(nu=0.6, tol=1e-5), lambda: classes(2100)),
    "svr": (mercer.SVR(C=3), lambda: curve(2500)),
    "nu-svr": (mercer.NuSVR(nu=0.3), lambda: curve(2100)),
    "one-class": (mercer.OneClassSVM(nu=0.2), lambda: (classes(2100)[0], None)),
    "absdiff": (mercer.SVC(kernel=Absdiff(0.7), C=10), histograms),
    "sentropic": (mercer.SVC(kernel=Sentropic(1.5), C=10), histograms),
    "sum of kernels": (mercer.SVC(kernel=Sentropic(root=True) + 2 * Absdiff(0.7)), lambda: histograms(2100, 12)),
    "chunked": (mercer.SVC(solver="chunked", chunk_size=400), lambda: classes(3000)),
    "chunked nu-svr": (mercer.NuSVR(nu=0.3, solver="chunked", chunk_size=300, chunk_keep=0), lambda: curve(1200)),
}
OTHERS = {
    "probabilities": (mercer.SVC(probability=True, random_state=0, tol=1e-6), lambda: classes(600, 3)),
    "search": (mercer.SVCCV(Cs=[0.1, 10], gammas=[0.1, 1, 5], cv=3, tol=1e-6), lambda: classes(450, 3)),
    "scored search": (mercer.SVRCV(Cs=[1], gammas=[0.1, 1], cv=3, scoring="neg_max_error"), lambda: curve(300)),
    "ridge": (
        mercer.KernelRidge(0.1, kernel=Matern(1.5), solver="cg", tol=1e-8),
        lambda: weighted(*curve(1000)),
    ),
    "nystrom": (
        mercer.KernelRidge(0.1, kernel=Matern(1.5), n_centers=150, solver="cg", tol=1e-8, random_state=0),
        lambda: weighted(*curve(6000)),
    ),
    "direct nystrom": (mercer.KernelRidge(kernel="rbf", n_centers=40, random_state=0), lambda: curve(500)),
    "gp": (
        mercer.GaussianProcessRegressor(Gaussian(1.2), alpha=0.01, optimizer=None, solver="cg", tol=1e-8),
        lambda: curve(900),
    ),
    "learnt gp": (mercer.GaussianProcessRegressor(learn_noise=True, solver="cholesky"), lambda: curve(600)),
    "gp learnt by cg": (mercer.GaussianProcessRegressor(learn_noise=True, solver="cg"), lambda: curve(600)),
    "density": (mercer.KernelDensity(bandwidth="scott"), lambda: weighted(curve(500)[0], None)),
    "grid": (mercer.SparseGridRegressor(3, alpha=1e-3, tol=1e-10), lambda: weighted(*curve(2000))),
    "grid classes": (
        mercer.SparseGridClassifier(2, alpha=1e-3, tol=1e-10, refinements=2, early_stopping=True, random_state=0),
        lambda: named(*classes(1000, 4)),
    ),
}
LINEAR = {
    "linear": (mercer.LinearSVC(class_weight="balanced", tol=1e-10), lambda: weighted(*named(*classes(1201, 3)))),
    "linear hinge": (mercer.LinearSVC(loss="hinge", tol=1e-10), wide),
    "linear l1": (mercer.LinearSVC("l1", tol=1e-10), lambda: as_float32(*classes(900, 3, 20))),
    "linear svr": (mercer.LinearSVR(epsilon=0.1, tol=1e-10), lambda: weighted(*curve(900))),
}
FITS = SVMS | LINEAR | OTHERS


def sum_operands():
    random = np.random.default_rng(2)
    return random.normal(size=(50, 3)), random.normal(size=(700, 3)), random.random((700, 2))


class CountingComm:
    """Records the bytes that each gather delivers."""

    def __init__(self, comm):
        self.comm, self.gathers = comm, []

    def __getattr__(self, name):
        return getattr(self.comm, name)

    def Allgatherv(self, own, out):
        self.gathers.append(sum(out[1]))
        self.comm.Allgatherv(own, out)


def error_of(call):
    try:
        call()
    except Exception as error:
        return error
    return None


def failures(comm):
    X, y = classes(400)
    X, y = X[comm.rank :: comm.size].copy(), y[comm.rank :: comm.size]
    is_last = comm.rank == comm.size - 1
    spoilt = X.copy()
    spoilt[3, 1] = np.nan if is_last else 0
    calls = {
        "nan": lambda: mercer.SVC(gamma=1).fit(spoilt, y, comm=comm),
        "nan in ridge": lambda: mercer.KernelRidge().fit(spoilt, y, comm=comm),
        "nan in grid": lambda: mercer.SparseGridRegressor().fit(spoilt, y, comm=comm),
        "nan in linear": lambda: mercer.LinearSVC().fit(spoilt, y, comm=comm),
        "nan in sum": lambda: mercer.kernel_sum(X, spoilt, comm=comm),
        "short y": lambda: mercer.SVC().fit(X, y[: len(y) - is_last], comm=comm),
        "columns": lambda: mercer.SVC().fit(X[:, : 4 - is_last], y, comm=comm),
        "parameters": lambda: mercer.SVC(C=1 + is_last).fit(X, y, comm=comm),
        "precomputed": lambda: mercer.SVC(kernel="precomputed").fit(X @ X.T, y, comm=comm),
        "mean shift": lambda: mercer.MeanShift().fit(X, comm=comm),
        "ranker": lambda: mercer.PairwiseRanker().fit(X, y, comm=comm),
        "rbf": lambda: mercer.RBFRegressor().fit(X, y, comm=comm),
    }
    return {name: error_of(call) for name, call in calls.items()}


def run(comm, device):
    def own(array):
        return None if array is None else array[own_rows(array.shape[0], comm.rank, comm.size)]

    results = {"failures": failures(comm)}  # First, so that all the rest shows that the ranks are still in step.
    for name, (estimator, data) in FITS.items():
        results[name] = clone(estimator).set_params(device=device).fit(*map(own, data()), comm=comm)

    process, data = FITS["learnt gp"]
    process = clone(process).set_params(device=device, max_memory=None if comm.rank == 0 else 8_000_000)
    results["gp under unequal budgets"] = process.fit(*map(own, data()), comm=comm)

    with mock.patch.dict(os.environ, MERCER_PRECONDITIONER="both"):
        for name in ("gp", "gp learnt by cg"):
            process, data = FITS[name]
            results[f"{name} under vecchia"] = (
                clone(process).set_params(device=device).fit(*map(own, data()), comm=comm)
            )

    with mock.patch.dict(os.environ, MERCER_FLOAT64_SLOWDOWN="64"):
        for name in ("weights", "one-class", "four classes"):
            svm, data = SVMS[name]
            results[f"{name} under slow float64"] = (
                clone(svm).set_params(device=device).fit(*map(own, data()), comm=comm)
            )

    operands = list(map(own, sum_operands()))
    for function in (mercer.kernel_sum, mercer.kernel_sum_gradient, mercer.kernel_logsumexp):
        results[function.__name__] = function(*operands, kernel=Gaussian(0.8), device=device, comm=comm)
    results["log_weights"] = mercer.kernel_logsumexp(
        *operands[:2], log_weights=np.log(operands[2]) - 2000, kernel=Gaussian(0.8), device=device, comm=comm
    )
    results["solve"] = mercer.kernel_solve(*operands[1:], ridge=0.05, solver="cg", tol=1e-7, device=device, comm=comm)

    counting = CountingComm(comm)
    mercer.SVC(gamma=0.3, C=10, shrinking=False, device=device).fit(*map(own, classes(4000)), comm=counting)
    return results | {"gathers": counting.gathers}


if __name__ == "__main__":
    from mpi4py import MPI

    found = run(MPI.COMM_WORLD, sys.argv[2])
    Path(sys.argv[1], f"{MPI.COMM_WORLD.rank}.pickle").write_bytes(pickle.dumps(found))
