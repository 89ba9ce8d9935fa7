"""read_table against pandas and scikit-learn. The readers' own tests are in C++."""

import gzip

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal
from sklearn.datasets import dump_svmlight_file

from mercer import SVC, read_table

CSV = "width,colour,height,kind\n1.5,red,10,oak\n2.5,blue,20,elm\n3.5,red,60,oak\n"


@pytest.fixture
def write(tmp_path):
    def write_file(text, name="data.csv"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write_file


def test_csv_as_pandas_reads_it(write):
    table, frame = read_table(write(CSV)), pd.read_csv(write(CSV))
    expected = pd.get_dummies(frame.drop(columns="kind"), prefix_sep="=")
    assert sorted(table.feature_names) == sorted(expected.columns)
    assert_array_equal(table.X, expected[table.feature_names].to_numpy(float), strict=True)
    assert table.y.tolist() == frame["kind"].tolist()
    assert table.qid is None


@pytest.mark.parametrize(
    ("options", "names", "y"),
    [
        ({"target": "height", "columns": "width"}, ["width"], [10, 20, 60]),
        ({"target": 1, "ignore": ["colour", 4]}, ["height"], [1.5, 2.5, 3.5]),
        ({"target": None, "columns": ["kind"]}, ["kind=elm", "kind=oak"], None),
        ({"columns": 3, "categorical": 3}, ["height=10", "height=20", "height=60"], ["oak", "elm", "oak"]),
    ],
)
def test_choosing_columns(options, names, y, write):
    table = read_table(str(write(CSV)), **options)
    assert table.feature_names == names
    assert (table.y if y is None else table.y.tolist()) == y


def test_gzipped_libsvm_as_scikit_learn_writes_it(random, tmp_path):
    X, y, qid = random.integers(0, 3, (20, 4)) / 4, random.integers(-1, 2, 20), np.arange(20) // 5
    with gzip.open(tmp_path / "data", "wb") as file:
        dump_svmlight_file(X, y, file, zero_based=False, query_id=qid)
    table = read_table(tmp_path / "data", dtype=np.float32)
    assert_array_equal(table.X, X.astype(np.float32), strict=True)
    assert_array_equal(table.y, y)
    assert_array_equal(table.qid, qid)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("n_jobs", [1, 3])
def test_wide_libsvm_is_an_ordinary_csr_array(dtype, n_jobs, random, tmp_path):
    X = scipy.sparse.random(4000, 9000, density=0.003, format="csr", random_state=random)
    X.data = np.ceil(64 * X.data) / 64
    dump_svmlight_file(X, np.arange(4000) % 2, str(tmp_path / "wide"), zero_based=False)
    read = read_table(tmp_path / "wide", dtype=dtype, n_jobs=n_jobs).X
    assert (read.dtype, read.indices.dtype, read.indptr.dtype) == (dtype, np.int32, np.int32)
    assert (read != X).nnz == 0

    read.data[:] = read.data > 0.5
    read.eliminate_zeros()
    assert (read != (X > 0.5)).nnz == 0


def test_mnist(data_file):
    path = data_file("mnist/t10k-images-idx3-ubyte.gz")
    table = read_table(path)
    pixels = np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8, offset=16).reshape(-1, 784)
    assert_array_equal(table.X, pixels / np.float32(255), strict=True)
    assert_array_equal(table.y[:5], [7, 2, 1, 0, 4])


def test_missing_cells(write):
    path = write("a,y\n1,0\n?,1\n5,0\n")
    with pytest.warns(UserWarning, match="mean"):
        assert_array_equal(read_table(path).X, [[1], [3], [5]])
    with pytest.raises(ValueError, match=r"data\.csv.*3"):
        read_table(path, missing="error")


def test_like_a_table(write):
    train = read_table(write(CSV))
    test = read_table(write("height,colour,width\n7,red,8\n", "test.csv"), like=train)
    assert dict(zip(test.feature_names, test.X[0], strict=True)) == {
        "width": 8,
        "colour=blue": 0,
        "colour=red": 1,
        "height": 7,
    }
    assert test.y is None


def test_like_a_model_fitted_on_an_array(write):
    model = SVC().fit(np.eye(3), [0, 1, 2])
    assert_array_equal(read_table(write("1 3:5\n", "from one"), like=model).X, [[0, 0, 5]])
    assert_array_equal(read_table(write("1 0:5\n", "from zero"), like=model).X, [[5, 0, 0]])
    with pytest.warns(UserWarning, match="indices are taken to count from 1"):
        assert_array_equal(read_table(write("1 2:5\n", "either"), like=model).X, [[0, 5, 0]])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "hieght"}, "height"),
        ({"target": 0}, "number from 1"),
        ({"missing": "zero"}, "'mean', 'error', 'drop'"),
        ({"dtype": int}, "'float32', 'float64'"),
        ({"n_jobs": 0}, "number of threads"),
        ({"like": SVC()}, "not fitted"),
    ],
)
def test_bad_options_are_named(options, message, write):
    with pytest.raises(ValueError, match=message):
        read_table(write(CSV), **options)


def test_bad_files_are_named(write, tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent\.csv"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(OSError, match=tmp_path.name):
        read_table(tmp_path)
    with pytest.raises(ValueError, match=r"bad\.svm.*2"):
        read_table(write("1 1:1\n-1 1:x\n", "bad.svm"))
