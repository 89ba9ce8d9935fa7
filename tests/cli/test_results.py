"""The program's answers against LIBSVM, scikit-learn and published values."""

import gzip
import os
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import dump_svmlight_file, load_digits
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC


def predictions(program, *arguments, **options):
    header, *rows = program.run("predict", *arguments, **options).stdout.splitlines()
    assert header == "prediction"
    return rows


def dump(program, name, x, y):
    dump_svmlight_file(x, y, str(program.folder / name), zero_based=False)
    return name


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("--gamma auto", ""),
        ("--kernel linear --C 0.1", "-t 0 -c 0.1"),
        ("--kernel poly --degree 2 --gamma 0.05 --coef0 1", "-t 1 -d 2 -g 0.05 -r 1"),
        ("--kernel sigmoid --gamma 0.01 --coef0 -0.5 --C 10", "-t 3 -g 0.01 -r -0.5 -c 10"),
        ("--kernel gaussian(2)", "-g 0.125"),
        ("--gamma 0.1 --class-weight -1:0.2,+1:5", "-g 0.1 -w-1 0.2 -w1 5"),
    ],
)
def test_options_mean_what_they_do_in_libsvm(program, libsvm, device, ours, theirs):
    x, y = load_digits(return_X_y=True)
    dump(program, "train", x[:600] / 16, y[:600] % 3 - 1)
    dump(program, "test", x[600:900] / 16, y[600:900] % 3 - 1)
    log = libsvm("svm-train", "-e", 1e-5, *theirs.split(), "train", "theirs")
    libsvm("svm-predict", "test", "theirs", "expected")

    result = program.json("train", "svc", "train", "-o", "ours", "--tol", 1e-5, "--device", device, *ours.split())
    assert result["objective"] == pytest.approx(sum(map(float, re.findall(r"obj = (\S+),", log))), rel=1e-5)
    assert predictions(program, "ours", "test", "--device", device) == (program.folder / "expected").read_text().split()


def test_a_narrower_or_wider_test_file_predicts_as_in_libsvm(program, libsvm):
    random = np.random.default_rng(0)
    x = random.normal(size=(400, 5))
    y = (np.hypot(x[:, 0], x[:, 1]) < 1).astype(int)
    dump(program, "train", x[:200, :3], y[:200])
    libsvm("svm-train", "-e", 1e-6, "-g", 1, "train", "theirs")
    program.run("train", "svc", "train", "--tol", 1e-6, "--gamma", 1, "-o", "ours")

    answers = {}
    for width in (2, 3, 5):
        libsvm("svm-predict", dump(program, "test", x[200:, :width], y[200:]), "theirs", "expected")
        answers[width] = predictions(program, "ours", "test")
        assert answers[width] == (program.folder / "expected").read_text().split()
    assert answers[5] != answers[3]


@pytest.mark.parametrize(("normalize", "scaler"), [("standard", StandardScaler()), ("range", MinMaxScaler())])
def test_a_model_scales_raw_rows_as_a_pipeline_does(program, iris, normalize, scaler):
    training = iris.iloc[30:]
    training.to_csv(program.folder / "train.csv", index=False)
    iris.iloc[:, [3, 1, 0, 2]].to_csv(program.folder / "new.csv", index=False, sep=";")
    reference = make_pipeline(scaler, SVC(class_weight="balanced", tol=1e-6)).fit(
        training.iloc[:, :4], training.species
    )
    expected = reference.predict(iris.iloc[:, :4])

    options = ["--normalize", normalize, "--class-weight", "balanced", "--tol", 1e-6]
    result = program.json("train", "svc", "train.csv", "-o", "model", "--test", "iris.csv", *options)
    assert result["support_vectors"] == reference[-1].n_support_.sum()
    assert predictions(program, "model", "new.csv") == list(expected)
    assert (
        result["accuracy"]
        == program.json("score", "model", "iris.csv")["accuracy"]
        == (expected == iris.species).mean()
    )


def test_heart_scale(program, data, device):
    result = program.json("train", "svc", data / "libsvm/heart_scale", "--gamma", "auto", "--device", device)
    assert result["objective"] == pytest.approx(-100.877288, rel=1e-4)
    assert result["support_vectors"] == pytest.approx(132, abs=1)
    assert (result["rows"], result["features"]) == (270, 13)
    assert result["device"].startswith(device)


