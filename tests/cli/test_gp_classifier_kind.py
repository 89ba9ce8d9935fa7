"""train gp-classifier."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.gaussian_process.kernels import RBF, ConstantKernel

import mercer


def test_it_learns_in_the_files_units(program, device):
    random = np.random.default_rng(0)
    X = pd.DataFrame({"day": random.uniform(5000, 5600, 200), "other": random.normal(size=200)})
    y = np.where(3 * np.sin(X["day"] / 50) + random.logistic(size=200) > 0, "wet", "dry")
    X.assign(weather=y).to_csv(program.folder / "rows.csv", index=False)
    program.run("train", "gp-classifier", "rows.csv", "--device", device, "-o", "model")
    found = pd.read_csv(io.StringIO(program.run("predict", "model", "rows.csv", "--proba", "--device", device).stdout))

    loaded = mercer.load(program.folder / "model")
    scales = loaded.kernel_.kernel.scale
    assert 30 < scales[0] < 200
    assert scales[1] > 3
    theirs = GaussianProcessClassifier(ConstantKernel(loaded.kernel_.factor) * RBF(scales), optimizer=None).fit(X, y)
    assert_array_equal(found["prediction"], theirs.predict(X))
    assert_allclose(found[["proba_dry", "proba_wet"]], theirs.predict_proba(X), atol=1e-3)
    assert loaded.log_marginal_likelihood(theirs.kernel_.theta) == pytest.approx(
        theirs.log_marginal_likelihood_value_, abs=1e-3
    )


@pytest.mark.usefixtures("iris")
def test_one_vs_one_is_scored_but_gives_no_probabilities(program):
    options = ["--multi-class", "one_vs_one", "--optimizer", "none", "--holdout", 0.3]
    summary = program.json("train", "gp-classifier", "iris.csv", *options, "-o", "model")
    assert summary["accuracy"] > 0.85
    assert len(summary["kernel"]) == 3
    assert "one_vs_rest" in program.run("predict", "model", "iris.csv", "--proba", status=2).stderr
