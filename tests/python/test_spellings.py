"""One table, as people really save it."""

import datetime
import gzip

import numpy as np
import pandas as pd
import pytest

import mercer

pytestmark = pytest.mark.filterwarnings("ignore:.*(passed over|names for):UserWarning")

PLAIN = "when,größe,price,y\n2024-03-01,1.5,1250.5,café\n2024-03-14,-2.25,980,tea €\n"
EXPECTED = [[19783, 1.5, 1250.5], [19796, -2.25, 980]]


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "data"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return mercer.read_table(path, **options)

    return read


SPELLINGS = {
    "byte-order mark": PLAIN.encode("utf-8-sig"),
    "german": "when;größe;price;y\r\n01.03.2024;1,5;1.250,50;café\r\n14.03.2024;-2,25;980;tea €\r\n",
    "french": "when;größe;price;y\n01/03/2024;1,5;1\u202f250,50 €;café\n14/03/2024;\u22122,25;980,00 €;tea €\n",
    "swiss": "when;größe;price;y\n1.3.24;1.5;1'250.50;café\n14.3.24;-2.25;980;tea €\n",
    "american": 'when,größe,price,y\n3/1/2024,150%,"$1,250.50",café\n3/14/2024,(2.25),$980.00,tea €\n',
    "quoted commas": 'when,größe,price,y\n01-Mar-24,"1,5","1250,5",café\n"March 14, 2024","-2,25",980,tea €\n',
    "titles": "Survey, March 2024\nStation:,12,,\n\n" + PLAIN,
    "open quote in a first comment": '# sizes, "rough\n' + PLAIN,
    "open quote in a later comment": PLAIN.replace("café\n", 'café\n# next, "rough\n'),
    "footer": PLAIN + "\nSource: our own counts,,,\n",
    "row names": '"when" "größe" "price" "y"\n"1" 2024-03-01 1.5 1250.5 "café"\n"2" 2024-03-14 -2.25 980 "tea €"\n',
    "arff": "% note\n@RELATION 'a b'\n@attribute when date yyyy-MM-dd\n@Attribute 'größe' REAL\n"
    "@attribute price numeric\n@attribute y {café, 'tea €'}\n@DATA\n% note\n2024-03-01, 1.5, 1250.5, café % note\n"
    "{0 2024-03-14, 1 -2.25, 2 980, 3 'tea €'}\n",
}


@pytest.mark.filterwarnings("ignore:.*numbers or names the rows")
@pytest.mark.parametrize("name", SPELLINGS)
def test_every_spelling_gives_the_same_table(read, name):
    table = read(SPELLINGS[name])
    assert table.X.tolist() == EXPECTED
    assert table.feature_names == ["when", "größe", "price"]
    assert table.y.tolist() == ["café", "tea €"]
    assert read(SPELLINGS[name], like=read(PLAIN)).X.tolist() == EXPECTED


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16be", "utf-32", "gb18030"])
def test_another_encoding_must_be_named(read, encoding):
    content = gzip.compress(PLAIN.encode(encoding))
    with pytest.raises(ValueError, match=r"data:1: .*--encoding"):
        read(content)
    table = read(content, encoding=encoding)
    assert (table.X.tolist(), table.feature_names[1], table.y.tolist()) == (EXPECTED, "größe", ["café", "tea €"])


def test_the_end_of_encoded_text_is_neither_lost_nor_passed_over(read):
    assert read("x,y\n1,ba".encode("cp1258"), encoding="cp1258").y.tolist() == ["ba"]  # Its a could yet take an accent.
    with pytest.raises(ValueError, match="data:3: these bytes are not utf-16 text"):
        read(PLAIN.encode("utf-16")[:-1], encoding="utf-16")


@pytest.mark.parametrize(
    ("cell", "moment"),
    [
        ("2024-02-29T12:30:15.5Z", "2024-02-29 12:30:15.5"),
        ("2024-02-29 23:30:00-01:00", "2024-03-01 00:30"),
        ("2/29/2024 12:05 AM", "2024-02-29 00:05"),
        ("29 February 1968 1:05:09 pm", "1968-02-29 13:05:09"),
        ("2024/2/9", "2024-02-09"),
        ("2024-02", "2024-02-01"),
        ("Feb 2024", "2024-02-01"),
        ("18:00", "1970-01-01 18:00"),
    ],
)
def test_dates_become_days(read, cell, moment):
    days = (pd.Timestamp(moment) - pd.Timestamp(0)) / pd.Timedelta(days=1)
    assert read(f"a;y\n{cell};1\n").X[0, 0] == pytest.approx(days, abs=1e-9)


