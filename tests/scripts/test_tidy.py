"""Checking files together must find what checking each alone does, and nothing else."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).resolve().parents[2] / "scripts" / "tidy.py"


@pytest.fixture
def tidy(tmp_path):
    if not shutil.which("clang-tidy-22"):
        pytest.skip("needs clang-tidy-22")

    def run(*sources):
        (tmp_path / "shared.hpp").write_text("#pragma once\nnamespace other { int value(); }\n")
        files = [tmp_path / f"{number}.cpp" for number in range(len(sources))]
        for file, source in zip(files, sources, strict=True):
            file.write_text('#include "shared.hpp"\n' + source)
        commands = [{"file": str(file), "command": f"c++ -std=c++20 -o object -c {file}"} for file in files]
        (tmp_path / "compile_commands.json").write_text(json.dumps(commands))
        return subprocess.run([sys.executable, SCRIPT, tmp_path, *files], capture_output=True, text=True)

    return run


def test_clean_files_take_one_run(tidy):
    done = tidy("int first();\n", "int second();\n")
    assert (done.returncode, done.stderr.count("clang-tidy")) == (0, 1)


def test_files_that_clash_only_together_pass(tidy):
    assert tidy("struct Same {};\n", "struct Same {};\n").returncode == 0


@pytest.mark.parametrize(
    ("source", "check"),
    [
        ("int* pointer = 0;\n", "modernize-use-nullptr"),
        ("#include <cstddef>\n#include <cstddef>\n", "readability-duplicate-include"),
        ('#include "shared.hpp"\n', "readability-duplicate-include"),
        ("using other::value;\n", "misc-unused-using-decls"),
    ],
)
def test_a_finding_names_its_own_file(tidy, source, check):
    done = tidy("int first();\n", source, "int third() { return other::value(); }\n")
    assert (done.returncode, done.stdout.count("fails on")) == (1, 1)
    assert "1.cpp:" in done.stdout
    assert check in done.stdout
