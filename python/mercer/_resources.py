"""Devices, and the parameters that say what a call may use: device, n_jobs and max_memory."""

import dataclasses
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from mercer import _core
from mercer._support import checks
from mercer._support.distributed import current_job, is_first_rank

ProgressCallback = Callable[[str, float], None]


@dataclasses.dataclass(frozen=True)
class Device:
    """One entry of `devices`."""

    name: str
    """As the ``device`` parameter takes it: "cpu" or "cuda:0"."""
    description: str
    """The processor or GPU, and the instructions used on it."""
    memory: int
    """Total bytes."""


def devices() -> list[Device]:
    """The CPU, then every usable GPU."""
    return [Device(info.name, info.description, info.memory) for info in _core.devices()]


def resources(
    device: str, n_jobs: int | None, max_memory: float | None, on_progress: ProgressCallback | None = None
) -> _core.Resources:
    if not isinstance(device, str):
        raise checks.refusal("device", 'a string such as "auto", "cpu", "cuda", "cuda:1" or "cuda:0,1"', device)
    job = current_job()
    return _core.Resources(
        device,
        _threads(n_jobs),
        byte_budget(max_memory),
        on_progress,
        job.ranks,
        job.checkpoint,
        job.checkpoint_seconds,
    )


def byte_budget(max_memory: float | None) -> int:
    """`max_memory` as an integer, so that 4e9 will do. 0 stands for the default."""
    if max_memory is None:
        return 0
    if not 1 <= checks.number("max_memory", max_memory) < checks.INT64_MAX:
        raise checks.refusal("max_memory", "None or a positive number of bytes", max_memory)
    return int(max_memory)


def _threads(n_jobs: int | None) -> int:
    """0 stands for the default. Negative values count as in joblib: -1 is every core, -2 all but one."""
    if n_jobs is None:
        return 0
    if n_jobs == 0:
        raise checks.refusal("n_jobs", "None, a number of threads, or -1 for every core", n_jobs)
    count = checks.integer("n_jobs", n_jobs, minimum=-checks.INT32_MAX, maximum=checks.INT32_MAX)
    return count if count > 0 else max(1, _core.usable_cpu_count() + 1 + count)


@contextmanager
def progress_line(verbose: int) -> Iterator[ProgressCallback | None]:
    """If `verbose`, a callback that redraws one line of standard error. The line is blanked at the end."""
    width = 0

    def draw(stage: str, fraction: float) -> None:
        nonlocal width
        line = f"{stage} {fraction:.0%}".ljust(width)
        width = len(line)
        print("\r" + line, end="", file=sys.stderr, flush=True)

    try:
        yield draw if verbose and is_first_rank() else None
    finally:
        if width:
            print("\r" + " " * width, end="\r", file=sys.stderr, flush=True)
