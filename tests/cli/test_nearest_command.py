import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.neighbors import NearestNeighbors

import mercer


@pytest.fixture
def sources(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 3)), columns=list("xyz"))
    frame.to_csv(tmp_path / "sources.csv", index=False)
    return frame


def table(program, *arguments):
    return pd.read_csv(io.StringIO(program.run("nearest", "sources.csv", *arguments).stdout))


def assert_holds(found, expected):
    distances, indices = expected
    assert_array_equal(found.filter(like="row_"), indices + 1)
    assert_allclose(found.filter(like="distance_"), distances, atol=1e-12)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_targets_are_matched_by_name_and_keep_their_columns(metric, program, sources, device):
    targets = sources[list("zxy")].head(7).add(0.1).assign(id=list("abcdefg"))
    targets.to_csv(program.folder / "targets.csv", index=False)
    found = table(program, "targets.csv", "-k", 2, "--metric", metric, "--keep", "id", "--device", device)
    assert list(found) == ["row_1", "distance_1", "row_2", "distance_2", "id"]
    assert list(found["id"]) == list(targets["id"])
    assert_holds(found, NearestNeighbors(metric=metric).fit(sources).kneighbors(targets[list("xyz")], 2))


def test_without_targets_a_row_is_not_its_own_neighbour(program, sources):
    assert_holds(table(program), NearestNeighbors().fit(sources).kneighbors())


def test_the_first_rows_have_too_few_earlier_ones(program):
    program.write("sources.csv", "x\n0.5\n10.5\n1.5\n")
    assert_array_equal(
        table(program, "--earlier", "-k", 2), [[np.nan] * 4, [1, 10, np.nan, np.nan], [1, 1, 2, 9]], strict=False
    )


def test_a_file_comes_with_a_report(program, sources):
    report = program.json("nearest", "sources.csv", "-o", "found.csv", "--device", "cpu")
    assert (report["rows"], report["features"], report["device"]) == (60, 3, "cpu")
    assert_array_equal(pd.read_csv(program.folder / "found.csv"), table(program))


def test_mistakes_are_named(program, sources):
    assert "there are only 59 other rows" in program.fails("nearest", "sources.csv", "-k", 60)
    assert "leave out TARGETS" in program.fails("nearest", "sources.csv", "sources.csv", "--earlier", status=2)
    assert "sources.csv" in program.fails("nearest", "sources.csv", "-o", "sources.csv", status=2)
    mercer.save(mercer.NearestNeighbors().fit(sources), program.folder / "model")
    assert "predicts nothing" in program.fails("predict", "model", "sources.csv")
    assert program.json("inspect", "model")["sources"] == 60
