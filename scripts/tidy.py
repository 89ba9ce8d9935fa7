#!/usr/bin/env python3
"""Runs clang-tidy on each file, and prints the findings last: scripts/tidy.py BUILD_DIR FILE.cpp...

A file that the build does not compile is passed over, since nothing says how to parse it. Most of the time would go
on parsing the libraries' headers, so files with the same flags share a precompiled header of those.
"""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# The flags are g++'s, and so is the judging of warnings.
EXTRA_FLAGS = ["-Wno-unknown-warning-option", "-Wno-error"]
# A precompiled header repays its making from about this many files.
FEWEST_FILES = 4
# What nearly every file gets through Mercer's own headers.
ALWAYS = ["algorithm", "cmath", "filesystem", "functional", "map", "memory", "mutex", "optional", "span", "vector"]
# Highway's headers and C's are left out: they are quick, or depend on what a file defines first.
LIBRARY_HEADER = re.compile(r"^#include <(\w+|(?:CLI|fmt|gmock|gtest|nanobind)/[\w./]+)>", re.MULTILINE)


def group_by_flags(build: Path, files: list[str]) -> dict[tuple[str, ...], list[Path]]:
    wanted = {Path(file).resolve() for file in files}
    groups = defaultdict(list)
    for entry in json.loads((build / "compile_commands.json").read_text(encoding="utf-8")):
        if (file := Path(entry["file"]).resolve()) in wanted:
            command = shlex.split(entry["command"])
            groups[tuple(command[1 : command.index("-o")])].append(file)
    return groups


def precompile(header: Path, flags: tuple[str, ...], files: list[Path]) -> list[str]:
    """Precompiles the libraries' headers that the files and their neighbours include. Returns the flags that use it."""
    if len(files) < FEWEST_FILES:
        return []
    sources = {*files, *(path for file in files for path in file.parent.glob("*.hpp"))}
    included = {name for path in sources for name in LIBRARY_HEADER.findall(path.read_text(encoding="utf-8"))}
    # Python.h must come before the standard headers.
    names = sorted({*ALWAYS, *included}, key=lambda name: (name != "nanobind/nanobind.h", name))
    header.write_text("".join(f"#include <{name}>\n" for name in names), encoding="utf-8")
    command = ["clang++-22", *flags, *EXTRA_FLAGS, "-fpch-instantiate-templates", "-xc++-header", str(header)]
    subprocess.run([*command, "-o", f"{header}.pch"], check=True)
    return ["-include-pch", f"{header}.pch"]


def findings_in(build: Path, file: Path, flags: list[str]) -> str:
    # The whole takes minutes, and some CI runners end a job that falls silent.
    print(f"clang-tidy {file}", file=sys.stderr, flush=True)
    extra = [f"-extra-arg={flag}" for flag in EXTRA_FLAGS + flags]
    command = ["clang-tidy-22", "-quiet", "-p", str(build), *extra, str(file)]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode == 0:
        return ""
    return f"clang-tidy fails on {file}:\n" + re.sub(r".* generated\.\n", "", done.stdout)


def main() -> None:
    build = Path(sys.argv[1])
    groups = group_by_flags(build, sys.argv[2:])
    if not groups:
        sys.exit(f"{build} compiles none of these files")
    print(f"clang-tidy-22 on {sum(map(len, groups.values()))} files", flush=True)
    jobs = int(os.environ.get("JOBS", len(os.sched_getaffinity(0))))
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(jobs) as pool:
        headers = [Path(folder, f"{number}.hpp") for number in range(len(groups))]
        precompiled = list(pool.map(precompile, headers, groups, groups.values()))
        checks = [
            pool.submit(findings_in, build, file, flags)
            for files, flags in zip(groups.values(), precompiled, strict=True)
            for file in files
        ]
        findings = "".join(check.result() for check in checks)
    print(findings, end="")
    sys.exit(1 if findings else 0)


if __name__ == "__main__":
    main()
