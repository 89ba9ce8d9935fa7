"""Files as their users published them, and models that cross between the shell and Python."""

import io
import subprocess

import numpy as np
import pandas as pd
import pytest

import mercer

# The rows, the features, the kind of model, and all that the user says.
FILES = {
    "winequality-red.csv": (1599, 11, "svc", []),
    "housing.csv.gz": (20640, 13, "svr", ["--target", "median_house_value"]),
    "breast-cancer-wisconsin.data": (699, 9, "svc", ["--ignore", "1"]),
    "breast-cancer.csv": (286, 39, "svc", []),
    "segmentation.data": (205, 19, "svc", ["--target", "1"]),
    "bezdekIris.data": (150, 4, "svc", []),
    "ecoli.data": (336, 7, "svc", []),
    "daily-min-temperatures.csv": (3650, 1, "svr", []),
    "co2_mm_mlo_noaa.csv": (750, 7, "svr", ["--target", "average"]),
    "iris.arff": (150, 4, "svc", []),
    "svmlight_classification.txt": (6, 21, "svc", []),
    "anneal.arff": (898, 84, "svc", []),
    "auto-mpg.data": (398, 7, "svr", ["--target", "1", "--ignore", "9"]),
    "Wage.csv": (3000, 24, "svr", ["--ignore", "logwage"]),
}


def predictions(text):
    return pd.read_csv(io.StringIO(text))["prediction"]


@pytest.mark.parametrize("name", FILES)
def test_a_published_file_reads_whole_and_trains(program, data_file, name):
    rows, features, kind, options = FILES[name]
    path = data_file(f"as_saved/{name}").resolve()
    result = program.json("train", kind, path, *options, "-o", "model")
    assert (result["rows"], result["features"]) == (rows, features)
    assert len(predictions(program.run("predict", "model", path).stdout)) == rows


def test_anneal_is_learnt_from_its_declared_values(program, data_file):
    path = data_file("as_saved/anneal.arff").resolve()
    assert program.json("train", "svc", path, "--normalize", "standard", "--holdout", 0.25)["accuracy"] >= 0.95


@pytest.fixture
def sales(tmp_path):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "day": pd.Timestamp("2023-01-01") + pd.to_timedelta(random.integers(0, 700, 200), "D"),
            "shop": random.choice(["Zürich", "Köln", "None"], 200),
            "price": random.uniform(500, 3000, 200).round(2),
        }
    )
    frame["sold"] = 30 * frame.day.dt.month + frame.price / 10 + 50 * (frame.shop == "Köln")
    frame.loc[3, "price"] = np.nan
    frame.loc[5, "day"] = pd.NaT
    frame.to_csv(tmp_path / "sales.csv", index=False)
    return frame


@pytest.mark.filterwarnings("ignore:.*training mean")
def test_python_gives_the_shells_predictions_for_a_raw_frame(program, sales):
    program.run("train", "svr", "sales.csv", "--normalize", "standard", "-o", "model")
    expected = predictions(program.run("predict", "model", "sales.csv").stdout)
    assert np.corrcoef(expected, sales.sold)[0, 1] > 0.8
    model = mercer.load(program.folder / "model")
    as_text = pd.read_csv(program.folder / "sales.csv", dtype=str, keep_default_na=False)
    for frame in [sales, as_text, sales.assign(day=sales.day.dt.date)]:
        np.testing.assert_allclose(model.predict(frame[["price", "sold", "shop", "day"]]), expected, rtol=1e-12)

    mercer.save(model, program.folder / "again")
    assert predictions(program.run("predict", "again", "sales.csv").stdout).equals(expected)


@pytest.mark.parametrize(
    "spelling",
    [
        {"sep": ";", "decimal": ",", "date_format": "%d.%m.%Y", "encoding": "cp1252", "lineterminator": "\r\n"},
        {"sep": "\t", "date_format": "%m/%d/%Y", "encoding": "utf-16"},
        {"decimal": ",", "date_format": "%d/%m/%y", "encoding": "utf-8-sig", "quoting": 1},
    ],
    ids=["german", "unicode-text", "quoted"],
)
def test_another_spelling_gives_the_same_predictions(program, sales, spelling):
    sales.to_csv(program.folder / "other.csv", index=False, **spelling)
    answers = set()
    files = [["sales.csv"], ["other.csv", "--encoding", spelling["encoding"].removesuffix("-sig")]]
    for training in files:
        program.run("train", "svr", *training, "--normalize", "standard", "-o", "model")
        answers |= {program.run("predict", "model", *data).stdout for data in files}
    assert len(answers) == 1


def test_a_pipe_can_be_read_twice(program):
    text = "day;y\n" + "".join(f"{day % 28 + 1:02}/03/2024;{day % 2}\n" for day in range(40_000))
    (_, day) = program.json("inspect", "-", input=text)["columns"]
    assert (day["type"], day["min"], day["max"]) == ("date", 19783, 19810)


@pytest.mark.parametrize("form", ["csv", "libsvm", "npy"])
def test_predict_streams_batch_after_batch(program, form):
    x = np.arange(600_000) % 7 - 3.0
    program.run("train", "svc", program.write("small", "-1 1:-3\n1 1:2\n"), "--kernel", "linear", "-o", "model")
    if form == "npy":
        np.save(program.folder / "large.npy", x[:, None])
    else:
        program.write("large.npy", "".join(f"{v}\n" if form == "csv" else f"0 1:{v}\n" for v in x))
    if form == "csv":
        program.run("train", "svc", program.write("small", "-3,-1\n2,1\n"), "--kernel", "linear", "-o", "model")
    assert program.json("predict", "model", "large.npy", "-o", "out.csv")["rows"] == len(x)
    np.testing.assert_array_equal(pd.read_csv(program.folder / "out.csv")["prediction"], np.where(x >= 0, 1, -1))


def test_predict_answers_before_its_input_ends(program):
    program.run("train", "svc", program.write("small", "x,y\n-3,a\n2,b\n"), "-o", "model")
    with subprocess.Popen(["yes", "2.0000000000000000000000000"], stdout=subprocess.PIPE) as endless:
        command = program.command("predict", "model", "-")
        with subprocess.Popen(command, cwd=program.folder, stdin=endless.stdout, stdout=subprocess.PIPE) as predict:
            assert [predict.stdout.readline() for _ in range(2)] == [b"prediction\n", b"b\n"]
            predict.kill()
        endless.kill()


def test_a_late_fault_leaves_no_output_and_a_warning_comes_once(program):
    program.run("train", "svc", program.write("small", "x,z,y\n-3,0,a\n2,0,b\n"), "-o", "model")
    rows = "x,z\n" + "1,\n" * 600_000
    assert len(program.run("predict", "model", program.write("gaps", rows)).stderr.splitlines()) == 1
    for late, cause in [("oops,1\n", "late:600002: column 'x'"), ('"1,5",1\n', "other decimal mark")]:
        program.write("late", "x,z\n" + "1.234,0\n" * 600_000 + late)
        assert cause in program.fails("predict", "model", "late", "-o", "out.csv")
