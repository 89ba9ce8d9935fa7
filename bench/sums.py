"""The sums group: kernel sums that start and end with arrays on the device, preparation included."""

from collections.abc import Callable
from functools import cache, partial

import sums_cases
import sums_limits
import sums_peers
from report import Column, Report, Row
from settings import Settings
from sums_cases import Case
from sums_problem import Form, Problem
from timing import measure

import mercer

PEERS = {"keops": sums_peers.keops, "pytorch": sums_peers.pytorch, "numpy": sums_peers.numpy}
_DEVICE_PEERS = {"cuda": ["keops", "pytorch"], "cpu": ["numpy"]}
_SECONDS_PER_ROW = {"cuda": 0.5, "cpu": 2.5}  # Of warm calls. A GPU's times vary little.


def _compare(case: Case, name: str, settings: Settings, report: Report) -> None:
    get_problem = cache(partial(Problem, case, settings.device, settings.data))

    def time(get_form: Callable[[Case], Form]) -> Row:
        form, problem = get_form(case), get_problem()
        call, warm_up = partial(problem.solve, form), partial(problem.warm_up, form)
        timing = measure(call, settings.repeats, warm_up, budget=_SECONDS_PER_ROW[settings.device])
        speed = {"shape": case.shape(settings.device), "pairs_per_second": problem.pairs / timing.warm}
        return timing.fields() | speed | problem.verdict(timing.result)

    def ours(case: Case) -> Form:
        return partial(mercer.kernel_sum, kernel=case.kernel, tol=case.tol, device=settings.device)

    baseline = report.add(name, "mercer", partial(time, ours))
    peers = _DEVICE_PEERS[settings.device]
    for peer in settings.chosen_peers(peers, [peer for peer in peers if peer in case.peers]):
        report.add(name, peer, partial(time, PEERS[peer]), baseline)


CASES: dict[str, Callable[[str, Settings, Report], None]] = {
    **{name: partial(_compare, case) for name, case in sums_cases.CASES.items()},
    **{f"{name}-crossover": partial(sums_limits.crossover, case) for name, case in sums_cases.TOL_CASES.items()},
    "stream": sums_limits.stream,
    "memory": sums_limits.memory,
}


def run(settings: Settings, report: Report) -> None:
    errors = [Column("error_of_magnitude", "err/Σ|w|k", ".1e"), Column("error_of_result", "err/result", ".1e")]
    report.start_group("sums", [Column("pairs_per_second", "pairs/s", ".3g"), *errors])
    for name in settings.chosen_cases(CASES):
        CASES[name](name, settings, report)
