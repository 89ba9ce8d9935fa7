"""Over random tables and spellings, a row's prediction does not depend on the rows beside it."""

import csv
import datetime
import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import mercer

ROWS = 40
DATE_FORMS = {
    "dmy": ["%d/%m/%Y", "%d.%m.%y", "%d-%m-%y"],
    "mdy": ["%m/%d/%Y", "%m/%d/%y"],
    "ymd": ["%y-%m-%d", "%Y-%m-%d"],
}


class Author:
    """Writes columns in one random spelling, with many cells that have two readings. Each comes with what it means."""

    def __init__(self, random):
        self.random = random
        self.comma = random.random() < 0.5
        self.order = random.choice(list(DATE_FORMS))
        self.gap = random.choice(["", "NA", "?", "-", "-999"])

    def number(self, text):
        return text.translate(str.maketrans(",.", ".,")) if self.comma else text

    def thousands(self):
        values = self.random.integers(1000, 9999, ROWS)
        form = self.random.choice(["{}", "${}", "{} €", "{}kg"])
        return [form.format(self.number(f"{value:,}")) for value in values], values

    def thousandths(self):
        values = self.random.integers(1000, 9999, ROWS) / 1000
        return [self.number(f"{value:.3f}") for value in values], values

    def proof(self):
        values = np.append(self.random.integers(0, 9, ROWS - 1), 0.5)
        return [self.number(f"{value:g}") for value in values], values

    def dates(self):
        form = self.random.choice(DATE_FORMS[self.order])
        dates = [datetime.date(*self.random.integers([2005, 1, 1], [2007, 13, 13])) for _ in range(ROWS - 2)]
        dates += [datetime.date(2005, 1, 31), datetime.date(2006, 12, 13)]
        return [f"{date:{form}}" for date in dates], np.array([date.toordinal() for date in dates])

    def words(self):
        choices = [[["yes", "Yes", "YES"], ["caf\u00e9", "cafe\u0301"]], [["a"], ["A"]], [["02134"], ["10001"]]]
        spellings = choices[self.random.integers(3)]
        values = self.random.permutation(ROWS) % 2
        return [str(self.random.choice(spellings[value])) for value in values], values


@pytest.mark.filterwarnings("ignore:.*training mean")
@pytest.mark.parametrize("seed", range(20))
def test_a_row_stands_alone(seed, program):
    random = np.random.default_rng(seed)
    author = Author(random)
    makers = [author.thousands, author.thousandths, author.dates, author.words]
    has_proof = random.random() < 0.5
    made = [maker() for maker in [*random.choice(makers, 4), *[author.proof] * has_proof]]
    cells = np.array([written for written, _ in made], object).T
    cells[:4, 0] = author.gap
    names = [f"c{i}" for i in range(len(made))]
    y = random.normal(size=ROWS)
    dialect = {
        "delimiter": random.choice(list(",;\t|")),
        "quoting": int(random.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])),
    }

    def write(name, header, rows):
        text = io.StringIO()
        csv.writer(text, **dialect).writerows([header, *rows])
        return program.write(name, text.getvalue())

    def shell(rows):
        return np.array(program.run("predict", "m", write("p", names, cells[rows])).stdout.split()[1:], float)

    flags = [] if has_proof else ["--decimal", "comma" if author.comma else "point"]
    flags += ["--date-order", "ymd"] * (author.order == "ymd")
    flags += [f"--missing-marks={author.gap}"] * author.gap.startswith("-")
    write("t", [*names, "y"], np.c_[cells, np.round(100 * y).astype(int)])
    program.run("train", "kernel-ridge", "t", "--normalize", "standard", "--gamma", 0.2, *flags, "-o", "m")
    expected = np.array(program.run("predict", "m", "t").stdout.split()[1:], float)
    model = mercer.load(program.folder / "m")

    # The model saw what the author meant, up to the shift and scale of each column.
    features = mercer.read_table(program.folder / "t", like=model).X[4:]
    for _, meant in made:
        assert np.abs(np.corrcoef(features[:, features.std(axis=0) > 1e-9].T, meant[4:])[-1, :-1]).max() > 1 - 1e-9

    frame = pd.DataFrame(cells, columns=names)
    for rows in [[0], [5], [6], random.permutation(ROWS)[:7]]:
        assert_allclose(shell(rows), expected[rows], rtol=1e-9)
    for rows in [*([row] for row in range(ROWS)), random.permutation(ROWS)]:
        assert_allclose(model.predict(frame.iloc[rows]), expected[rows], rtol=1e-9)
