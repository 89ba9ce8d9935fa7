"""Cases of the sums group that compare Mercer with itself: where tol starts to pay, streaming, and peak memory."""

from functools import cache, partial

from memory import in_fresh_process, process_bytes
from report import Report, Row
from settings import Settings
from sums_cases import Case
from sums_problem import Problem, to_host
from timing import measure, timed

import mercer

_STREAMED = Case(32, (4 * 10**6, 4 * 10**6), cpu_shape=(50_000, 50_000))
_FEWER_POINTS = 10_000
_SMALLEST_SIZE = 256
# Where tol cannot gain, Mercer sums every pair, so the two times differ by noise. This is beyond that.
_CLEAR_GAIN = 1.2
_SECONDS_PER_SIZE = 0.05


def crossover(case: Case, name: str, settings: Settings, report: Report) -> None:
    """The first of two sizes in a row, doubling, at which `tol` is clearly faster than summing every pair."""

    def find() -> Row:
        problem = Problem(case, settings.device)
        ours = partial(mercer.kernel_sum, kernel=case.kernel, device=settings.device)

        def seconds(points: int, tol: float) -> float:
            call = partial(problem.solve, partial(ours, tol=tol), points)
            call()
            return measure(call, settings.repeats, budget=_SECONDS_PER_SIZE).warm

        @cache
        def pays(points: int) -> bool:
            return _CLEAR_GAIN * seconds(points, case.tol) < seconds(points, 0)

        points = _SMALLEST_SIZE
        while points <= len(problem.sources):
            if pays(points) and pays(2 * points):
                return {"points": points, "status": "ok", "reason": f"overtakes tol=0 at {points:,} points"}
            points *= 2
        return {"status": "ok", "reason": f"does not overtake tol=0 up to {len(problem.sources):,} points"}

    report.add(name, "mercer", find)


def stream(name: str, settings: Settings, report: Report) -> None:
    """Host arrays, without a limit and with `max_memory` at a quarter of the points. One timed call each."""

    @cache
    def prepare() -> tuple[Problem, list[object], int]:
        problem = Problem(_STREAMED, settings.device)
        targets, sources, weights = map(to_host, (problem.targets, problem.sources, problem.weights))
        return problem, [targets, sources, weights], (targets.nbytes + sources.nbytes) // 4

    def time_once(is_limited: bool) -> Row:
        problem, arrays, quarter = prepare()
        limit = quarter if is_limited else None
        ours = partial(mercer.kernel_sum, kernel=_STREAMED.kernel, device=settings.device, max_memory=limit)
        problem.warm_up(ours)
        sums, seconds = timed(partial(ours, *arrays))
        return {"seconds": seconds, "pairs_per_second": problem.pairs / seconds, **problem.verdict(sums)}

    baseline = report.add(name, "mercer", partial(time_once, False))
    report.add(name, "mercer limited", partial(time_once, True), baseline)


def memory(name: str, settings: Settings, report: Report) -> None:
    """What a sum on the CPU and its arrays add to the peak of a fresh process, at n and 10 n points."""

    def compare() -> Row:
        few, many = (in_fresh_process(partial(_added_bytes, points)) for points in (_FEWER_POINTS, 10 * _FEWER_POINTS))
        reason = f"{few / 1e6:.1f} MB at {_FEWER_POINTS:,} points, and {many / few:.1f} times that at ten times as many"
        return {"added_bytes": [few, many], "status": "ok" if many <= 10 * few else "wrong", "reason": reason}

    if settings.device == "cpu":
        report.add(name, "mercer", compare)


def _added_bytes(points: int) -> int:
    before = process_bytes("VmRSS")
    problem = Problem(_STREAMED._replace(cpu_shape=(points, points)), "cpu")
    problem.solve(partial(mercer.kernel_sum, kernel=_STREAMED.kernel, device="cpu"))
    return process_bytes("VmHWM") - before
