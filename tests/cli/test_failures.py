"""A failure gives one message and the right status, and changes no file."""

import os
import re
import resource
import signal
import subprocess

import numpy as np
import pytest
from every_model import KINDS, noise, rows, train_command

every_kind = pytest.mark.parametrize("kind", KINDS)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 1:1\n2 1:nan\n", "bad:2: index 1: 'nan' is not a finite number"),
        ("1 1:1\n2 1:inf\n", "bad:2: index 1: 'inf' is not a finite number"),
        ("1 1:1\n2 4294967297:1\n", "bad:2: index '4294967297'"),
        ("1.2 1:1\n1.7 1:2\n", "bad:1: 1.2 is not a class"),
        ("a,y\n1,0\n2,1\nx,1\n", "bad:4: column 'a': 'x' is not a number"),
        ("a,y\n1,cat\n2,cat\n", "bad: every training row has the label 'cat'"),
        ("", "bad: the file is empty"),
    ],
)
def test_bad_data_leaves_the_old_model_whole(program, text, message):
    program.write("model", "the old model")
    assert message in program.fails("train", "svc", program.write("bad", text), "-o", "model")


def test_a_bad_line_leaves_no_predictions(program):
    program.run("train", "svc", program.write("good", "1 1:1\n2 1:2\n"), "-o", "model")
    program.write("bad", "1 1:1\n" * 5000 + "1 1:x\n")
    assert "bad:5001:" in program.fails("predict", "model", "bad", "-o", "out.csv")
    assert "bad:5001:" in program.fails("predict", "model", "bad")
    assert "bad:5001:" in program.fails("train", "svc", "good", "--test", "bad", "-o", "other")


@pytest.mark.usefixtures("iris")
def test_missing_files_and_columns(program):
    program.run("train", "svc", "iris.csv", "-o", "model")
    assert "absent: cannot read: No such file" in program.fails("train", "svc", "absent", "-o", "other")
    assert "absent: cannot read: No such file" in program.fails("predict", "absent", "iris.csv")
    assert "iris.csv: this is not a Mercer model" in program.fails("predict", "iris.csv", "model")
    assert "did you mean 'species'?" in program.fails("train", "svc", "iris.csv", "--target", "specie")
    assert "did you mean 'setosa'?" in program.fails("train", "svc", "iris.csv", "--class-weight", "setossa:2")
    assert "no column 'species'" in program.fails("score", "model", program.write("bare.csv", "5,3,1,0.2\n"))
    assert "none to test on" in program.fails("train", "svc", "iris.csv", "--holdout", 0.001)


def test_a_missing_gpu_and_an_unwritable_path_are_found_before_the_data_is_read(program):
    without_gpu = {**os.environ, "CUDA_VISIBLE_DEVICES": ""}
    why = program.json("devices", env=without_gpu)["why_no_gpu"]
    assert why in program.fails("train", "svc", "absent", "--device", "cuda", "-o", "model", env=without_gpu)
    assert "nowhere/model: cannot write" in program.fails("train", "svc", "absent", "-o", "nowhere/model")


def test_a_dense_table_beyond_the_memory_limit_is_refused_with_its_size(program):
    def limit_memory():
        resource.setrlimit(resource.RLIMIT_AS, (2 * 10**9, 2 * 10**9))

    program.write("wide", "1 1:1\n" * 9999 + "2 1355191:1\n")
    message = program.fails("train", "svc", "wide", "--normalize", "range", "--device", "cpu", preexec_fn=limit_memory)
    assert "wide:10000: with index 1355191" in message
    assert "needs 109.1 GB of memory, and there is 2.0 GB" in message


@pytest.mark.usefixtures("iris")
def test_a_full_disk_is_a_failure(program):
    program.run("train", "svc", "iris.csv", "-o", "model")
    assert "No space left" in program.fails("predict", "model", "iris.csv", "-o", "/dev/full")


@pytest.mark.usefixtures("iris")
def test_a_full_file_system_keeps_its_old_model(program):
    def on_small_disk(script):
        mount = "mount -t tmpfs -o size=4k tmpfs disk && "
        command = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount + script, program.path]
        return subprocess.run(command, cwd=program.folder, capture_output=True, text=True)

    (program.folder / "disk").mkdir()
    if on_small_disk("true").returncode != 0:
        pytest.skip("needs to mount a file system in a namespace of its own")
    result = on_small_disk(
        'echo old >disk/model; "$0" train svc iris.csv -o disk/model; echo $?; ls -A disk; cat disk/*'
    )
    assert result.stderr == "mercer: error: disk/model: cannot write: No space left on device\n"
    assert result.stdout.split() == ["1", "model", "old"]


def test_the_program_has_the_kinds_of_the_package(program):
    listed = program.run("train", "--help").stdout.lower().partition("subcommands:")[2]
    assert sorted(re.findall(r"^  (\S+)", listed, re.M)) == list(KINDS)


