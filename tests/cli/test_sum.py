import io

import numpy as np
import pandas as pd
import pytest
import reference
from numpy.testing import assert_allclose

from mercer.kernels import Absdiff, Epanechnikov, Gaussian, Linear, Matern, Periodic, Sentropic, Tophat


@pytest.fixture
def sources(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).uniform(size=(60, 4)), columns=["x", "mass", "y", "charge"])
    frame.to_csv(tmp_path / "sources.csv", index=False)
    return frame


@pytest.fixture
def targets(tmp_path):
    """Its columns are in another order, and one is not a feature."""
    frame = pd.DataFrame(np.random.default_rng(1).uniform(size=(7, 2)), columns=["y", "x"]).assign(id=list("abcdefg"))
    frame.to_csv(tmp_path / "targets.csv", index=False)
    return frame


def table(program, *arguments, **options):
    return pd.read_csv(io.StringIO(program.run("sum", *arguments, **options).stdout))


BOTH = ("sources.csv", "targets.csv")
XY = ["x", "y"]


@pytest.mark.parametrize(
    ("options", "kernel"),
    [
        ([], Gaussian()),
        (["--scale", "0.5"], Gaussian(0.5)),
        (["--kernel", "matern", "--scale", "0.5,2"], Matern([0.5, 2])),
        (["--kernel", "epanechnikov", "--scale", "0.9"], Epanechnikov(0.9)),
        (["--kernel", "tophat", "--scale", "0.7"], Tophat(0.7)),
        (["--kernel", "absdiff", "--scale", "0.5"], Absdiff(0.5)),
        (["--kernel", "sentropic(2, root=true)"], Sentropic(2, root=True)),
        (
            ["--kernel", "linear + 2*gaussian(3)*periodic(period=0.4)"],
            Linear() + 2 * Gaussian(3) * Periodic(period=0.4),
        ),
    ],
    ids=str,
)
def test_sums_match_numpy(program, sources, targets, options, kernel, device):
    result = table(program, *BOTH, "--weights", "mass", "--ignore", "charge", "--device", device, *options)
    assert list(result) == ["sum"]
    assert_allclose(result["sum"], reference.kernel_matrix(kernel, targets[XY], sources[XY]) @ sources.mass, 1e-11)


def test_without_targets_or_weights_every_column_is_a_feature(program, sources):
    result = table(program, "-", input=sources.to_csv(index=False))
    assert_allclose(result["sum"], reference.kernel_matrix(Gaussian(), sources, sources).sum(axis=1), 1e-11)


def test_several_weights_and_kept_columns(program, sources, targets):
    result = table(program, *BOTH, "--weights", "charge,mass", "--keep", "id")
    assert list(result) == ["sum_charge", "sum_mass", "id"]
    assert list(result.id) == list(targets.id)
    expected = reference.kernel_matrix(Gaussian(), targets[XY], sources[XY]) @ sources[["charge", "mass"]].to_numpy()
    assert_allclose(result.iloc[:, :2], expected, 1e-11)


def test_gradient(program, sources, targets, device):
    result = table(program, *BOTH, "--weights", "mass,charge", "--gradient", "--device", device)
    assert list(result) == ["gradient_mass_x", "gradient_mass_y", "gradient_charge_x", "gradient_charge_y"]
    slopes = reference.finite_differences(Gaussian(), targets[XY], sources[XY], 1e-4)
    assert_allclose(result, np.einsum("jik,ir->jrk", slopes, sources[["mass", "charge"]]).reshape(7, 4), atol=1e-8)


def test_log_does_not_underflow(program, device):
    files = program.write("near.csv", "x\n0\n"), program.write("far.csv", "x\n100\n")
    assert table(program, *files, "--log", "--device", device).log_sum.tolist() == pytest.approx([-5000])
    assert program.run("sum", *files, "--log", "--kernel", "tophat").stdout == "log_sum\n-inf\n"


def test_a_file_and_a_summary(program, sources, targets, tmp_path):
    options = "--columns", "x,y", "--dtype", "float32", "--tol", 1e-3, "--device", "cpu"
    summary = program.json("sum", *BOTH, *options, "-o", "out.csv")
    assert summary.pop("seconds") >= 0
    assert summary == {"rows": 7, "sources": 60, "features": 2, "kernel": "gaussian(scale=1)", "device": "cpu"}
    expected = reference.kernel_matrix(Gaussian(), targets[XY], sources[XY]).sum(axis=1)
    assert_allclose(pd.read_csv(tmp_path / "out.csv")["sum"], expected, atol=1e-3 * expected.max())


def test_targets_in_libsvm_text_may_be_wider(program):
    files = program.write("sources", "0 1:1\n0 1:2\n"), program.write("targets", "0 1:1 3:2\n")
    assert_allclose(table(program, *files)["sum"], [np.exp(-2) + np.exp(-2.5)])


def test_a_spare_column_of_targets_is_not_left_out_in_silence(program):
    result = program.run("sum", program.write("sources", "1,2\n"), program.write("targets", "1,2,3\n"))
    assert result.stdout == "sum\n1\n"
    assert "targets: column 3 is left out" in result.stderr


def test_weights_take_the_decimal_mark_that_the_features_show(program):
    sources = program.write("sources.csv", "x\tmass\n0,5\t1,250\n0,5\t2,500\n")
    assert table(program, sources, "--weights", "mass")["sum"].tolist() == pytest.approx([3.75, 3.75])


@pytest.mark.gpu
def test_a_list_of_gpus(program, sources, gpu):
    result = table(program, "sources.csv", "--device", "cuda:0,0")
    assert_allclose(result["sum"], reference.kernel_matrix(Gaussian(), sources, sources).sum(axis=1), 1e-11)


@pytest.mark.usefixtures("sources", "targets")
@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("", 2, "SOURCES is required"),
        ("sources.csv --kernel gausian", 2, "choose from"),
        ("sources.csv --kernel gaussian(2) --scale 1", 2, "an expression holds its own"),
        ("sources.csv --kernel linear --scale 1", 2, "the form is linear()"),
        ("sources.csv --scale 1,x", 2, "--scale: 'x' is not a number"),
        ("sources.csv --tol -1", 2, "--tol"),
        ("sources.csv --gradient --log", 2, "not both"),
        ("sources.csv --log --tol 0.1", 2, "plain sums"),
        ("sources.csv --json", 2, "needs -o"),
        ("sources.csv targets.csv -o targets.csv", 2, "would overwrite"),
        ("sources.csv --weights mas", 1, "did you mean 'mass'?"),
        ("targets.csv --weights x,id", 1, "columns of numbers"),
        ("sources.csv targets.csv -o out.csv", 1, "a column named 'mass'"),
        ("sources.csv --scale 1,2 -o out.csv", 1, "features"),
        ("sources.csv --kernel tophat --gradient", 1, "tophat"),
    ],
)
def test_failures(program, arguments, status, message):
    assert message in program.fails("sum", *arguments.split(), status=status)


@pytest.mark.usefixtures("iris")
@pytest.mark.parametrize("name", ["matern", "absdiff", "sentropic"])
def test_svc_takes_the_same_names(program, name):
    summary = program.json("train", "svc", "iris.csv", "--kernel", name, "--test", "iris.csv")
    assert summary["kernel"].startswith(name)
    assert summary["accuracy"] > 0.95
