#!/usr/bin/env python3
"""Checks the include rule: each layer includes only those below it, and only src/runtime/ names a back end."""

import posixpath
import re
import sys
from collections.abc import Iterator
from pathlib import Path

# From the bottom up.
LAYERS = ["core", "math", "kernels", "ops", "solvers", "models", "runtime", "io", "estimators", "front ends"]
# A back end implements the operators, so it sees what they see.
HIGHEST_LAYER_FOR_BACKENDS = "ops"

PUBLIC_HEADER_LAYERS = {
    "context.hpp": "core",
    "error.hpp": "core",
    "grid_points.hpp": "core",
    "label.hpp": "core",
    "matrix.hpp": "core",
    "network_shape.hpp": "core",
    "kernel.hpp": "kernels",
    "kernel_sum.hpp": "models",
    "sparse.hpp": "core",
    "density.hpp": "models",
    "gaussian_process.hpp": "models",
    "kernel_regression.hpp": "models",
    "network.hpp": "models",
    "ranking.hpp": "models",
    "mean_shift.hpp": "models",
    "segmentation.hpp": "models",
    "sparse_grid.hpp": "models",
    "svm.hpp": "models",
    "svm_validation.hpp": "models",
    "model_file.hpp": "estimators",
    "table.hpp": "io",
    "mercer.hpp": "front ends",
}
DEVICE_FREE_LAYERS = {"solvers", "models"}

SOURCE_FOLDERS = ["include", "src", "cli", "python/bindings"]
SOURCE_SUFFIXES = {".cpp", ".hpp", ".h", ".cu", ".cuh"}
INCLUDE = re.compile(r'\s*#\s*include\s*[<"]([^>"]+)[>"]')
CONDITIONAL = re.compile(r"\s*#\s*if")
BACKEND_LIBRARY = re.compile(r"(cuda|cub|cublas|cusolver|thrust|hwy|mpi|cooperative_groups|immintrin)(\b|_|Dn|Lt)")
STANDARD_HEADER = re.compile(r"[a-z_]+")


def layer_of(path: str) -> str | None:
    """One of LAYERS, a back end such as "backends/cpu", or None for a place that has no layer."""
    match path.split("/"):
        case ["include", "mercer", name]:
            return PUBLIC_HEADER_LAYERS.get(name)
        case ["src", "backends", backend, _, *_]:
            return f"backends/{backend}"
        case ["src", layer, _, *_] if layer in LAYERS:
            return layer
        case ["cli" | "python", *_]:
            return "front ends"
        case _:
            return None


def may_include(layer: str, other: str) -> bool:
    if other.startswith("backends/"):
        return layer in (other, "runtime")
    highest = HIGHEST_LAYER_FOR_BACKENDS if layer.startswith("backends/") else layer
    return LAYERS.index(other) <= LAYERS.index(highest)


def include_fault(root: Path, path: str, layer: str, header: str) -> str | None:
    candidates = (posixpath.normpath(f"{folder}/{header}") for folder in (posixpath.dirname(path), "include", "src"))
    ours = next((candidate for candidate in candidates if (root / candidate).is_file()), None)
    if path.startswith("include/") and not (ours.startswith("include/") if ours else STANDARD_HEADER.fullmatch(header)):
        return f"a public header includes only public and standard headers, not {header}"
    if ours is None:
        misplaced = BACKEND_LIBRARY.match(header) and not layer.startswith("backends/")
        return f"only a back end may include {header}" if misplaced else None
    other = layer_of(ours)
    return f"{layer} may not include {header}, which is in {other}" if other and not may_include(layer, other) else None


def file_faults(root: Path, path: str) -> Iterator[str]:
    layer = layer_of(path)
    if layer is None:
        yield f"{path}: belongs to no layer; move it, or give it one in scripts/check_includes.py"
        return
    for number, line in enumerate((root / path).read_text(encoding="utf-8").splitlines(), 1):
        if (include := INCLUDE.match(line)) and (fault := include_fault(root, path, layer, include[1])):
            yield f"{path}:{number}: {fault}"
        elif layer in DEVICE_FREE_LAYERS and CONDITIONAL.match(line):
            yield f"{path}:{number}: {layer} are written once for every device, with no #if"


def main() -> int:
    root = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).resolve().parents[1]
    sources = (path for folder in SOURCE_FOLDERS for path in (root / folder).rglob("*"))
    paths = sorted(path.relative_to(root).as_posix() for path in sources if path.suffix in SOURCE_SUFFIXES)
    faults = [fault for path in paths for fault in file_faults(root, path)]
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