@pytest.mark.parametrize(
    ("text", "flag", "readings"),
    [
        ("a;y\n01/02/2024;1\n", "--date-order", [({"date_order": "dmy"}, 19754), ({"date_order": "mdy"}, 19724)]),
        ("a;y\n2.500;1\n", "--decimal", [({"decimal": "comma"}, 2500), ({"decimal": "point"}, 2.5)]),
        ("a;y\n1,234;1\n", "--decimal", [({"decimal": "comma"}, 1.234), ({"decimal": "point"}, 1234)]),
        ("price\n1,5\n2,25\n", "--decimal", [({"decimal": "comma"}, 1.5), ({"separator": ","}, 1)]),
    ],
)
def test_two_readings_name_the_flag_that_decides(read, text, flag, readings):
    with pytest.raises(ValueError, match=f"data:2: .*{flag}"):
        read(text)
    for options, value in readings:
        assert read(text, target=None, **options).X[0, 0] == value


def test_one_cell_settles_the_others(read):
    assert read("a;b;y\n1.234;0,5;1\n").X.tolist() == [[1234, 0.5]]
    assert read("a;b;y\n1,234;0.5;1\n").X.tolist() == [[1234, 0.5]]
    late = "a;y\n" + "01/02/2024;1\n" * 50_000 + "01/13/2024;1\n"
    assert read(late).X[0, 0] == 19724
    assert read("a;y\n01/02/2024;1\n", like=read(late)).X[0, 0] == 19724


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a;y\n1,5;1\n2,5;1\n3.5;1\n", "data:4: column 'a': '3.5' is not a number with a decimal comma"),
        ("a;y\n13/01/2024;1\n14/01/2024;1\n01/15/2024;1\n", "data:4: .* does not have the day first"),
        ("a;y\n2024-02-28;1\n2024-02-29;1\n2024-02-30;1\n", "data:4: column 'a': '2024-02-30' is not a date"),
        ("a;y\n2024-02-28;1\n2024-02-29;1\n45352;1\n", "data:4: column 'a': '45352' is not a date"),
        ("a;y\n$5;1\n€5;1\n", "data:3: .* another currency"),
        ("a,y\n1,é\n".encode() + "2,é\n".encode("cp1252"), "data:3: these bytes are not UTF-8"),
        ("a,b,y\n1,2,3\n4,5,6\n7\n", "data:4: 1 cell"),
        ("@relation r\n@attribute a relational\n@data\n", "data:2: the type 'relational'"),
        ("@relation r\n@attribute a real\n", "no @data line"),
        ("@relation r\n@attribute a real\n@attribute b real\n@data\n{2 1}\n", "data:5: a sparse row"),
    ],
)
def test_a_fault_is_named_with_its_line(read, text, cause):
    with pytest.raises(ValueError, match=cause):
        read(text)


def test_a_short_header_warns_and_says_which_columns_it_names(read):
    with pytest.warns(UserWarning, match="2 names for 3 columns; they are given to the first 2"):
        assert read("a,b\n1958,3,7\n1958,4,8\n").feature_names == ["a", "b"]
    with pytest.warns(UserWarning, match="given to the last 2"):
        assert read("a,b\nx,3,7\nx,4,8\n", target=1).feature_names == ["a", "b"]


def test_nominal_numbers_are_categories_and_sparse_rows_take_the_first(read):
    table = read(
        "@relation r\n@attribute a {7,8}\n@attribute b real\n@attribute y {no,yes}\n@data\n{1 2}\n8,0,'ye\\'s'\n"
    )
    assert table.X.tolist() == [[1, 0, 2], [0, 1, 0]]
    assert table.y.tolist() == ["no", "ye's"]


def test_a_spreadsheet_may_respell_categories(read):
    training = read("flag,code,y\ntrue,07,1\nfalse,08,0\n", categorical="code")
    assert read("flag,code,y\nTRUE,7,1\nFALSE,8,0\n", like=training).X.tolist() == training.X.tolist()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_rows_and_characters_may_straddle_the_pieces_that_are_read(read, encoding):
    rows = np.arange(60_000)
    frame = pd.DataFrame({"x": rows / 7, "text": [f'😀 "{row % 5}"\r\n,é' for row in rows], "y": rows % 2})
    table = read(frame.to_csv(index=False, lineterminator="\r\n").encode(encoding), encoding=encoding)
    np.testing.assert_array_equal(table.X, np.c_[frame.x, np.eye(5)[rows % 5]])
    with pytest.raises(ValueError, match="data:120002: column 'x'"):
        read((frame.to_csv(index=False) + "oops,a,1\n").encode(encoding), encoding=encoding)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("dtype", ["<f8", ">f8", "<f4", "<f2", "<i8", ">i2", "i1", "u1", "<u4", "?"])
