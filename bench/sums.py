"""The sums group: Gaussian kernel sums that start and end with arrays on the device, preparation included.

Targets and sources are distinct draws from N(0, I/d), the scale is 1/√2, and the weights are normal.
"""

import math
from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import sums_peers
from numpy.typing import NDArray
from report import Column, Report, Row
from scipy.spatial.distance import cdist
from settings import Settings
from sums_peers import Form
from timing import measure

import mercer


class Case(NamedTuple):
    dtype: str
    dimension: int
    gpu_points: int
    columns: int = 1


CASES = {
    "f32-d3": Case("float32", 3, 2**20),
    "f32-d8": Case("float32", 8, 2**18),
    "f32-d8-w16": Case("float32", 8, 2**18, columns=16),
    "f32-d16": Case("float32", 16, 2**18),
    "f32-d32": Case("float32", 32, 2**18),
    "f32-d64": Case("float32", 64, 2**18),
    "f32-d128": Case("float32", 128, 2**17),
    "f32-d784": Case("float32", 784, 2**16),
    "f64-d3": Case("float64", 3, 2**18),
    "f64-d16": Case("float64", 16, 2**18),
    "f64-d64": Case("float64", 64, 2**17),
}
CPU_POINTS = 20_000

PEERS = {"keops": sums_peers.keops, "pytorch": sums_peers.pytorch, "numpy": sums_peers.numpy}
_DEVICE_PEERS = {"cuda": ["keops", "pytorch"], "cpu": ["numpy"]}

# Mercer's promise: ‖error‖ ≤ ε ‖Σ |w| k‖. Peers are held to it too.
EPSILON = {"float32": 1e-5, "float64": 1e-12}
_CHECKED_TARGETS = 64
_WARM_UP_POINTS = 256


class Problem:
    """One case's arrays on the device, and the float64 answer at a sample of its targets."""

    def __init__(self, case: Case, device: str) -> None:
        self.on_gpu = device == "cuda"
        self.points = case.gpu_points if self.on_gpu else CPU_POINTS
        random = np.random.default_rng(0)
        shape = (2, self.points, case.dimension)
        targets, sources = (random.standard_normal(shape) / math.sqrt(case.dimension)).astype(case.dtype)
        weights = random.standard_normal((self.points, case.columns)).astype(case.dtype)
        self.arrays = [self._to_device(array) for array in (targets, sources, weights)]

        self._sample = random.choice(self.points, _CHECKED_TARGETS, replace=False)
        kernel = np.exp(-cdist(targets[self._sample], sources, "sqeuclidean"))
        self._expected = kernel @ weights.astype(np.float64)
        self._magnitude = kernel @ np.abs(weights.astype(np.float64))

    def solve(self, form: Form, points: int | None = None) -> Any:
        """Runs `form` to its end, on all points or the first few."""
        sums = form(*(array[:points] for array in self.arrays))
        if self.on_gpu:
            import torch

            torch.cuda.synchronize()
        return sums

    def errors(self, sums: Any) -> Row:
        error = np.linalg.norm((sums.cpu().numpy() if self.on_gpu else sums)[self._sample] - self._expected)
        return {
            "error_of_magnitude": float(error / np.linalg.norm(self._magnitude)),
            "error_of_result": float(error / np.linalg.norm(self._expected)),
        }

    def _to_device(self, array: NDArray[Any]) -> Any:
        if not self.on_gpu:
            return array
        import torch

        return torch.from_numpy(array).cuda()


def run(settings: Settings, report: Report) -> None:
    errors = [Column("error_of_magnitude", "err/Σ|w|k", ".1e"), Column("error_of_result", "err/result", ".1e")]
    report.start_group("sums", [Column("pairs_per_second", "pairs/s", ".3g"), *errors, Column("form", "form", ".10")])
    peers = _DEVICE_PEERS[settings.device]

    def ours(dimension: int, columns: int) -> dict[str, Form]:
        return {"": partial(mercer.kernel_sum, kernel=mercer.kernels.Gaussian(math.sqrt(0.5)), device=settings.device)}

    for name in settings.chosen_cases(CASES):
        case = CASES[name]
        time_fastest = partial(_time_fastest, case, cache(partial(Problem, case, settings.device)), settings.repeats)
        baseline = report.add(name, "mercer", partial(time_fastest, ours))
        for peer in settings.chosen_peers(peers, peers):
            report.add(name, peer, partial(time_fastest, PEERS[peer]), baseline)


def _time_fastest(
    case: Case, get_problem: Callable[[], Problem], repeats: int, get_forms: Callable[[int, int], dict[str, Form]]
) -> Row:
    forms, problem = get_forms(case.dimension, case.columns), get_problem()
    timings = {
        name: measure(partial(problem.solve, form), repeats, partial(problem.solve, form, _WARM_UP_POINTS))
        for name, form in forms.items()
    }
    name, timing = min(timings.items(), key=lambda entry: entry[1].warm)
    errors = problem.errors(timing.result)
    return {
        **timing.fields(),
        **errors,
        "form": name,
        "points": problem.points,
        "pairs_per_second": problem.points**2 / timing.warm,
        "status": "ok" if errors["error_of_magnitude"] <= EPSILON[case.dtype] else "wrong",
    }
