"""train kernel-pca, and predict's columns of components."""

import io

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose
from sklearn.decomposition import KernelPCA
from sklearn.preprocessing import scale


def test_predict_writes_scikit_learns_components(program, iris, device):
    options = "--target", "species", "--n-components", 3, "--device", device
    summary = program.json("train", "kernel-pca", "iris.csv", *options, "-o", "model")
    X = scale(iris.drop(columns="species"))
    expected = KernelPCA(3, kernel="rbf").fit(X)
    assert_allclose(summary["eigenvalues"], expected.eigenvalues_, rtol=1e-5)
    found = pd.read_csv(io.StringIO(program.run("predict", "model", "iris.csv", "--keep", "species").stdout))
    assert list(found) == ["component_1", "component_2", "component_3", "species"]
    assert_allclose(found.iloc[:, :3], expected.transform(X), atol=1e-5)


def test_a_given_gamma_is_in_the_files_units(program, iris):
    summary = program.json("train", "kernel-pca", "iris.csv", "--target", "species", "--gamma", 0.3)
    expected = KernelPCA(2, kernel="rbf", gamma=0.3).fit(iris.drop(columns="species"))
    assert_allclose(summary["eigenvalues"], expected.eigenvalues_, rtol=1e-5)


def test_a_precomputed_kernel_is_a_square_table(program):
    X = np.random.default_rng(0).normal(size=(30, 3))
    np.save(program.folder / "kernel.npy", X @ X.T)
    program.run("train", "kernel-pca", "kernel.npy", "--kernel", "precomputed", "--n-components", "none", "-o", "model")
    found = pd.read_csv(io.StringIO(program.run("predict", "model", "kernel.npy").stdout))
    assert_allclose(found, KernelPCA(3).fit_transform(X), atol=1e-9)


def test_it_has_no_score(program, iris):
    train = "train", "kernel-pca", "iris.csv", "--target", "species"
    program.run(*train, "-o", "model")
    assert "has no score" in program.fails(*train, "--holdout", 0.2, status=2)
    assert "has no score" in program.fails("score", "model", "iris.csv", status=2)
    assert "kernel-pca" not in program.run("tune", "--help").stdout
