"""save and load, and models that cross between Python and the program."""

import io
import os
import pickle
import subprocess

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import svm
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, Normalizer, StandardScaler

from mercer import SVC, load, read_table, save
from mercer.kernels import Gaussian, Linear, Periodic, Polynomial, Sentropic, Sigmoid


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model"


@pytest.fixture
def program():
    if "MERCER_PROGRAM" not in os.environ:
        pytest.skip("needs the path of the mercer program in MERCER_PROGRAM")

    def run(*arguments):
        done = subprocess.run([os.environ["MERCER_PROGRAM"], *map(str, arguments)], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


@pytest.fixture
def trees(random, tmp_path):
    """A frame with a text column, unequal scales and the target in the middle, and its CSV file."""
    height, soil = random.uniform(0, 3000, 150), random.choice(["clay", "peat", "sand"], 150)
    kind = np.where(soil == "peat", "birch", np.where(height > 1500, "oak", "elm"))
    frame = pd.DataFrame({"height": height, "kind": kind, "soil": soil, "lean": random.normal(size=150)})
    frame.to_csv(tmp_path / "trees.csv", index=False)
    return frame, tmp_path / "trees.csv"


@pytest.mark.parametrize(
    "parameters",
    [
        {"C": np.float64(3), "class_weight": {0: 2.0, 1: 1.0, 2: 0.5}, "break_ties": True},
        {"C": np.inf, "gamma": 1},
        {"kernel": "poly", "degree": 2, "gamma": "auto", "class_weight": "balanced", "decision_function_shape": "ovo"},
        *({"kernel": kernel} for kernel in [Gaussian(1 / 0.7), Linear(), Polynomial(2, 0.1, 1), Sigmoid(0.01, -1)]),
    ],
    ids=str,
)
def test_a_round_trip_keeps_everything(parameters, blobs, path):
    X, y = blobs()
    model = SVC(**parameters).fit(X, y)
    save(model, path)
    loaded = load(str(path))
    assert loaded.get_params() == model.get_params()
    assert_array_equal(loaded.decision_function(X), model.decision_function(X))
    for name in ["support_", "dual_coef_", "class_weight_", "shape_fit_", "n_features_in_", "objective_", "device_"]:
        assert_array_equal(getattr(loaded, name), getattr(model, name), err_msg=name)


@pytest.mark.filterwarnings("ignore:the model gives one class")
@pytest.mark.parametrize(
    "kernel",
    [Gaussian([1e-7, np.inf]), Gaussian(2) * Periodic(1, [3, 1e20]) * Gaussian(5), Sentropic(0.5, root=True)],
    ids=str,
)
def test_a_loaded_kernel_is_the_one_saved(kernel, random, path):
    save(SVC(kernel=kernel).fit(random.uniform(size=(20, 2)), np.arange(20) % 2), path)
    assert load(path).kernel == kernel


@pytest.mark.parametrize(
    "classes",
    [
        np.array([-7, 40], np.int8),
        np.array([-1.0, 1.0]),
        np.array([False, True]),
        np.array(["10", "9"]),
        np.array(["café", "tea"], object),
    ],
    ids=str,
)
def test_labels_keep_their_type(classes, blobs, path):
    X, y = blobs(2)
    model = SVC().fit(X, classes[y])
    save(model, path)
    assert_array_equal(load(path).predict(X), model.predict(X), strict=True)


@pytest.mark.parametrize(
    "scaler",
    [StandardScaler(), StandardScaler(with_mean=False), StandardScaler(with_std=False), MinMaxScaler((-1, 1))],
    ids=str,
)
def test_a_pipelines_scaler_is_stored(scaler, blobs, path):
    X, y = blobs()
    frame = pd.DataFrame(X * [1, 2, 3, 4, 5] + 10, columns=list("abcde"))
    pipeline = make_pipeline(scaler, SVC(kernel="poly", degree=2)).fit(frame, y)
    save(pipeline, path)
    save(load(path), path)
    loaded = pickle.loads(pickle.dumps(load(path)))
    for rows in [frame, frame.to_numpy(), frame[list("edcba")].assign(other=1)]:
        assert_allclose(loaded.decision_function(rows), pipeline.decision_function(frame), atol=1e-9)


def test_a_loaded_model_takes_raw_rows(trees, path):
    frame, csv = trees
    table = read_table(csv, target="kind")
    pipeline = make_pipeline(StandardScaler(), SVC()).fit(table.X, table.y)
    save(pipeline, path, like=table)
    loaded = load(path)
    for rows in [frame, frame.drop(columns="kind").to_numpy(), read_table(csv, like=loaded).X]:
        assert_allclose(loaded.decision_function(rows), pipeline.decision_function(table.X), atol=1e-9)

    odd_row = pd.DataFrame({"height": [np.nan], "soil": ["chalk"], "lean": [0.5]})
    with pytest.warns(UserWarning, match="chalk"), pytest.warns(UserWarning, match="training mean"):
        scores = loaded.decision_function(odd_row)
    assert_allclose(scores, pipeline.decision_function([[frame["height"].mean(), 0, 0, 0, 0.5]]), atol=1e-9)

    with pytest.raises(ValueError, match=r"lacks.*soil"):
        loaded.predict(frame.drop(columns="soil"))
    with pytest.raises(ValueError, match="several columns named 'lean'"):
        loaded.predict(pd.concat([frame, frame["lean"]], axis=1))
    with pytest.raises(ValueError, match=r"'lean' held numbers.*left"):
        loaded.predict(frame.assign(lean="left"))
    with pytest.raises(ValueError, match="2 columns"):
        loaded.predict(np.ones((1, 2)))


def test_a_table_must_have_the_models_order_of_columns(trees, path):
    frame, csv = trees
    model = SVC().fit(frame[["lean", "height"]], frame["kind"])
    with pytest.raises(ValueError, match="in another order"):
        save(model, path, like=read_table(csv, target="kind", ignore="soil"))


def test_a_new_fit_forgets_the_stored_scaling(blobs, path):
    X, y = blobs()
    save(make_pipeline(StandardScaler(), SVC()).fit(X + 50, y), path)
    assert_array_equal(load(path).fit(X, y).predict(X), SVC().fit(X, y).predict(X))


def test_the_programs_model_in_python(program, trees, path):
    frame, csv = trees
    program("train", "svc", csv, "--target", "kind", "--normalize", "standard", "--C", 5, "-o", path)
    model = load(path)
    assert model.C == 5
    assert model.score(frame, frame["kind"]) > 0.95
    predicted = pd.read_csv(io.StringIO(program("predict", path, csv)))["prediction"]
    assert model.predict(frame).tolist() == predicted.tolist()


@pytest.mark.parametrize("labels", [["ash", "elm", "oak"], [-3, 7, 20]], ids=str)
def test_pythons_model_in_the_program(labels, program, blobs, path, tmp_path):
    X, y = blobs()
    frame = pd.DataFrame(10 * X, columns=list("abcde"))
    pipeline = make_pipeline(MinMaxScaler(), SVC()).fit(frame, np.array(labels)[y])
    save(pipeline, path)
    frame[list("edcba")].to_csv(tmp_path / "rows.csv", index=False)
    predicted = pd.read_csv(io.StringIO(program("predict", path, tmp_path / "rows.csv")))["prediction"]
    assert predicted.tolist() == pipeline.predict(frame).tolist()


def test_a_wider_libsvm_file_counts_its_extra_columns(program, path, tmp_path):
    (tmp_path / "train").write_text("1 1:1\n-1 2:1\n")
    (tmp_path / "test").write_text("1 1:1 3:0.5\n")
    program("train", "svc", tmp_path / "train", "--gamma", 1, "-o", path)
    model = load(path)
    expected = svm.SVC(gamma=1).fit(np.eye(2, 3), [1, -1]).decision_function([[1, 0, 0.5]])
    with pytest.warns(UserWarning, match="3 features"):
        table = read_table(tmp_path / "test", like=model)
    assert_allclose(model.decision_function(table.X), expected, atol=1e-6)


def test_what_cannot_be_saved_leaves_no_file(blobs, path):
    X, y = blobs()
    for model, message in [
        (SVC(), "not fitted"),
        (svm.SVC().fit(X, y), "mercer.SVC"),
        (make_pipeline(Normalizer(), SVC()).fit(X, y), "the Pipeline's step 'normalizer'.*StandardScaler"),
        (make_pipeline(MinMaxScaler(), StandardScaler(), SVC()).fit(X, y), "step 'standardscaler'.*one scaling"),
        (make_pipeline(MinMaxScaler(clip=True), SVC()).fit(X, y), "does not clip"),
    ]:
        with pytest.raises(ValueError, match=message):
            save(model, path)
    with pytest.raises(FileNotFoundError):
        save(SVC().fit(X, y), path / "no folder")
    assert not list(path.parent.iterdir())


def test_a_missing_or_damaged_file_is_refused(blobs, path):
    with pytest.raises(FileNotFoundError):
        load(path)
    save(SVC().fit(*blobs()), path)
    content = bytearray(path.read_bytes())
    content[-1] ^= 1
    path.write_bytes(content)
    with pytest.raises(ValueError, match="damaged"):
        load(path)
