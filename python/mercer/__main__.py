"""Runs a Python script or module with Mercer's estimators in scikit-learn's place, and says where its fits ran."""

import argparse
import collections
import logging
import runpy
import sys
from pathlib import Path

from mercer._patch import patch_sklearn


class _Tally(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.counts: collections.Counter[str] = collections.Counter()

    def emit(self, record: logging.LogRecord) -> None:
        self.counts[record.getMessage()] += 1


def _arguments() -> argparse.Namespace:
    usage = "%(prog)s [-v | -q] (SCRIPT | -m MODULE) [ARGUMENT ...]"
    parser = argparse.ArgumentParser("python -m mercer", usage, __doc__, allow_abbrev=False)
    volume = parser.add_mutually_exclusive_group()
    volume.add_argument("-v", "--verbose", action="store_true", help="log each fit as it runs")
    volume.add_argument("-q", "--quiet", action="store_true", help="leave out the count of fits at the end")
    parser.add_argument("-m", dest="is_module", action="store_true", help="run a module, as python -m does")
    parser.add_argument("command", nargs=argparse.REMAINDER, help="the script or module, and its arguments")
    arguments = parser.parse_args()
    if not arguments.command:
        parser.error("give a script, or -m and a module")
    if not arguments.is_module and not Path(arguments.command[0]).exists():
        parser.error(f"there is no script {arguments.command[0]!r}; for commands such as train, run mercer itself")
    return arguments


def main() -> None:
    arguments = _arguments()
    logger, tally = logging.getLogger("mercer"), _Tally()
    logger.setLevel(logging.INFO)
    logger.propagate = False  # The script's own log stays as it is.
    logger.addHandler(tally)
    if arguments.verbose:
        logger.addHandler(stream := logging.StreamHandler())
        stream.setFormatter(logging.Formatter("mercer: %(message)s"))

    patch_sklearn()
    sys.argv = arguments.command
    try:
        if arguments.is_module:
            runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
        else:
            if not getattr(sys.flags, "safe_path", False):  # In place of the working folder, as python SCRIPT has it.
                sys.path[0] = str(Path(sys.argv[0]).resolve().parent)
            runpy.run_path(sys.argv[0], run_name="__main__")
    finally:
        for message, count in () if arguments.quiet else tally.counts.items():
            print(f"mercer: {count:,} × {message}", file=sys.stderr)


if __name__ == "__main__":
    main()
