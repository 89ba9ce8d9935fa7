"""A table means what its author meant: in the program, in `read_table` and in a loaded model's DataFrames."""

import datetime
import re
import resource

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import mercer


@pytest.fixture
def read(program):
    def read(text, **options):
        return mercer.read_table(program.folder / program.write("read", text), **options)

    return read


@pytest.fixture
def train(program):
    """Trains the file "m" on the file "t", and returns the warnings."""

    def train(text, *options, kind="svc"):
        return program.run("train", kind, program.write("t", text), *options, "-o", "m").stderr

    return train


@pytest.fixture
def predict(program):
    return lambda text, *options: program.run("predict", "m", program.write("p", text), *options).stdout.split("\n")[
        1:-1
    ]


def column(cells, name="a"):
    return f"{name};y\n" + "".join(f"{cell};{row % 2}\n" for row, cell in enumerate(cells))


def labelled(labels):
    """Each label has three rows, far from the others'."""
    return "x;y\n" + "".join(f"{10 * (row % len(labels))};{label}\n" for row, label in enumerate(labels * 3))


def days(*date):
    return (datetime.date(*date) - datetime.date(1970, 1, 1)).days


PRICES = "price\ty\n2.201,3\tdear\n1.900,0\tdear\n1,5\tcheap\n12,5\tcheap\n"


def test_the_model_remembers_its_decimal_mark(program, train, predict, read):
    train(PRICES, "--normalize", "range")
    assert predict("1.250\n") == predict("price\n1.250\n") == ["dear"]
    model = mercer.load(program.folder / "m")
    assert read("price\n1.250\n", like=model).X.tolist() == [[1250]]
    mixed = pd.DataFrame({"price": ["1.250", 1.125]})  # A number that is one already is not read again.
    assert model.predict(mixed).tolist() == ["dear", "cheap"]


def test_a_cell_that_proves_another_spelling_overrides_the_model_with_a_warning(read):
    with pytest.warns(UserWarning, match="'1.250' is read with the other decimal mark"):
        assert read("price\n1.250\n0.5\n", like=read(PRICES)).X.tolist() == [[1.25], [0.5]]
    with pytest.warns(UserWarning, match="another order of day and month"):
        table = read("a\n01/02/2024\n01/13/2024\n", like=read(column(["13/01/2024"])))
    assert table.X[0, 0] == days(2024, 1, 2)


def test_columns_keep_their_own_spellings(read):
    training = read("a;b;y\n0,5;0.5;1\n")
    assert read("a;b\n1.250;0.5\n", like=training).X.tolist() == [[1250, 0.5]]


def test_the_model_remembers_the_flags_of_training(program, train):
    train(
        'x,y\n"$1,000","2,000"\n"$3,000","4,000"\n-999,"3,000"\n',
        "--decimal",
        "point",
        "--missing-marks=-999",
        kind="svr",
    )
    assert program.json("score", "m", "t")["rows"] == 3
    with pytest.warns(UserWarning, match="missing cells"):
        gap, mean = mercer.load(program.folder / "m").predict(pd.DataFrame({"x": [-999, 2000]}))
    assert gap == mean


def test_an_encoding_is_never_guessed(program):
    (program.folder / "t").write_bytes(labelled(["да", "нет"]).encode("cp1251"))
    assert re.search("t:2: .*--encoding.*cp1252.*utf-16", program.fails("train", "svc", "t"))
    assert "'klingon' is no known encoding" in program.fails("train", "svc", "t", "--encoding", "klingon")
    program.run("train", "svc", "t", "--encoding", "windows-1251", "-o", "m")
    assert program.run("predict", "m", "t", "--encoding", "cp1251").stdout.split()[1:3] == ["да", "нет"]


@pytest.mark.parametrize("names", ["400,402,404,406,408", "400.5,401.9,403.4,404.8,406.3", "0.1,0.2,0.35,0.5,0.7"])
def test_a_header_of_numbers_is_not_taken_for_data(names, read):
    rows = "".join(
        ",".join(map(str, row)) + f",{'ab'[i % 2]}\n" for i, row in enumerate(np.random.default_rng(0).random((60, 5)))
    )
    with pytest.raises(ValueError, match=r"read:1: .*--header"):
        read(f"{names},species\n{rows}")
    assert len(read(f"{names},species\n{rows}", header=True).y) == len(read(rows).y) == 60


