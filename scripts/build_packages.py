#!/usr/bin/env python3
"""Builds the sdist and a wheel that runs on other machines, into dist/. For Debian and Ubuntu: see `make wheel`."""

import importlib.metadata
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
# Beside the other builds, and with this environment's nanobind, so that ccache has its objects already.
BUILD = ROOT / "build" / "wheel"
# The Debian packages whose headers are compiled in.
COMPILED_IN = ["libcli11-dev", "libfast-float-dev", "libfmt-dev", "libhwy-dev", "nlohmann-json3-dev"]
NVIDIA_NOTICE = """\
This wheel contains NVIDIA's CUDA runtime, linked statically, under the CUDA Toolkit's End User License Agreement.
Its GPU code uses CUB and libcu++, which are under the BSD 3-Clause licence and Apache 2.0 with LLVM exceptions.
"""


def run_module(*arguments: str | Path) -> None:
    # auditwheel looks for patchelf on the PATH. CMake would take c++, and scikit-build-core Python's own compiler.
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    subprocess.run([sys.executable, "-m", *arguments], check=True, env={"CXX": "c++", **os.environ, "PATH": path})


def only(folder: Path, pattern: str) -> Path:
    (match,) = folder.glob(pattern)
    return match


def package_of(library: str) -> str:
    """The Debian package that holds a library. auditwheel's own inventory misses those under /lib."""
    found = subprocess.run(["dpkg-query", "--search", f"*/{library}"], check=True, capture_output=True, text=True)
    return found.stdout.partition(":")[0]


def debian_notices(title: str, package: str) -> Iterator[tuple[str, str]]:
    """A package's copyright file, and the licences to which that refers."""
    text = Path("/usr/share/doc", package, "copyright").read_text(encoding="utf-8")
    yield title, text
    for licence in Path("/usr/share/common-licenses").iterdir():
        if re.search(re.escape(str(licence)) + r"(?![\w-]|\.\d)", text):
            yield licence.name, licence.read_text(encoding="utf-8")


def notices(wheel: Path) -> Iterator[tuple[str, str]]:
    """The name and text of each licence of what the unpacked wheel holds besides Mercer."""
    for copy in (wheel / "mercer.libs").iterdir():
        library = re.sub(r"-[0-9a-f]{8}(?=\.)", "", copy.name)  # auditwheel adds a hash to the name.
        yield from debian_notices(library.partition(".")[0], package_of(library))
    for package in COMPILED_IN:
        yield from debian_notices(package, package)
    for file in importlib.metadata.files("nanobind") or []:
        if file.match("*.dist-info/licenses/LICENSE"):
            yield "nanobind", file.read_text()
        elif file.name == "robin_map.h":  # Its licence is its opening comment.
            yield "robin-map", file.read_text().partition("*/")[0]
    if any(BUILD.rglob("*.cu.o")):
        yield "nvidia", NVIDIA_NOTICE


def main() -> None:
    dist = ROOT / "dist"
    shutil.rmtree(dist, ignore_errors=True)
    run_module("build", "--no-isolation", "--sdist", "--outdir", dist, ROOT)
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        run_module("build", "--no-isolation", "--wheel", f"-Cbuild-dir={BUILD}", "--outdir", work / "bare", ROOT)
        run_module("auditwheel", "repair", "--wheel-dir", work / "repaired", only(work, "bare/*.whl"))
        run_module("wheel", "unpack", "--dest", work / "unpacked", only(work, "repaired/*.whl"))
        metadata = only(work, "unpacked/*/*.dist-info")
        bundled = metadata / "licenses" / "bundled"
        bundled.mkdir()
        for title, text in notices(metadata.parent):
            (bundled / title).write_text(text, encoding="utf-8")
        run_module("wheel", "pack", "--dest-dir", dist, metadata.parent)


if __name__ == "__main__":
    main()
