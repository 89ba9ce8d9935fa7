"""What `mercer train gp --plot` draws, read back from the picture as a person would: by its axes and colour bars."""

import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, WhiteKernel

SVG = "{http://www.w3.org/2000/svg}"
FIXED = ["--optimizer", "none", "--learn-noise", "no", "--noise", 0.05, "--plot", "plot.svg"]
BASELINE = 4  # How far the text of a tick stands below its place.


def panels(program):
    return ElementTree.parse(program.folder / "plot.svg").getroot().findall(f"{SVG}g")


def ticks(panel, axis):
    """The places and texts of the ticks of "x", "y" or the colour "bar"."""
    found = []
    for text in panel.findall(f"{SVG}text"):
        x, y, anchor = float(text.get("x")), float(text.get("y")), text.get("text-anchor")
        if {"x": anchor == "middle" and y == 484, "y": anchor == "end", "bar": anchor is None}[axis]:
            found.append((x if axis == "x" else y - BASELINE, text.text))
    return tuple(zip(*found, strict=True))


def reader(panel, axis, parse=float):
    places, texts = ticks(panel, axis)
    return np.polynomial.Polynomial.fit(places, [*map(parse, texts)], 1)


def numbers(path):
    return np.array(re.findall(r"-?[\d.]+", path.get("d")), float)


def dots(panel, name):
    """The places of the dots that the legend calls `name`."""
    entry = next(group for group in panel.findall(f"{SVG}g") if group.findtext(f"{SVG}text") == name)
    colour = entry.find(f"{SVG}path").get("stroke")
    (path,) = (path for path in panel.findall(f"{SVG}path") if path.get("stroke") == colour)
    return numbers(path).reshape(-1, 3)[:, :2]


def cells(panel):
    """The first cell of each run on a map, and the value that the bar gives to its colour."""
    heat, bar = (group for group in panel.findall(f"{SVG}g") if group.get("shape-rendering"))
    middles = {step.get("fill"): float(step.get("y")) + float(step.get("height")) / 2 for step in bar}
    runs = [(numbers(path).reshape(-1, 5), middles[path.get("fill")]) for path in heat]
    corners = np.concatenate([corners for corners, _ in runs])
    places = np.c_[reader(panel, "x")(corners[:, 0] + 2), reader(panel, "y")(corners[:, 1] - 2)]
    return places, reader(panel, "bar")(np.concatenate([[middle] * len(corners) for corners, middle in runs]))


def test_maps_show_the_posterior_and_the_rows(program):
    random = np.random.default_rng(0)
    names = ["<east> & 'more'", "north", "</svg>"]
    X = random.random((60, 2)) * [10, 4] + [500, -2]
    frame = pd.DataFrame(np.c_[X, 70 + 5 * np.sin(X[:, 0]) + 3 * X[:, 1]], columns=names)
    frame[:50].to_csv(program.folder / "rows.csv", index=False)
    frame[50:].to_csv(program.folder / "test.csv", index=False)
    program.run("train", "gp", "rows.csv", "--test", "test.csv", "--kernel", "gaussian(1.5)", *FIXED)

    process = GaussianProcessRegressor(RBF(1.5) + WhiteKernel(0.05), optimizer=None, normalize_y=True)
    process.fit(X[:50], frame[names[2]][:50])
    assert len(panels(program)) == 2
    for output, panel in enumerate(panels(program)):
        places, values = cells(panel)
        expected = process.predict(places, return_std=True)[output]
        assert_allclose(values, expected, atol=0.03 * np.ptp(expected))
        for name, rows in (("training rows", X[:50]), ("held-out rows", X[50:])):
            x, y = dots(panel, name).T
            assert_allclose(np.c_[reader(panel, "x")(x), reader(panel, "y")(y)], rows, atol=0.01)
    assert set(names) <= set(panels(program)[0].itertext())


@pytest.mark.parametrize(
    ("start", "step", "written", "label"),
    [
        ("1903-05-17", "1000D", "%d %b %Y", r"\d{4}"),
        ("1969-02-10", "20D", "%Y-%m-%d", r"\d{4}-\d\d"),
        ("2024-02-20", "1D", "%d.%m.%Y", r"\d{4}-\d\d-\d\d"),
        ("1969-12-31 20:10", "20min", "%Y-%m-%d %H:%M", r"\d{4}-\d\d-\d\d \d\d:\d\d"),
        ("2024-02-20 23:59:40", "1s", "%Y-%m-%dT%H:%M:%S", r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d"),
        ("1970-01-01 06:00", "20min", "%H:%M", r"\d\d:\d\d"),
    ],
)
def test_dates_are_written_as_dates_and_later_rows_are_shown(start, step, written, label, program):
    def seconds(moment):
        return pd.Timestamp(f"1970-01-01 {moment}" if re.fullmatch(r"\d\d:\d\d", str(moment)) else moment).timestamp()

    moments = pd.date_range(start, periods=40, freq=step)
    frame = pd.DataFrame({"when": moments.strftime(written), "level": np.sin(np.arange(40) / 5)})
    frame[:25].to_csv(program.folder / "rows.csv", index=False)
    frame[25:].to_csv(program.folder / "later.csv", index=False)
    program.run("train", "gp", "rows.csv", "--test", "later.csv", *FIXED)

    (panel,) = panels(program)
    texts = ticks(panel, "x")[1]
    assert len(texts) >= 2
    assert all(re.fullmatch(label, text) for text in texts), texts
    x, y = dots(panel, "held-out rows").T
    slack = 0.05 * pd.Timedelta(step).total_seconds()
    assert_allclose(reader(panel, "x", seconds)(x), [*map(seconds, moments[25:])], atol=slack, rtol=0)
    assert_allclose(reader(panel, "y")(y), frame.level[25:], atol=0.01)


def test_many_rows_give_a_small_file_with_a_fair_sample(program):
    rows = np.arange(50_000)
    pd.DataFrame({"a": rows % 25, "b": rows // 25}).to_csv(program.folder / "rows.csv", index=False)
    program.run("train", "kde", "rows.csv", "--bandwidth", 3, "--plot", "plot.svg")
    assert (program.folder / "plot.svg").stat().st_size < 300_000
    x, counts = np.unique(dots(panels(program)[0], "training rows")[:, 0], return_counts=True)
    assert len(x) == 25
    assert_allclose(counts, 80, rtol=0.2)
