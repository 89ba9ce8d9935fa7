"""What the program prints, and how it behaves on a terminal."""

import csv
import io
import os
import pty
import re
import signal
import subprocess

import numpy as np
import pytest


def test_version_help_and_devices(program):
    assert re.fullmatch(r"mercer \d+\.\d+\.\d+\n", program.run("--version").stdout)
    assert "Usage: mercer train svc" in program.run("train", "svc", "--help").stdout
    assert program.run("devices").stdout.startswith("cpu ")
    assert program.json("devices")["devices"][0]["memory"] > 0


@pytest.mark.usefixtures("iris")
def test_the_summary_names_the_target_first_and_a_good_fit_is_quiet(program):
    result = program.run("train", "svc", "iris.csv", "--test", "iris.csv", "--max-memory", "1.5G", "--n-jobs", 1)
    assert result.stdout.split()[:2] == ["target", "species"]
    assert re.search(r"^accuracy +0\.9664 \(144 of 149\)$", result.stdout, re.MULTILINE)  # As scikit-learn's SVC().
    assert result.stderr == ""
    assert "training: " in program.run("train", "svc", "iris.csv", "--verbose").stderr


def test_labels_and_kept_cells_stay_text(program):
    labels = ["=1+1", "@SUM(A1)", "-2+3", "-", 'say "hi", twice', "two\nlines", "naïve;\\"]
    kept = ["007", "-1.50", "+cmd", "", "a,b", "NA", "=A1"]
    with (program.folder / "odd.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("=id", "x", "y"), *zip(kept, range(7), labels, strict=True)])
    result = program.json("train", "svc", "odd.csv", "--ignore", "=id", "--gamma", 1, "-o", "model")
    assert result["classes"] == sorted(labels)

    output = program.run("predict", "model", "odd.csv", "--keep", "=id").stdout
    predicted, copied = zip(*csv.reader(io.StringIO(output)), strict=True)
    assert predicted == ("prediction", "'=1+1", "'@SUM(A1)", "'-2+3", *labels[3:])
    assert copied == ("'=id", "007", "-1.50", "'+cmd", "", "a,b", "NA", "'=A1")

    summary = program.json("predict", "model", "odd.csv", "--keep", "=id", "-o", "out.csv", "--device", "cpu")
    assert (summary["rows"], summary["features"], summary["device"]) == (7, 1, "cpu")
    assert (program.folder / "out.csv").read_text(encoding="utf-8") == output


def test_predict_drops_a_row_only_when_asked_to(program):
    program.write("gaps.csv", "id,x,y\n10,1,0\n11,,0\n12,5,1\n")
    assert program.json("train", "svc", "gaps.csv", "--ignore", "id", "--missing", "drop", "-o", "model")["rows"] == 2
    assert "gaps.csv:3: column 'x' has no value" in program.fails("predict", "model", "gaps.csv")
    dropped = program.run("predict", "model", "gaps.csv", "--missing", "drop", "--keep", "id")
    assert dropped.stdout == "prediction,id\n0,10\n1,12\n"


def test_dropping_needs_a_complete_row_in_the_file_and_not_in_every_batch(program):
    program.run("train", "svc", program.write("train.csv", "a,b,y\n1,1,0\n5,5,1\n"), "-o", "model")
    gaps = "a,b\n" + "1,\n" * 300_000
    late = program.run("predict", "model", program.write("late.csv", gaps + "5,5\n"), "--missing", "drop")
    assert late.stdout == "prediction\n1\n"
    never = program.run(
        "predict", "model", program.write("never.csv", gaps), "--missing", "drop", "-o", "out", status=1
    )
    assert "never.csv: every row has a missing cell" in never.stderr
    assert "out" not in program.files()


def test_output_to_dev_stdout_keeps_what_the_shell_has_put_there(program):
    program.run("train", "svc", program.write("rows.csv", "x,y\n1,a\n5,b\n"), "-o", "model")
    log = program.folder / program.write("log", "earlier\n")
    with log.open("a") as file:
        command = program.command("predict", "model", "rows.csv", "-o", "/dev/stdout")
        subprocess.run(command, cwd=program.folder, stdout=file, check=True)
    assert log.read_text().startswith("earlier\nprediction\na\nb\n")


def test_score_counts_an_unseen_label_as_wrong_and_skips_a_missing_one(program):
    program.run("train", "svc", program.write("train.csv", "x,y\n1,b\n5,c\n"), "-o", "model")
    result = program.run("score", "model", program.write("test.csv", "x,y\n1,a\n1,b\n5,\n5,c\n"))
    assert "0.6667 (2 of 3)" in result.stdout
    assert "test.csv:2: a label that training never saw, such as 'a'" in result.stderr
    assert "test.csv:4: a row without a target is dropped" in result.stderr


@pytest.mark.usefixtures("iris")
@pytest.mark.parametrize(
    ("options", "warning"),
    [
        ("--max-iter 2", "did not converge"),
        ("--gamma 1e5", "collapsed to a constant away from the training rows"),
        ("--max-rows 55 --C 0.001", "the fit collapsed to a constant. Scale the features with --normalize standard"),
    ],
)
def test_a_poor_fit_warns(program, options, warning):
    assert warning in program.run("train", "svc", "iris.csv", *options.split()).stderr


@pytest.mark.parametrize("kind", ["linear-svc", "linear-svr", "mlp-classifier", "mlp-regressor", "svc"])
def test_a_feature_far_from_zero_draws_a_hint_where_it_matters(program, kind):
    program.write("years.csv", "year,y\n" + "".join(f"{1990 + k},{k // 10}\n" for k in range(20)))
    assert ("'year' runs from 1990 to 2009" in program.run("train", kind, "years.csv").stderr) == (kind != "svc")
    assert "runs from" not in program.run("train", kind, "years.csv", "--normalize", "standard").stderr


def test_uneven_scales_draw_a_hint(program):
    program.write("uneven.csv", "share,income,y\n0.1,20000,0\n0.9,90000,1\n")
    assert "'income' spans 7e+04" in program.run("train", "svc", "uneven.csv").stderr
    assert program.run("train", "svc", "uneven.csv", "--normalize", "range").stderr == ""


def test_a_terminal_shows_a_bar_and_ctrl_c_writes_nothing(program):
    # Random labels on a huge scale with a linear kernel: billions of steps.
    random = np.random.default_rng(0)
    rows = np.column_stack([random.uniform(0, 1e5, (200, 3)), random.integers(0, 2, 200)])
    np.savetxt(program.folder / "hard.csv", rows, delimiter=",")
    before = program.files()
    screen, terminal = pty.openpty()
    with subprocess.Popen(
        program.command("train", "svc", "hard.csv", "--kernel", "linear", "--max-iter", 10**15, "-o", "model"),
        cwd=program.folder,
        stderr=terminal,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # A background job inherits SIG_IGN.
    ) as process:
        os.close(terminal)
        try:
            shown = b""
            while not re.search(rb"\rtraining \[[# ]+\] +\d+%", shown):
                shown += os.read(screen, 4096)
            process.send_signal(signal.SIGINT)
            while b"nothing was written" not in shown:
                shown += os.read(screen, 4096)
            assert process.wait(timeout=60) == -signal.SIGINT
        finally:
            process.kill()
            os.close(screen)
    assert program.files() == before
