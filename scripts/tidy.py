#!/usr/bin/env python3
"""Runs clang-tidy on some files, and prints the findings last: scripts/tidy.py BUILD_DIR FILE.cpp...

Most of its time goes on the headers, so files of one folder are checked together as one text (a unity build). A batch
that fails is halved, so every finding comes from a file checked alone. A file that the build does not compile is passed
over, since nothing says how to parse it.
"""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
MOST_FILES = 16
# A macro would change the files after it, and their use of a name would hide an unused alias or using-declaration.
CHECKED_ALONE = re.compile(r"^\s*(#define|using (namespace )?[\w:]+;|namespace \w+ =)", re.MULTILINE)
ANONYMOUS_NAMESPACE = re.compile(r"^namespace \{$(.*?)^\}  // namespace$", re.MULTILINE | re.DOTALL)
DECLARED_NAME = re.compile(r"^(?=\w)(?!template)[^(={\n]*?(\w+)(?: final)?(?:\(|\[| ?[={]| : )", re.MULTILINE)


@dataclass
class Batch:
    flags: tuple[str, ...]
    files: list[Path]


def pack(files: list[Path]) -> Iterator[list[Path]]:
    """Puts each file in the first batch that has none of its private names."""
    batches: list[tuple[list[Path], set[str]]] = []
    for file in files:
        text = file.read_text(encoding="utf-8")
        if CHECKED_ALONE.search(text):
            yield [file]
            continue
        names = set(DECLARED_NAME.findall("".join(ANONYMOUS_NAMESPACE.findall(text))))
        for members, taken in batches:
            if len(members) < MOST_FILES and not names & taken:
                members.append(file)
                taken.update(names)
                break
        else:
            batches.append(([file], names))
    yield from (members for members, _ in batches)


def batches_of(build: Path, files: list[str]) -> list[Batch]:
    wanted = {Path(file).resolve() for file in files}
    alike = defaultdict(list)
    for entry in json.loads((build / "compile_commands.json").read_text(encoding="utf-8")):
        if (file := Path(entry["file"]).resolve()) in wanted:
            command = shlex.split(entry["command"])
            alike[(*command[1 : command.index("-o")], f"-iquote{file.parent}")].append(file)
    batches = [Batch(flags, members) for flags, group in alike.items() for members in pack(group)]
    return sorted(batches, key=lambda batch: -len(batch.files))


def joined(files: list[Path]) -> str:
    """Copied rather than included, since some checks see only the main file. Each header is included once."""
    lines: list[str] = []
    for file in files:
        file_lines = file.read_text(encoding="utf-8").splitlines()
        for include in {line for line in lines if line.startswith("#include")}.intersection(file_lines):
            file_lines.remove(include)  # Only the first, so that a file's own duplicate is still found.
        lines += file_lines
    return "\n".join(lines) + "\n"


def findings_in(batch: Batch) -> str:
    first, count = batch.files[0], len(batch.files)
    # The whole takes minutes, and some CI runners end a job that falls silent.
    sys.stderr.write(f"clang-tidy {first}" + (f" and {count - 1} more\n" if count > 1 else "\n"))
    with tempfile.NamedTemporaryFile(suffix=".cpp") as unity:
        Path(unity.name).write_text(joined(batch.files), encoding="utf-8")
        command = ["clang-tidy-22", "-quiet", f"--config-file={ROOT / '.clang-tidy'}"]
        command += [unity.name if count > 1 else str(first), "--", *batch.flags]
        command += ["-Wno-unknown-warning-option", "-Wno-error"]
        done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode == 0:
        return ""
    if count == 1:
        return f"clang-tidy fails on {first}:\n" + re.sub(r".* generated\.\n", "", done.stdout)
    halves = batch.files[: count // 2], batch.files[count // 2 :]
    return "".join(findings_in(Batch(batch.flags, half)) for half in halves)


def main() -> None:
    build = Path(sys.argv[1])
    batches = batches_of(build, sys.argv[2:])
    if not batches:
        sys.exit(f"{build} compiles none of these files")
    print(f"clang-tidy-22 on {sum(len(batch.files) for batch in batches)} files", flush=True)
    with ThreadPoolExecutor(int(os.environ.get("JOBS", len(os.sched_getaffinity(0))))) as pool:
        findings = "".join(pool.map(findings_in, batches))
    print(findings, end="")
    sys.exit(1 if findings else 0)


if __name__ == "__main__":
    main()
