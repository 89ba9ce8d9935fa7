"""Cold and warm times of a call."""

import dataclasses
import statistics
import time
from collections.abc import Callable
from typing import Generic, TypeVar

Result = TypeVar("Result")

# Warm-up costs are lost in a call this long, so it is not repeated.
SLOW_SECONDS = 2.5


@dataclasses.dataclass(frozen=True)
class Timing(Generic[Result]):
    result: Result
    cold: float
    """The first call, with any warm-up before it."""
    warm: float
    """The median of the later calls, or the only call if it was slow."""
    runs: int

    def fields(self) -> dict[str, float]:
        return {"cold_seconds": self.cold, "seconds": self.warm, "runs": self.runs}


def measure(
    call: Callable[[], Result], repeats: int, warm_up: Callable[[], object] | None = None, budget: float = SLOW_SECONDS
) -> Timing[Result]:
    """`call` must return only when its work is done. `warm_up` is a tiny call that pays for loading and compiling.

    Repeats stop short of `budget` seconds.
    """
    start_up = timed(warm_up)[1] if warm_up else 0.0
    result, first = timed(call)
    if first > SLOW_SECONDS:
        return Timing(result, start_up + first, first, 1)
    runs = max(1, min(repeats, int(budget / first)))
    return Timing(result, start_up + first, statistics.median(timed(call)[1] for _ in range(runs)), runs)


def timed(call: Callable[[], Result]) -> tuple[Result, float]:
    start = time.perf_counter()
    result = call()
    return result, time.perf_counter() - start