@pytest.mark.parametrize("labels", [("cat", "dog"), (1, 2)])
def test_a_spare_column_must_hold_known_labels_to_be_the_target(labels, program, train, predict):
    train(f"0,0,0,{labels[0]}\n9,9,9,{labels[1]}\n")
    assert "no label that the model knows" in program.fails("predict", "m", program.write("p", "0,9,9,9\n1,0,0,0\n"))
    assert (
        predict("0,9,9,9\n", "--target", 1)
        == predict(f"9,9,9,{labels[0]}\n")
        == predict("9,9,9,?\n")
        == [str(labels[1])]
    )


@pytest.mark.parametrize(
    "labels", [["007", "010"], ["2024-01", "2024-02"], ["01", "1", "2"], ["1", "2", "U"], ['"NA"', '"EU"']], ids=str
)
def test_labels_come_back_as_written(labels, program, train, predict, read):
    train(labelled(labels), "--C", 100)
    written = [label.strip('"') for label in labels]
    assert predict(labelled(labels)) == written * 3
    assert program.json("score", "m", "t")["accuracy"] == 1
    assert mercer.load(program.folder / "m").predict(pd.DataFrame({"x": [0, 10]})).tolist() == written[:2]
    if "U" not in labels:
        assert read(labelled(labels)).y.tolist() == written * 3


def test_only_a_regressor_takes_a_formatted_target_for_numbers(program, train, predict):
    train(labelled(["5%", "10%"]))
    assert predict("x\n0\n10\n") == ["5%", "10%"]
    for cells, values in [(["5%", "10%"], [0.05, 0.1]), (["007", "010"], [7, 10]), (["1970-02", "1970-03"], [31, 59])]:
        train(labelled(cells), "--alpha", 1e-9, kind="kernel-ridge")
        assert_allclose(np.array(predict("x\n0\n10\n"), float), values, rtol=1e-6)


def test_one_number_is_one_class(program, train):
    for labels, classes in [(["1", "+1", "1.0", "2"], [1, 2]), (["1", "1", "+1", "1.0", "U"], ["1", "U"])]:
        train(labelled(labels))
        assert mercer.load(program.folder / "m").classes_.tolist() == classes


def test_na_is_a_value_in_quotes_or_by_flag(program, train, predict, read):
    bare = "region,y\nNA,west\nEU,east\n"
    assert "--missing-marks" in train(bare)
    for text, options in [(bare, ["--missing-marks", ""]), (bare.replace("NA", '"NA"'), [])]:
        assert train(text, *options) == ""
        assert predict("region\nNA\nEU\n") == ["west", "east"]
        model = mercer.load(program.folder / "m")
        assert model.predict(pd.DataFrame({"region": ["NA", "EU"]})).tolist() == ["west", "east"]
    assert read(bare, missing_marks=[]).feature_names == ["region=EU", "region=NA"]


@pytest.mark.filterwarnings("ignore:.*missing cell")
def test_quotes_tell_a_value_from_a_gap_only_in_text(read):
    text = 'a,b,y\n"NA","NA",0\nNA,"1",1\n"EU","3",0\n'
    expected = [[0, 1, 2], [0.5, 0.5, 1], [1, 0, 3]]
    assert read(text).X.tolist() == read(text, like=read(text)).X.tolist() == expected


@pytest.mark.parametrize(
    ("usual", "other"), [("yes", "Yes"), ("caf\u00e9", "cafe\u0301"), ("New York", "New\u00a0York"), ("ЁЛКА", "ёлка")]
)
def test_spellings_of_a_value_are_one_under_the_commonest(usual, other, program, train, predict, read):
    assert f"'{other}' is taken for '{usual}'" in train(labelled([other, usual, usual, "no"]))
    assert predict("x\n0\n") == [usual]
    with pytest.warns(UserWarning, match="is taken for"):
        table = read(column([other, usual, usual, "no"]))
    assert set(table.feature_names) == {f"a={usual}", "a=no"}
    assert_array_equal(read(f"a\n{other}\n", like=table).X, table.X[1:2])


def test_case_is_kept_in_short_codes_and_on_request(read):
    assert read(column(["a", "A"])).feature_names == ["a=A", "a=a"]
    assert read(column(["AA", "Aa", "aa"])).feature_names == ["a=AA", "a=Aa", "a=aa"]
    assert read(column(["yes", "Yes"]), categorical="a").feature_names == ["a=Yes", "a=yes"]


def sorted_by_class(name):
    noise = np.random.default_rng(0).normal(size=(400, 2))
    return f"{name},a,b,y\n" + "".join(f"{i + 1},{a},{b},{i // 200}\n" for i, (a, b) in enumerate(noise))


