import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).resolve().parents[2] / "scripts" / "check_includes.py"

LAWFUL_TREE = {
    "include/mercer/matrix.hpp": "#include <cstdint>",
    "include/mercer/svm.hpp": '#include "mercer/matrix.hpp"',
    "src/core/memory.hpp": '#include <fmt/format.h>\n#include "mercer/matrix.hpp"',
    "src/ops/operator.hpp": '#include "core/memory.hpp"',
    "src/solvers/dual.hpp": '#include "ops/operator.hpp"',
    "src/models/svm/fit.cpp": '#include "solvers/dual.hpp"\n#include "mercer/svm.hpp"',
    "src/backends/cpu/loops.hpp": '#include <hwy/highway.h>\n#include "ops/operator.hpp"',
    "src/backends/cuda/sum.cuh": "#include <cuda_runtime.h>\n#if __CUDA_ARCH__\n#endif",
    "src/runtime/context.cpp": '#include "backends/cpu/loops.hpp"',
    "cli/main.cpp": '#include "mercer/svm.hpp"',
}


def check(root, files):
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)
    return subprocess.run([sys.executable, SCRIPT, root], capture_output=True, text=True)


def test_a_crowded_folder_is_named(tmp_path):
    assert "src/ops: 40 files" in check(tmp_path, {f"src/ops/{i}.cpp": "" for i in range(40)}).stderr


def test_a_lawful_tree_passes(tmp_path):
    done = check(tmp_path, LAWFUL_TREE)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize(
    ("path", "line", "message"),
    [
        ("src/ops/new.cpp", '#include "solvers/dual.hpp"', "ops may not include"),
        ("src/ops/new.cpp", '#include "../solvers/dual.hpp"', "ops may not include"),
        ("src/core/new.cpp", "#  include <mercer/svm.hpp>", "which is in models"),
        ("src/models/new.cpp", '#include "backends/cpu/loops.hpp"', "models may not include"),
        ("cli/new.cpp", '#include "backends/cpu/loops.hpp"', "front ends may not include"),
        ("cli/new.cpp", '#include "solvers/dual.hpp"', "they take public headers"),
        ("python/bindings/new.cpp", '#include "core/memory.hpp"', "they take public headers"),
        ("src/backends/cuda/new.cu", '#include "backends/cpu/loops.hpp"', "backends/cuda may not include"),
        ("src/backends/cpu/new.cpp", '#include "solvers/dual.hpp"', "backends/cpu may not include"),
        ("src/solvers/new.cpp", "#include <cuda_runtime.h>", "only a back end"),
        ("src/models/new.cpp", "#ifdef MERCER_CUDA", "no #if"),
        ("include/mercer/error.hpp", "#include <fmt/format.h>", "a public header"),
        ("include/mercer/error.hpp", '#include "core/memory.hpp"', "a public header"),
        ("src/helpers/new.cpp", "", "no layer"),
    ],
)
def test_each_breach_is_named(path, line, message, tmp_path):
    done = check(tmp_path, LAWFUL_TREE | {path: line})
    assert done.returncode == 1
    (fault,) = done.stderr.splitlines()
    assert fault.startswith(path)
    assert message in fault
