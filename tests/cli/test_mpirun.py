"""The program under mpirun, against the same command in one process."""

import functools
import os
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest


@functools.cache
def has_mpi(path):
    as_a_rank = os.environ | {"OMPI_COMM_WORLD_RANK": "0", "OMPI_COMM_WORLD_SIZE": "2"}
    return "has no MPI" not in subprocess.run([path, "--version"], env=as_a_rank, capture_output=True, text=True).stderr


@pytest.fixture
def on(program, mpirun):
    """The program on so many ranks."""

    class Ranks(type(program)):
        def __init__(self, size):
            super().__init__(program.path, program.folder)
            self.size = size

        def command(self, *arguments):
            return [*mpirun(self.size), *program.command(*arguments)]

    if not has_mpi(program.path):
        pytest.skip("needs a build with MPI")
    return Ranks


@pytest.fixture
def trees(tmp_path):
    """Sorted by class, with gaps, an identifier, and a category and a class that only the last rows have."""
    random = np.random.default_rng(0)
    kind = np.arange(900) // 300
    frame = pd.DataFrame(
        {
            "id": [f"tree-{row}" for row in range(900)],
            "height": (20 + 4 * kind + 3 * random.normal(size=900)).round(3),
            "girth": (random.normal(size=900) - kind).round(3),
            "soil": np.where(np.arange(900) > 800, "chalk", random.choice(["loam", "peat"], 900)),
            "kind": np.array(["oak", "elm", "ash"])[kind],
        }
    )
    frame.loc[::50, "girth"] = np.nan
    frame.to_csv(tmp_path / "trees.csv", index=False)
    return frame


def split(frame, folder, cuts):
    for rank in range(len(cuts) - 1):
        frame[cuts[rank] : cuts[rank + 1]].to_csv(folder / f"part-{rank}.csv", index=False)


def predictions(program, model, data="trees.csv"):
    program.run("predict", model, data, "-o", "out.csv")
    return pd.read_csv(program.folder / "out.csv")["prediction"]


@pytest.mark.parametrize(
    ("size", "arguments"),
    [
        (2, ["train", "svc", "--class-weight", "balanced", "--tol", "1e-6"]),
        (3, ["train", "svc", "--solver", "chunked", "--chunk-size", "100", "--tol", "1e-6"]),
        (4, ["train", "nu-svr", "--target", "height", "--tol", "1e-7"]),
        (2, ["train", "one-class", "--nu", "0.11", "--ignore", "kind"]),
        (3, ["train", "kernel-ridge", "--target", "height", "--solver", "cg", "--tol", "1e-8"]),
        (2, ["train", "gp", "--target", "height", "--optimizer", "none", "--plot", "band.svg"]),
        (3, ["train", "kde", "--columns", "height,girth", "--contamination", "0.1", "--plot", "map.svg"]),
        (3, ["train", "linear-svc", "--tol", "1e-10"]),
        (4, ["train", "grid-classifier", "--level", "2", "--alpha", "0.01", "--tol", "1e-10"]),
        (3, ["train", "mlp-classifier", "--batch-size", "900", "--class-weight", "ash:3", "--plot", "loss.svg"]),
        (2, ["train", "mlp-regressor", "--target", "height", "--solver", "lbfgs", "--max-iter", "10"]),
        (3, ["tune", "svc", "--C", "1,10", "--gamma", "0.1,1", "--folds", "3", "--tol", "1e-6"]),
    ],
    ids=lambda value: "-".join(value[:2]) if isinstance(value, list) else None,
)
def test_shares_of_one_file_give_the_same_model(program, on, trees, size, arguments):
    common = [*arguments[:2], "trees.csv", *arguments[2:], "--normalize", "standard", "--holdout", "0.2"]
    expected = program.json(*common, "-o", "one.mercer")
    found = on(size).json(*common, "-o", "many.mercer")
    assert found.pop("ranks") == size
    assert found.keys() == expected.keys()
    for key in {"rows", "features", "test_rows", "objective", "accuracy", "rmse", "outlier_threshold"} & found.keys():
        assert found[key] == pytest.approx(expected[key], rel=1e-4), key
    if arguments[1] != "one-class":  # Rows on the edge may fall either way.
        pd.testing.assert_series_equal(
            predictions(program, "many.mercer"), predictions(program, "one.mercer"), rtol=1e-3
        )


def test_files_of_their_own_agree_on_the_encoding(program, on, trees):
    split(trees, program.folder, [0, 0, 250, 250, 900])
    program.write("part-2.csv", "")
    options = ["--normalize", "standard", "--tol", "1e-6"]
    expected = program.json("train", "svc", "trees.csv", *options, "-o", "one.mercer")
    found = on(4).json("train", "svc", "part-{rank}.csv", *options, "-o", "many.mercer")
    assert (found["rows"], found["features"], found["classes"]) == (900, 5, ["ash", "elm", "oak"])
    assert found["objective"] == pytest.approx(expected["objective"], rel=1e-6)
    assert predictions(on(4), "many.mercer", "part-{rank}.csv").equals(predictions(program, "one.mercer"))


@pytest.mark.parametrize("last_index", [9, 90_000], ids=["dense", "sparse"])
def test_libsvm_files_agree_on_their_width(program, on, last_index):
    random = np.random.default_rng(0)
    rows = [f"{row % 2} {1 + row % 3}:{random.normal() + row % 2:.3f} 5:{random.random():.3f}\n" for row in range(200)]
    rows += [f"1 0:0.5 {last_index}:1\n"]
    program.write("all.txt", "".join(rows))
    for rank, part in enumerate([rows[:120], [], rows[120:]]):
        program.write(f"part-{rank}.txt", "".join(part))
    expected = program.json("train", "svc", "all.txt", "--gamma", 1)
    for name in ["all.txt", "part-{rank}.txt"]:
        found = on(3).json("train", "svc", name, "--gamma", 1, "--holdout", 0.1)
        assert found["features"] == expected["features"] == last_index + 1
        found = on(3).json("train", "svc", name, "--gamma", 1)
        assert found["objective"] == pytest.approx(expected["objective"], rel=1e-4)


