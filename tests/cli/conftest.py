"""Runs the `mercer` program that MERCER_PROGRAM names, as a user would."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest


class Program:
    """Runs in a test's own folder."""

    def __init__(self, path, folder):
        self.path = path
        self.folder = folder

    def command(self, *arguments):
        return [self.path, *map(str, arguments)]

    def run(self, *arguments, status=0, **options):
        result = subprocess.run(
            self.command(*arguments),
            cwd=self.folder,
            capture_output=True,
            text=True,
            timeout=600,
            check=False,
            **options,
        )
        assert result.returncode == status, result.stderr
        return result

    def json(self, *arguments, **options):
        return json.loads(self.run(*arguments, "--json", **options).stdout)

    def fails(self, *arguments, status=1, **options):
        """The one message of a run that must fail, print no result and change no file."""
        before = self.files()
        result = self.run(*arguments, status=status, **options)
        assert result.stdout == ""
        assert self.files() == before
        (message,) = result.stderr.splitlines()
        return message

    def files(self):
        return {path.name: path.read_bytes() for path in self.folder.iterdir() if path.is_file()}

    def write(self, name, text):
        (self.folder / name).write_text(text, encoding="utf-8")
        return name


@pytest.fixture
def program(tmp_path):
    path = os.environ.get("MERCER_PROGRAM")
    if not path:
        pytest.skip("needs MERCER_PROGRAM, the path of the built program")
    return Program(str(Path(path).resolve()), tmp_path)


@pytest.fixture
def data(data_file):
    """The folder of public data sets."""
    return data_file("libsvm").parent.resolve()


@pytest.fixture
def gpu(program):
    why = program.json("devices")["why_no_gpu"]
    if why:
        pytest.skip(f"needs a GPU: {why}")
    return "cuda"


@pytest.fixture(params=["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
def device(request):
    return "cpu" if request.param == "cpu" else request.getfixturevalue("gpu")


@pytest.fixture
def libsvm(tmp_path):
    """Runs one of LIBSVM's own tools, and returns what it prints."""
    if not shutil.which("svm-train"):
        pytest.skip("needs libsvm-tools")

    def run(*command):
        return subprocess.run(list(map(str, command)), cwd=tmp_path, capture_output=True, text=True, check=True).stdout

    return run


@pytest.fixture
def iris(tmp_path):
    """Fisher's irises with text labels in `species`, also saved as iris.csv.

    One row is there twice. Twins may share their coefficient in any way, so the second is left out.
    """
    bunch = pytest.importorskip("sklearn.datasets").load_iris(as_frame=True)
    frame = bunch.data.assign(species=bunch.target_names[bunch.target]).drop_duplicates()
    frame.to_csv(tmp_path / "iris.csv", index=False)
    return frame
