"""Measures host memory."""

import multiprocessing
import re
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import TypeVar

Result = TypeVar("Result")


def in_fresh_process(call: Callable[[], Result]) -> Result:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(call).result()


def process_bytes(field: str) -> int:
    """VmRSS is what this process holds now and VmHWM the most it has held. getrusage would count its parent's too.

    Raises FileNotFoundError where the system does not say.
    """
    found = re.search(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())
    if not found:
        raise FileNotFoundError(f"/proc/self/status has no {field}")
    return int(found[1]) * 1024