def test_npy_keeps_its_values_and_precision(tmp_path, dtype, order):
    values = np.random.default_rng(0).uniform(0 if "u" in dtype else -100, 100, (40_000, 5)).astype(dtype, order=order)
    np.save(tmp_path / "a.npy", values)
    table = mercer.read_table(tmp_path / "a.npy", target=2)
    np.testing.assert_array_equal(table.X, np.delete(values, 1, axis=1))
    np.testing.assert_array_equal(table.y, values[:, 1])
    assert table.X.dtype == (np.float32 if dtype in ("<f4", "<f2") else np.float64)


def test_npy_takes_labels_gaps_and_images(tmp_path, read):
    np.save(tmp_path / "x.npy", np.array([[[1, np.nan]], [[3, 4]]]))
    np.save(tmp_path / "y.npy", np.array([5, 6]))
    with pytest.warns(UserWarning, match="training mean"):
        table = mercer.read_table(tmp_path / "x.npy", labels=tmp_path / "y.npy")
    assert (table.X.tolist(), table.y.tolist()) == ([[1, 4], [3, 4]], [5, 6])
    with pytest.raises(ValueError, match="--labels"):
        mercer.read_table(tmp_path / "x.npy")
    with pytest.raises(ValueError, match="promises 32 bytes of data, and 31 follow"):
        read((tmp_path / "x.npy").read_bytes()[:-1], target=None)
    for other in [np.array(["a"]), np.array([1j]), np.array([None]), np.zeros(2, "f8,i4")]:
        np.save(tmp_path / "other.npy", other)
        with pytest.raises(ValueError, match="plain real numbers"):
            mercer.read_table(tmp_path / "other.npy")


def test_a_date_matches_pythons_calendar(read):
    days = np.arange(-30_000, 60_000, 37)
    dates = [datetime.date(1970, 1, 1) + datetime.timedelta(int(day)) for day in days]
    for form in ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d %b %Y"]:
        np.testing.assert_array_equal(read("a;y\n" + "".join(f"{date:{form}};1\n" for date in dates)).X[:, 0], days)


@pytest.mark.filterwarnings("ignore:.*training mean")
@pytest.mark.parametrize(
    ("training", "text", "expected"),
    [
        ("t,y\n1970-01-02 00:00,0\n", "1970-01-02 06:00\n1970-01-02 18:00\n", [[1.25], [1.75]]),
        ("city,y\nNew York,0\nSan Jose,1\n", "city\nSan Jose\nNew York\n", [[0, 1], [1, 0]]),
        ("x,y\n1,0\n", "x\n1 000\n2 000\n", [[1000], [2000]]),
        ("a,# of rooms,y\n1,2,0\n", "# of rooms,a\n3,1\n", [[1, 3]]),
        ("# a b y\n1 2 0\n", "b,a\n3,1\n", [[1, 3]]),
        ("c,y\nred,0\nblue,1\n", "red,\nblue,\nred,1\n", [[0, 1], [1, 0], [0, 1]]),
        ("a,b,y\n3,4,0\n", "1,2,\nNA,NA,NA\n1,2,3\n", [[1, 2], [3, 4], [1, 2]]),
        ("c,a,y\nNew York,3,0\n", "c,a,y\nNew York,1,2\nNew York,,\n", [[1, 1], [1, 3]]),
    ],
)
def test_no_row_of_a_file_for_a_model_is_lost_or_split(read, training, text, expected):
    assert read(text, like=read(training)).X.tolist() == expected


def test_what_could_shift_rows_or_columns_is_told(read):
    with pytest.warns(UserWarning, match="data:3: a row of empty cells"):
        read("a,b\n1,3\n,\n2,2\n", like=read("a,b,y\n1,2,3\n"))
    with pytest.raises(ValueError, match="may or may not hold the target"):
        read("2,1,\n", like=read("1,5,1\n2,0,2\n", target=1))


@pytest.mark.filterwarnings("ignore:.*training mean")
def test_first_rows_that_look_like_the_other_thing(read):
    assert len(read("red,NA,yes\nblue,1,no\ngreen,2,maybe\n").X) == 3
    assert read("x1,dec1,y\n1,2,3\n").feature_names == ["x1", "dec1"]
    assert read("d,y\n03.01.2024,1\n", date_order="mdy").X[0, 0] == 19783


def test_numbers_of_any_length_are_rounded_as_python_does(read):
    random = np.random.default_rng(0)
    values = random.standard_normal(20_000) * 10.0 ** random.integers(-8, 18, 20_000)
    cells = [f"{value:.{i % 19}{'fg'[i // 19 % 2]}}" for i, value in enumerate(values)] + [
        "5.",
        "-0",
        "007",
        "9" * 19,
        "4503599627370496.5",
        "4503599627370497.5",
    ]
    expected = [float(cell) for cell in cells]
    assert read("".join(f"{cell},{cell}\n" for cell in cells), target=None).X.T.tolist() == [expected, expected]
    assert read("".join(f"1 1:{cell} 2:{cell} 3:1\n" for cell in cells)).X.T.tolist()[:2] == [expected, expected]