def test_an_id_is_not_learnt_from(program):
    command = "train", "svc", program.write("t", sorted_by_class("Id")), "--normalize", "standard", "--holdout", 0.25
    assert program.json(*command)["accuracy"] < 0.65
    assert program.json(*command, "--columns", "Id,a,b")["accuracy"] > 0.9


@pytest.mark.parametrize("name", ["PassengerId", "customer_id", "ID number", "index", "Unnamed: 0", "humid", "n"])
def test_a_row_counter_is_skipped_if_named_as_an_id_and_otherwise_told(name, read):
    is_id = name not in ("humid", "n")
    with pytest.warns(UserWarning, match="is skipped" if is_id else "counts the rows"):
        assert (name in read(sorted_by_class(name)).feature_names) != is_id


def test_an_id_that_recurs_or_a_fraction_is_a_feature(read):
    assert read(column([1, 2, 3] * 9, "shop_id")).feature_names == ["shop_id"]
    assert read(column(np.arange(30) / 8 + 0.01, "price index")).feature_names == ["price index"]


def arff(attributes, rows):
    return "@relation r\n" + "".join(f"@attribute {line}\n" for line in attributes) + "@data\n" + rows


@pytest.mark.filterwarnings("ignore:.*training mean")
def test_arffs_declared_types_win(read):
    attributes = ["flag {'?',T}", "region {NA,EU,eu}", "code string", "y {1,2,U}"]
    text = arff(attributes, "'?',NA,12,1\nT,EU,13,2\n?,eu,12,1\n{1 EU, 2 13, 3 U}\n")
    table = read(text)
    assert table.feature_names == ["flag=?", "flag=T", "region=EU", "region=NA", "region=eu", "code=12", "code=13"]
    assert_allclose(table.X[:, 0], [1, 0, 2 / 3, 1])
    assert table.y.tolist() == ["1", "2", "1", "U"]
    assert_array_equal(read(text, like=table).X, table.X)
    assert read(arff(["zip numeric", "y {0,1}"], "02134,1\n")).X.tolist() == [[2134]]


@pytest.mark.parametrize(
    ("form", "cell", "moment"),
    [
        ("MM/dd/yyyy", "01/02/2024", "2024-01-02"),
        ("yy.MM.dd", "10.11.12", "2010-11-12"),
        ("yyyyMMddHHmm", "202401021830", "2024-01-02 18:30"),
        ("yyyy", "1987", "1987-01-01"),
        ("EEE, d MMM yyyy 'at' h:mm a", "'Tue, 2 Jan 2024 at 12:30 AM'", "2024-01-02 00:30"),
        ("dd-MM-yyyy'T'HH:mm:ss.SSSZ", "02-01-2024T01:00:00.500+0100", "2024-01-02 00:00:00.5"),
    ],
)
def test_arffs_date_format_is_followed_and_remembered(form, cell, moment, read):
    table = read(arff([f'when date "{form}"', "y real"], f"{cell},1\n"))
    assert table.X[0, 0] == pytest.approx((pd.Timestamp(moment) - pd.Timestamp(0)) / pd.Timedelta(days=1), abs=1e-9)
    assert read(f"when;y\n{cell};1\n", like=table).X == table.X


@pytest.mark.filterwarnings("ignore:.*training mean")
def test_a_lone_category_is_present_or_absent(read):
    assert read(column(["t", "?", "t"])).X.tolist() == [[1], [0], [1]]


def test_two_digit_years_may_come_first(read):
    text = column(pd.date_range("2023-01-05", "2023-12-31").strftime("%y-%m-%d"))
    with pytest.raises(ValueError, match=r"--date-order .*ymd"):
        read(text)
    table = read(text, date_order="ymd")
    assert_array_equal(table.X[:, 0], np.arange(days(2023, 1, 5), days(2024, 1, 1)))
    assert read("a\n10-11-12\n", like=table).X[0, 0] == days(2010, 11, 12)
    assert read(column(["13/01/24", "28/02/24"])).X[0, 0] == days(2024, 1, 13)


def test_a_unit_on_every_number_is_dropped_and_remembered(read):
    table = read(column(f"{kg}kg" for kg in range(50, 70)))
    assert table.X[:, 0].tolist() == list(range(50, 70))
    assert read("a\n7.5 kg\n8\n", like=table).X.tolist() == [[7.5], [8]]
    with pytest.raises(ValueError, match="'110lb'"):
        read("a\n110lb\n", like=table)
    for other in (["110lb", "120lb"] * 3, ["51"]):
        with pytest.raises(ValueError, match="--categorical"):
            read(column([*(f"{kg}kg" for kg in range(50, 70)), *other]))


