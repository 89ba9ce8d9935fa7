"""The networks from the shell, against the Python estimators and scikit-learn."""

import io
import xml.etree.ElementTree as ElementTree

import numpy as np
import pandas as pd
import pytest
import sklearn.neural_network
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.datasets import load_diabetes, load_digits

import mercer

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def predictions(program, *arguments):
    return pd.read_csv(io.StringIO(program.run("predict", *arguments).stdout))


def test_a_classifier_is_scikit_learns(program, iris, device):
    options = "--hidden-layer-sizes 8,5 --activation tanh --solver sgd --batch-size 16 --max-iter 20 --seed 4"
    summary = program.json("train", "mlp-classifier", "iris.csv", *options.split(), "--device", device, "-o", "net")
    assert (summary["hidden_layer_sizes"], summary["weights"], summary["iterations"]) == ([8, 5], 103, 20)
    X = iris.drop(columns="species")
    theirs = sklearn.neural_network.MLPClassifier((8, 5), "tanh", solver="sgd", batch_size=16, max_iter=20)
    theirs.set_params(random_state=4).fit(X, iris["species"])
    found = predictions(program, "net", "iris.csv", "--proba")
    assert found["prediction"].tolist() == theirs.predict(X).tolist()
    assert_allclose(found.filter(like="proba_"), theirs.predict_proba(X), atol=1e-8)


def test_a_regressor_answers_and_trains_on_in_the_files_units(program):
    frame = load_diabetes(as_frame=True).frame
    frame.to_csv(program.folder / "d.csv", index=False)
    summary = program.json("train", "mlp-regressor", "d.csv", "--normalize", "standard", "--test", "d.csv", "-o", "net")
    assert summary["r2"] > 0.6
    model = mercer.load(program.folder / "net")
    assert_allclose(predictions(program, "net", "d.csv")["prediction"], model.predict(frame), rtol=1e-9)
    assert model.partial_fit(frame, frame["target"]).loss_ == pytest.approx(summary["loss"], rel=0.02)


def test_the_stored_parameters_repeat_a_convolutional_fit(program, device):
    X, y = load_digits(return_X_y=True)
    X, y = X[:300] / 16, y[:300]
    np.savetxt(program.folder / "digits.csv", np.column_stack([X, y]), delimiter=",")
    options = (
        "--conv-layers 4:3:1,6:2:2 --hidden-layer-sizes none --image-shape 8x4x2 --augment elastic --elastic-factor 3 "
        "--loss squared_error --class-weight 3:2 --learning-rate step --decay-every 2 --max-iter 4 --early-stopping"
    )
    summary = program.json(
        "train", "convnet", "digits.csv", *options.split(), "--device", device, "-o", "net", "--plot", "loss.svg"
    )
    assert (summary["kind"], summary["image_shape"]) == ("convnet", [8, 4, 2])
    loaded = mercer.load(program.folder / "net")
    assert_allclose(loaded.predict_proba(X), clone(loaded).fit(X, y).predict_proba(X), rtol=1e-8)
    texts = "".join(ElementTree.parse(program.folder / "loss.svg").getroot().itertext())
    assert all(words in texts for words in ("epoch", "training loss", "held-out error rate"))


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("mlp-classifier --momentum 1.5", 2, "momentum must be from 0 to 1"),
        ("mlp-classifier --hidden-layer-sizes 5,,3", 2, "--hidden-layer-sizes"),
        ("mlp-classifier --solver lbfgs --augment affine", 2, "take sgd or adam"),
        ("convnet --conv-layers 5:5", 2, "or MAPS:SIZE:STRIDE, not '5:5'"),
        ("convnet --image-shape 3,3", 1, "but X has 4 features"),
        ("mlp-regressor --target 1 --loss poisson", 2, "add --normalize-y no"),
        ("mlp-regressor --target 1 --solver sgd --learning-rate-init 10", 1, "training diverged"),
    ],
)
def test_a_fit_that_cannot_work_says_why(program, iris, arguments, status, message):
    kind, *options = arguments.split()
    assert message in program.fails("train", kind, "iris.csv", *options, "-o", "net", status=status)


def test_a_model_of_several_targets_is_pointed_to_python(program, iris):
    X = iris.to_numpy()[:, :4].astype(float)
    mercer.save(mercer.MLPRegressor(max_iter=1).fit(X, X[:, :2]), program.folder / "net")
    assert "2 targets, and the program takes one" in program.fails("predict", "net", "iris.csv")


@pytest.mark.parametrize(
    ("arguments", "hints"), [("mlp-classifier", True), ("mlp-classifier --augment affine", False), ("convnet", False)]
)
def test_pixels_draw_no_hint_at_scaling(program, arguments, hints):
    program.write("pixels.csv", "0,0,255,9,a\n1,200,0,80,b\n0,30,90,0,a\n")
    kind, *options = arguments.split()
    assert ("drowns" in program.run("train", kind, "pixels.csv", *options).stderr) == hints
