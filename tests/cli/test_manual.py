"""The examples and the README's code run as they are written."""

import ast
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from sklearn.datasets import dump_svmlight_file, load_iris

ROOT = Path(__file__).resolve().parents[2]
# An example that takes arguments or needs a launcher says so in a line of its docstring that starts "usage:".
EXAMPLES = [
    path
    for path in sorted((ROOT / "examples").glob("*.py"))
    if "\nusage:" not in ast.get_docstring(ast.parse(path.read_text(encoding="utf-8")))
]
# The range of the figure with which an example ends.
LAST_FIGURES = {
    "density": (1, 1),
    "gaussian_process": (0.92, 0.98),
    "kernel_regression": (0.98, 1),
    "kernel_sum": (0, 0.1),
    "mean_shift": (3, 3),
    "network": (0.97, 1),
    "ranking": (0.95, 1),
    "sinkhorn": (0, 0.005),
    "sparse_grid": (0.995, 1),
    "svm": (0.98, 1),
}


def run(command, folder, **environment):
    done = subprocess.run(
        command, cwd=folder, env=os.environ | environment, capture_output=True, text=True, timeout=600
    )
    assert (done.returncode, done.stderr) == (0, ""), done.stderr
    return done.stdout


def run_python(folder, *arguments):
    """PYTHONPATH may be relative, and sys.path is not."""
    return run([sys.executable, *arguments], folder, PYTHONPATH=os.pathsep.join(sys.path))


def readme_blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / "README.md").read_text(encoding="utf-8"), re.M | re.S)


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_an_example_runs_without_a_warning(example, tmp_path):
    printed = run_python(tmp_path, example)
    assert printed
    if example.stem in LAST_FIGURES:
        low, high = LAST_FIGURES[example.stem]
        assert low <= float(printed.split()[-1]) <= high


def test_the_readmes_python_runs_as_one_script(tmp_path):
    script = "\n".join(readme_blocks("python"))
    printed = run_python(tmp_path, "-c", script)
    promised = re.findall(r"^print\(.*  # (.*)$", script, re.M)
    assert promised
    assert [line for line in promised if line not in printed.splitlines()] == []


def test_the_readmes_commands_run_on_a_readers_files(program):
    X, y = load_iris(return_X_y=True, as_frame=True)
    X.assign(label=y).to_csv(program.folder / "train.csv", index=False)
    X.to_csv(program.folder / "new.csv", index=False)
    dump_svmlight_file(X, y, str(program.folder / "train.libsvm"), zero_based=False)
    commands = re.findall(r"^(?:\S*/)?(mercer (?:.*\\\n)*.*)", "".join(readme_blocks("sh")), re.M)
    assert commands
    for command in commands:
        path = os.pathsep.join([str(Path(program.path).parent), os.environ["PATH"]])
        run(["sh", "-c", command], program.folder, PATH=path)
        for output in re.findall(r" (?:-o|--plot) (\S+)", command):
            assert (program.folder / output).stat().st_size > 0
