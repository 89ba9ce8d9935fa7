"""Where the records are, and how the program's answers are read."""

import subprocess
from pathlib import Path

import numpy as np
from every_model import predictions_in

import mercer

INTERFACE = Path(__file__).with_name("interface.txt")
FIXTURES = Path(__file__).with_name("fixtures")


def predict_with_program(program, model, csv):
    done = subprocess.run([program, "predict", model, "-"], input=csv, capture_output=True, text=True, check=True)
    return predictions_in(done.stdout)


def checkpointed_fit(name, checkpoint):
    """The model and its rows, which are whole numbers so that every machine has the same bits."""
    X = np.arange(120).reshape(40, 3) ** 2 % 17.0
    y = X[:, 0] - X[:, 1] // 2
    model, target = {
        "NuSVC": (mercer.NuSVC(gamma=0.02), y > 3),
        "GaussianProcessRegressor": (mercer.GaussianProcessRegressor(alpha=1), y),
        "MLPRegressor": (
            mercer.MLPRegressor(hidden_layer_sizes=4, max_iter=3, learning_rate="cosine", random_state=0),
            y + 1000,
        ),
    }[name]
    return model.set_params(device="cpu").fit(X, target, checkpoint=checkpoint and (checkpoint, 0)), X
