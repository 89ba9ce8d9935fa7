#!/usr/bin/env python3
"""Checks the tree: each layer includes only those below it, the front ends are thin, and no folder is crowded."""

import posixpath
import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

# From the bottom up.
LAYERS = ["core", "math", "kernels", "ops", "solvers", "models", "runtime", "io", "estimators", "front ends"]
# A back end implements the operators, so it sees what they see.
HIGHEST_LAYER_FOR_BACKENDS = "ops"

# Any other public header is a family of models.
PUBLIC_HEADERS = {
    "core": "context error folds grid_points label matrix nearest_options network_shape parameters samples sparse",
    "kernels": "kernel",
    "io": "table",
    "estimators": "estimator evaluation kinds mercer model_file",
}
# All that the front ends may include beside the public headers.
PRIVATE_HEADERS = {
    "cli": {
        *("core/host_copy.hpp", "io/archive/json.hpp", "io/csv/csv_columns.hpp"),
        *("core/communicator.hpp", "io/files.hpp", "io/text/text.hpp", "io/images/image.hpp"),
        *(
            f"io/table/{name}.hpp"
            for name in ("frame", "readers", "schema", "sharded_reading", "statistics", "tabulate")
        ),
        *("estimators/model_file.hpp", "estimators/tables.hpp"),
        *("estimators/libsvm/libsvm_training.hpp", "io/libsvm/libsvm_ranges.hpp"),
    },
    "python": {
        *("core/communicator.hpp", "core/host_copy.hpp", "kernels/kernel_families.hpp", "estimators/front_end.hpp"),
        *("kernels/tabulated_profile.hpp", "io/table/schema.hpp", "io/csv/csv_columns.hpp", "io/text/text.hpp"),
        *("io/files.hpp", "kernels/special_profiles.hpp"),
    },
}
MOST_FILES_IN_A_FOLDER = 32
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
            listed = (layer for layer, names in PUBLIC_HEADERS.items() if name.removesuffix(".hpp") in names.split())
            return next(listed, "models")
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
    if layer == "front ends" and ours.startswith("src/") and ours[4:] not in PRIVATE_HEADERS[path.split("/")[0]]:
        return f"front ends may not include {header}: they take public headers, and those listed in this script"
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
    files = (path for top in ("src", "cli", "python") for path in (root / top).rglob("*.*") if path.suffix != ".pyc")
    sizes = Counter(path.parent.relative_to(root) for path in files)
    faults += [f"{folder}: {size} files; split it" for folder, size in sizes.items() if size > MOST_FILES_IN_A_FOLDER]
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