def test_arrays_are_shared_out_even_with_fewer_rows_than_ranks(program, on):
    np.save(program.folder / "rows.npy", [[0.0, 1, 0], [1, 0, 1], [3, 3, 1]])
    expected = program.json("train", "svc", "rows.npy", "-o", "model")
    assert on(4).json("train", "svc", "rows.npy")["objective"] == pytest.approx(expected["objective"], rel=1e-4)
    assert on(4).run("predict", "model", "rows.npy").stdout == program.run("predict", "model", "rows.npy").stdout


def test_rank_0_alone_prints(program, on, trees):
    program.run("train", "svc", "trees.csv", "-o", "model")
    for arguments in [["predict", "model", "trees.csv", "--keep", "id"], ["inspect", "model"], ["--help"]]:
        assert on(3).run(*arguments).stdout == program.run(*arguments).stdout


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: text.replace("tree-700,", "tree-700,x"), "rank 1: part-1.csv:302: column 'height'"),
        (lambda text: text.replace("girth", "width"), "part-1.csv: its columns differ from those of part-0.csv"),
        (lambda text: text.replace("loam", "1").replace("peat", "2").replace("chalk", "3"), "in another file"),
        (None, "rank 1: part-1.csv: cannot read"),
    ],
)
def test_bad_input_on_one_rank_gives_one_message(program, on, trees, spoil, message):
    split(trees, program.folder, [0, 400, 900])
    path = program.folder / "part-1.csv"
    path.write_text(spoil(path.read_text())) if spoil else path.unlink()
    assert message in on(2).fails("train", "svc", "part-{rank}.csv", "-o", "model")


def test_what_cannot_be_sharded_says_so(program, on, trees):
    assert "cannot be sharded over 2 ranks" in on(2).fails("train", "mean-shift", "trees.csv")
    assert "standard input" in on(2).fails("train", "svc", "-", status=2)
    split(trees, program.folder, [0, 300, 600, 900])
    assert "part-2.csv: no rank would read this file" in on(2).fails("train", "svc", "part-{rank}.csv")


def test_the_program_does_not_link_mpi(program):
    assert "libmpi" not in subprocess.run(["ldd", program.path], capture_output=True, text=True, check=True).stdout


def children_of(process):
    return [int(pid) for path in Path(f"/proc/{process}/task").glob("*/children") for pid in path.read_text().split()]


def test_a_killed_rank_ends_the_job_and_the_rerun_resumes(program, on):
    """The model goes to a pipe that nobody reads, so the job cannot end before the kill, however fast it is."""
    random = np.random.default_rng(0)
    X = random.normal(size=(12_000, 5))
    np.save(program.folder / "rows.npy", np.c_[X, X[:, 0] * X[:, 1] + random.normal(size=len(X)) > 0])
    arguments = ["train", "svc", "rows.npy", "-C", 10, "--checkpoint", "state", "--checkpoint-every", 0]
    expected = program.json(*arguments[:5])
    os.mkfifo(program.folder / "pipe")

    with subprocess.Popen(on(2).command(*arguments, "-o", "pipe"), cwd=program.folder) as job:
        try:
            while job.poll() is None and not (program.folder / "state").exists():
                time.sleep(0.01)
            os.kill(max(children_of(job.pid)), signal.SIGKILL)
            assert job.wait(timeout=300) != 0
        finally:
            job.terminate()

    found = on(2).json(*arguments, "-o", "model")
    assert found["resumed"]
    assert found["objective"] == pytest.approx(expected["objective"], rel=1e-4)
    assert on(2).json(*arguments)["iterations"] == 0
    assert "other data, parameters or ranks" in program.fails(*arguments, "-o", "model")


def test_a_checkpoint_never_replaces_another_file(program, trees):
    program.write("notes.txt", "Not a checkpoint.")
    train = ["train", "svc", "trees.csv", "--columns", "height", "--checkpoint"]
    assert "is not a checkpoint" in program.fails(*train, "notes.txt")
    assert "would overwrite the input" in program.fails(*train, "trees.csv", status=2)
    assert "a file of its own" in program.fails(*train, "model", "-o", "model", status=2)


@pytest.mark.parametrize(
    "arguments",
    [
        ["libsvm/a9a.gz", "--gamma", 0.05, "--max-rows", 6000],
        ["tables/letter.csv.gz", "--target", 1, "--normalize", "standard", "-C", 10, "--max-rows", 4000],
    ],
    ids=["a9a", "letter"],
)
def test_public_data_gives_the_objective_of_one_process(program, on, data_file, arguments):
    command = ["train", "svc", data_file(arguments[0]).resolve(), *arguments[1:]]
    assert on(3).json(*command)["objective"] == pytest.approx(program.json(*command)["objective"], rel=1e-4)


@pytest.mark.gpu
def test_four_ranks_share_the_gpu(program, on, gpu, trees):
    command = ["train", "svr", "trees.csv", "--target", "height", "--normalize", "standard"]
    found = on(4).json(*command, "--device", gpu)
    assert found["device"].startswith("cuda")
    assert found["objective"] == pytest.approx(program.json(*command, "--device", "cpu")["objective"], rel=1e-4)