def test_svmguide1(program, data, libsvm, device):
    for name in ("svmguide1", "svmguide1.t"):
        (program.folder / name).write_bytes(gzip.decompress((data / f"libsvm/{name}.gz").read_bytes()))
    program.write("scaled", libsvm("svm-scale", "svmguide1"))
    objective = float(re.search(r"obj = (\S+),", libsvm("svm-train", "-c", 2, "-g", 2, "scaled", "theirs"))[1])

    # svm-scale maps to -1..1, which is twice as wide as our range, so its gamma of 2 is our 8.
    options = ["--normalize", "range", "--C", 2, "--gamma", 8, "--device", device]
    result = program.json("train", "svc", "svmguide1", "--test", "svmguide1.t", *options)
    assert result["objective"] == pytest.approx(objective, rel=1e-4)
    assert result["accuracy"] == pytest.approx(0.96875, abs=0.0005)


def test_letter(program, data, device):
    table = pd.read_csv(data / "tables/letter.csv.gz")
    table[table.index % 10 != 9].to_csv(program.folder / "train.csv", index=False)
    table[table.index % 10 == 9].to_csv(program.folder / "test.csv", index=False)
    options = ["--target", 1, "--normalize", "standard", "--C", 10, "--gamma", 0.25, "--device", device]
    result = program.json("train", "svc", "train.csv", "--test", "test.csv", *options)
    assert result["accuracy"] == pytest.approx(0.9745, abs=0.0005)


def test_a9a_whose_test_file_is_narrower(program, data, device):
    options = ["--test", data / "libsvm/a9a.t.gz", "--gamma", 0.05, "--dtype", "float32", "--device", device]
    result = program.json("train", "svc", data / "libsvm/a9a.gz", *options)
    assert result["accuracy"] == pytest.approx(0.8509, abs=0.0005)


def test_the_first_rows_of_mnist(program, data):
    def read(name, header):
        return np.frombuffer(gzip.decompress((data / "mnist" / name).read_bytes()), np.uint8, offset=header)

    x, y = (
        read("t10k-images-idx3-ubyte.gz", 16).reshape(-1, 784)[:800] / 255,
        read("t10k-labels-idx1-ubyte.gz", 8)[:800],
    )
    expected = SVC(C=10, gamma=0.02, tol=1e-4).fit(x[:400], y[:400]).predict(x)

    images = data / "mnist/t10k-images-idx3-ubyte.gz"
    result = program.run(
        "train", "svc", images, "--max-rows", 400, "--C", 10, "--gamma", 0.02, "--tol", 1e-4, "-o", "model"
    )
    assert result.stderr == ""
    assert predictions(program, "model", images, "--max-rows", 800) == list(map(str, expected))


@pytest.mark.gpu
def test_a_gpu_model_predicts_the_same_where_there_is_no_gpu(program, gpu):
    dump(program, "digits", *load_digits(return_X_y=True))
    program.run("train", "svc", "digits", "--max-rows", 1000, "--device", gpu, "-o", "model")
    without_gpu = {**os.environ, "CUDA_VISIBLE_DEVICES": "", "MERCER_DEVICE": "cpu"}
    assert program.json("devices", env=without_gpu)["why_no_gpu"]
    assert predictions(program, "model", "digits", env=without_gpu) == predictions(
        program, "model", "digits", "--device", gpu
    )


def test_a_holdout_follows_its_seed_and_teaches_the_encoding_nothing(program):
    # Each row has its own bit, so the training mean shows which rows were trained on.
    program.write("bits.csv", "x,y\n" + "".join(f"{2**row},{row % 2}\n" for row in range(20)))

    def training_rows(*options):
        result = program.json("train", "svc", "bits.csv", "--holdout", 0.2, "-o", "model", *options)
        assert (result["rows"], result["test_rows"]) == (16, 4)
        return round(program.json("inspect", "model")["columns"][0]["mean"] * 16)

    assert training_rows().bit_count() == 16
    assert training_rows() == training_rows("--seed", 0) != training_rows("--seed", 1)