def test_postal_codes_are_categories(read):
    with pytest.warns(UserWarning, match="read as codes"):
        assert read(column(["10001", "02134", "00501"])).feature_names == ["a=00501", "a=02134", "a=10001"]
    assert read(column(["07", "12"])).X.tolist() == [[7], [12]]


@pytest.mark.filterwarnings("ignore:.*among its numbers")
@pytest.mark.parametrize(
    "cells",
    [
        ["1. Male", "2. Female"],
        [f"A/5 {21171 + i}" if i % 4 == 0 else f"{113803 + i}" for i in range(80)] * 2,
        ["0", "1", "2", "3+"] * 5,
        ["1st", "1st", "2nd", "3rd"],
        ["1 star", "2 stars"] * 5,
    ],
    ids=lambda cells: cells[0],
)
def test_ordinary_text_with_digits_is_text(cells, read):
    assert read(column(cells)).feature_names == [f"a={cell}" for cell in sorted(set(cells))]


def test_a_known_word_above_numbers_is_no_header(read):
    table = read(column(["more", "2", "4"]), categorical="a")
    assert_array_equal(read("more\n2\n4\n", like=table).X, table.X)


def test_times_with_dots_and_spaces_before_a_tab(read):
    table = read("day;time;y\n10/03/2004;18.00.00;1\n10/03/2004;10.10.10;0\n", date_order="dmy")
    assert table.X[0].tolist() == [days(2004, 3, 10), 0.75]
    assert read("day;time\n10/03/2004;10.10.10\n", like=table).X.tolist() == table.X[1:].tolist()
    assert read('18.0   8   307.0\t"a b"\n15.0   8   350.0\t"c d e"\n').X.tolist() == [[18, 8, 307], [15, 8, 350]]
    assert read("1 234\ta\n5 678\tb\n").X.tolist() == [[1234], [5678]]


def test_one_error_lists_every_column_that_needs_a_decision(read):
    rows = "".join(f"{'-' if i % 3 == 0 else 7 * i};01/02/2024;1,234;{i % 2};{i % 2}\n" for i in range(60))
    with pytest.raises(ValueError, match="3 columns") as error:
        read("size;day;price;fine;y\n" + rows)
    lines = str(error.value).splitlines()[1:]
    for line, pattern in zip(
        lines, ["'size'.*--missing-marks", "'day'.*--date-order", "'price'.*--decimal"], strict=True
    ):
        assert re.search(pattern, line)


def test_inspect_never_builds_the_matrix(program):
    program.write("t", "shop,x,y\n" + "".join(f"s{i % 20_000},{i % 7},{i % 2}\n" for i in range(100_000)))

    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9))

    assert program.json("inspect", "t", preexec_fn=cap)["features"] == 20_001


@pytest.mark.filterwarnings("ignore:.*(training mean|unseen|never saw)")
@pytest.mark.parametrize("normalize", ["none", "standard"])
def test_many_categories_are_sparse_and_give_the_dense_model(normalize, program, train, predict):
    random = np.random.default_rng(0)
    shops = np.arange(1800) % 600
    frame = pd.DataFrame(
        {"x": random.normal(3, 2, 1800), "shop": [f"s{i}" for i in shops], "c": random.choice(["u", "v"], 1800)}
    )
    frame["y"] = frame.x / 4 + shops % 2
    frame.loc[::50, ["x", "shop", "c"]] = np.nan
    train(
        frame.to_csv(index=False),
        "--normalize",
        normalize,
        "--gamma",
        0.5,
        "--tol",
        1e-8,
        "--normalize-y",
        "no",
        kind="svr",
    )
    model = mercer.load(program.folder / "m")
    assert scipy.sparse.issparse(model.support_vectors_)

    x = frame.x.fillna(frame.x.mean())
    c = pd.get_dummies(frame.c).astype(float)
    c[frame.c.isna()] = c[frame.c.notna()].mean().to_numpy()
    dense = np.c_[x if normalize == "none" else (x - x.mean()) / x.std(ddof=0), pd.get_dummies(frame.shop), c].astype(
        float
    )
    expected = mercer.SVR(gamma=0.5, tol=1e-8).fit(dense, frame.y).predict(dense)
    encoded = mercer.read_table(program.folder / "t", like=model).X
    assert scipy.sparse.issparse(encoded)
    model.set_params(max_memory=4_000_000)  # Half of the dense rows.
    for answers in (predict(frame.to_csv(index=False)), model.predict(frame), model.predict(encoded)):
        assert_allclose(np.array(answers, float), expected, atol=1e-5)