@pytest.fixture
def train(kind, program):
    """The arguments that made the file "model", which is there."""
    np.save(program.folder / "rows.npy", np.column_stack(rows(KINDS[kind], 60)))
    arguments = [*train_command(kind, "rows.npy"), "-o", "model"]
    program.run(*arguments)
    return arguments


def stop_writes_at(size, signal_action):
    """A write past that size fails if SIGXFSZ is ignored, and otherwise kills the program."""

    def limit():
        signal.signal(signal.SIGXFSZ, signal_action)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    return limit


@every_kind
@pytest.mark.parametrize(
    ("action", "status"), [(signal.SIG_IGN, 1), (signal.SIG_DFL, -signal.SIGXFSZ)], ids=["full", "kill"]
)
def test_a_full_disk_or_a_kill_leaves_the_old_file_and_no_other(program, train, action, status):
    predict = ["predict", "model", "rows.npy", "-o", "answers"]
    program.run(*predict)
    before = program.files()
    for command, output in [(train, "model"), (predict, "answers")]:
        result = program.run(*command, status=status, preexec_fn=stop_writes_at(len(before[output]) // 2, action))
        assert status < 0 or result.stderr.endswith(f"{output}: cannot write: File too large\n")
        assert program.files() == before


@every_kind
@pytest.mark.usefixtures("train")
def test_a_cut_or_altered_model_is_refused(program):
    whole = program.files()["model"]
    cases = {
        whole[:100]: "it is cut short",
        whole[:-1]: "it is cut short",
        whole + b"\0": "it has stray bytes",
        whole[:-1] + bytes([whole[-1] ^ 1]): "its checksum does not match",
    }
    for damaged, reason in cases.items():
        (program.folder / "model").write_bytes(damaged)
        message = program.fails("predict", "model", "rows.npy", "-o", "answers")
        assert f"model: the model file is damaged: {reason}" in message


def stop_a_hang():
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # A background job inherits SIG_IGN.
    signal.alarm(300)


@every_kind
def test_ctrl_c_ends_training_and_leaves_the_old_model(program, kind, device):
    np.save(program.folder / "noise.npy", np.column_stack(noise(KINDS[kind])))
    program.write("model", "the old model")
    with subprocess.Popen(
        program.command(
            *train_command(kind, "noise.npy", endless=True), "-o", "model", "--verbose", "--device", device
        ),
        cwd=program.folder,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=stop_a_hang,
    ) as process:
        assert any("% after" in line for line in process.stderr)
        process.send_signal(signal.SIGINT)
        assert process.stderr.read().endswith("mercer: interrupted: nothing was written\n")
    assert process.returncode == -signal.SIGINT
    (program.folder / "noise.npy").unlink()
    assert program.files() == {"model": b"the old model"}


@pytest.mark.usefixtures("iris")
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "needs one of: train, tune, predict"),
        ("trian", "did you mean 'train'?"),
        ("train", "needs one of: svc"),
        ("train svm iris.csv", "did you mean 'svc'?"),
        ("train svc", "DATA is required"),
        ("train svc iris.csv model", "no room for the argument 'model'"),
        ("train svc --gama 0.1 iris.csv", "did you mean '--gamma'?"),
        ("train svc iris.csv --max_iter=5", "did you mean '--max-iter'?"),
        ("train svc iris.csv --C 0", "--C must be positive, not 0"),
        ("train svc iris.csv --C 0,5", "--C must be a number, not [0, 5]"),
        ("train svc iris.csv --gamma nan", "--gamma must be finite and not negative, not nan"),
        ("train svc iris.csv --kernel rfb", "did you mean 'rbf'?"),
        ("train svc iris.csv --kernel gaussian(2) --gamma 1", "an expression holds its own arguments"),
        ("train svc iris.csv --normalize standardize", "did you mean 'standard'?"),
        ("train svc iris.csv --max-memory lots", "--max-memory: "),
        ("train svc iris.csv --device gpu", "cuda"),
        ("train svc iris.csv --holdout 10", "below 1"),
        ("train svc iris.csv --holdout 0.1 --test iris.csv", "not both"),
        ("train svc - --test -", "only one file"),
        ("train svc iris.csv -o ./iris.csv", "would overwrite the input"),
        ("train mean-shift absent --seeds iris.csv -o iris.csv", "would overwrite the input"),
        ("train mean-shift absent --seeds iris.csv --plot iris.csv", "would overwrite the input"),
        ("train mean-shift - --seeds -", "only one file"),
        ("predict model absent --labels iris.csv -o iris.csv", "would overwrite the input"),
        ("predict model iris.csv --json", "needs -o"),
    ],
)
def test_wrong_usage(program, arguments, message):
    assert message in program.fails(*arguments.split(), status=2)
