"""LIBSVM's objective and test accuracy on public data, which scikit-learn and pandas read.

Each objective is the sum of the `obj` lines that LIBSVM 3.24's `svm-train -c C -g GAMMA` prints for the same rows.
"""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_svmlight_files
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from mercer import SVC

pytestmark = pytest.mark.parametrize("dtype", [np.float32, np.float64])


def read_libsvm(*paths):
    arrays = load_svmlight_files([str(path) for path in paths])
    return [array.toarray() if array.ndim == 2 else array for array in arrays]


def test_heart_scale(data_file, dtype, device):
    X, y = read_libsvm(data_file("libsvm/heart_scale"))
    model = SVC(gamma="auto", device=device).fit(X.astype(dtype), y)
    assert model.objective_.sum() == pytest.approx(-100.877288, rel=1e-4)
    assert model.intercept_[0] == pytest.approx(-0.424462, abs=2e-3)
    assert len(model.support_) == pytest.approx(132, abs=1)


def test_svmguide1(data_file, dtype, device):
    X, y, X_test, y_test = read_libsvm(data_file("libsvm/svmguide1.gz"), data_file("libsvm/svmguide1.t.gz"))
    scale = MinMaxScaler((-1, 1)).fit(X).transform
    model = SVC(C=2, gamma=2, device=device).fit(scale(X).astype(dtype), y)
    assert model.objective_.sum() == pytest.approx(-595.595777, rel=1e-4)
    assert model.score(scale(X_test).astype(dtype), y_test) == pytest.approx(0.96875, abs=5e-4)


def test_letter(data_file, dtype, device):
    table = pd.read_csv(data_file("tables/letter.csv.gz"))
    X, y = table.iloc[:, 1:].to_numpy(float), table.iloc[:, 0].to_numpy()
    held_out = np.arange(len(y)) % 10 == 9
    X = StandardScaler().fit(X[~held_out]).transform(X).astype(dtype)
    model = SVC(C=10, gamma=0.25, device=device).fit(X[~held_out], y[~held_out])
    assert model.objective_.sum() == pytest.approx(-21186.140859, rel=1e-4)
    assert model.score(X[held_out], y[held_out]) == pytest.approx(0.9745, abs=5e-4)


def test_a9a(data_file, dtype, device):
    X, y, X_test, y_test = read_libsvm(data_file("libsvm/a9a.gz"), data_file("libsvm/a9a.t.gz"))
    model = SVC(C=1, gamma=0.05, device=device).fit(X.astype(dtype), y)
    assert model.objective_.sum() == pytest.approx(-10725.850863, rel=1e-4)
    assert model.score(X_test.astype(dtype), y_test) == pytest.approx(0.8509, abs=5e-4)
