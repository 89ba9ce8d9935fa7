"""Prints each row as it is done, and collects all of them as JSON."""

import dataclasses
import json
import sys
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import mercer

Row = dict[str, Any]


class Column(NamedTuple):
    key: str
    title: str
    format: str


_TIMES = [
    Column("cold_seconds", "cold s", ".4f"),
    Column("seconds", "warm s", ".4f"),
    Column("ratio", "× mercer", ".2f"),
]
_CASE_WIDTH = 25
_WIDTH = 11


class Report:
    def __init__(self, devices: Sequence[Any], json_path: Path | None) -> None:
        self._json_path = json_path
        self._rows: list[Row] = []
        self._document = {
            "mercer": mercer.__version__,
            "devices": [dataclasses.asdict(device) for device in devices],
            "rows": self._rows,
        }
        self._group = ""
        self._columns: list[Column] = []
        for device in devices:
            print(f"{device.name}: {device.description}")

    def start_group(self, group: str, columns: list[Column]) -> None:
        self._group = group
        self._columns = _TIMES + columns
        self._print("\n" + group.ljust(_CASE_WIDTH), "library", [column.title for column in self._columns], "status")

    def add(self, case: str, library: str, measure: Callable[[], Row], baseline: Row | None = None) -> Row:
        """`measure` gives a row whose "status" is "ok" or "wrong". If it raises, that is "absent" or "failed"."""
        row: Row = {"group": self._group, "case": case, "library": library}
        try:
            row |= measure()
        except (ImportError, FileNotFoundError, NotImplementedError) as error:
            row |= {"status": "absent", "reason": str(error)}
        except Exception as error:  # One library's failure must not cost the other rows.
            traceback.print_exc()
            row |= {"status": "failed", "reason": str(error).partition("\n")[0]}
        if baseline and "seconds" in baseline and "seconds" in row:
            row["ratio"] = row["seconds"] / baseline["seconds"]

        self._rows.append(row)
        cells = [format(row[column.key], column.format) if column.key in row else "" for column in self._columns]
        self._print(case, library, cells, row["status"] + (f": {row['reason']}" if "reason" in row else ""))
        if self._json_path:
            self._json_path.write_text(json.dumps(self._document, indent=1) + "\n")
        return row

    def finish(self) -> int:
        """The exit status: 1 if any answer was wrong, or Mercer failed."""
        if not self._json_path:
            print("\n" + json.dumps(self._document))
        faults = [
            row
            for row in self._rows
            if row["status"] == "wrong" or (row["status"] == "failed" and row["library"].startswith("mercer"))
        ]
        for row in faults:
            print(f"{row['case']}, {row['library']}: {row['status']}", file=sys.stderr)
        return 1 if faults else 0

    @staticmethod
    def _print(case: str, library: str, cells: list[str], status: str) -> None:
        print(
            f"{case:<{_CASE_WIDTH}}{library:<15}{''.join(cell.rjust(_WIDTH) for cell in cells)}  {status}", flush=True
        )
