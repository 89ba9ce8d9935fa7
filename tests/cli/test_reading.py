"""What `inspect` says of a file; packed files and pipes."""

import gzip

import pandas as pd
import pytest


def test_inspect_describes_columns_as_pandas_does(program, data):
    path = data / "as_saved/housing.csv.gz"
    frame = pd.read_csv(path)
    columns = {c["name"]: c for c in program.json("inspect", path, "--target", "median_house_value")["columns"]}
    assert set(columns) == set(frame)
    assert columns["median_house_value"]["role"] == "target"
    assert columns.pop("ocean_proximity")["categories"] == sorted(frame.ocean_proximity.unique())
    for name, column in columns.items():
        assert column["missing"] == frame[name].isna().sum()
        assert [column["min"], column["mean"], column["max"]] == pytest.approx(
            list(frame[name].agg(["min", "mean", "max"]))
        )


def test_the_content_decides_and_not_the_name(program, iris):
    plain = (program.folder / "iris.csv").read_bytes()
    (program.folder / "iris.svm").write_bytes(gzip.compress(plain[:1000]) + gzip.compress(plain[1000:]))
    expected = program.json("inspect", "iris.csv")
    assert expected["rows"] == len(iris)
    assert program.json("inspect", "iris.svm") == expected
    assert program.json("inspect", "-", input=plain.decode()) == expected
    with (program.folder / "iris.svm").open("rb") as packed:
        assert program.json("inspect", "-", stdin=packed) == expected


@pytest.mark.usefixtures("iris")
def test_broken_gzip_is_never_read_in_part(program):
    packed = gzip.compress((program.folder / "iris.csv").read_bytes())
    for damaged, cause in [
        (packed[:-20], "cut short"),
        (packed[:-4], "cut short"),
        (packed[:-8] + bytes(8), "damaged"),
    ]:
        (program.folder / "iris.gz").write_bytes(damaged)
        assert f"iris.gz: the gzip data is {cause}" in program.fails("train", "svc", "iris.gz", "-o", "model")
