"""The model file against the `safetensors` package and docs/model-file.md."""

import json
import zlib

import numpy as np
import pytest
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

safetensors = pytest.importorskip("safetensors")
safetensors_numpy = pytest.importorskip("safetensors.numpy")


def open_model(path):
    with safetensors.safe_open(path, "numpy") as file:
        return file.metadata(), safetensors_numpy.load_file(path)


def checksum(metadata, tensors):
    dtypes = {"float32": b"F32", "float64": b"F64", "int64": b"I64"}
    fields = [text.encode() for item in sorted(metadata.items()) if item[0] != "checksum" for text in item]
    for name, tensor in sorted(tensors.items()):
        fields += [
            name.encode(),
            dtypes[tensor.dtype.name],
            ",".join(map(str, tensor.shape)).encode(),
            tensor.tobytes(),
        ]
    crc = zlib.crc32(b"".join(field + b"\0" for field in fields))
    return f"crc32:{crc:08x}"


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_safetensors_finds_scikit_learns_arrays(program, iris, dtype):
    options = ["--normalize", "standard", "--gamma", 0.5, "--C", 3, "--tol", 1e-5, "--dtype", dtype]
    program.run("train", "svc", "iris.csv", "-o", "model", *options)
    metadata, tensors = open_model(program.folder / "model")
    assert (metadata["format"], metadata["format_version"], metadata["kind"]) == ("mercer", "1", "svc")
    assert metadata["checksum"] == checksum(metadata, tensors)
    assert json.loads(metadata["parameters"])["C"] == 3
    assert json.loads(metadata["encoding"])["names"] == list(iris.columns[:4])

    scaler = StandardScaler().fit(iris.iloc[:, :4])
    reference = SVC(gamma=0.5, C=3, tol=1e-7).fit(scaler.transform(iris.iloc[:, :4]), iris.species)
    assert json.loads(metadata["encoding"])["target"]["labels"] == list(reference.classes_)
    assert tensors["support_vectors"].dtype == dtype
    np.testing.assert_allclose(tensors["encoding.offsets"], scaler.mean_, rtol=1e-6)
    np.testing.assert_allclose(tensors["encoding.factors"], 1 / scaler.scale_, rtol=1e-6)
    np.testing.assert_allclose(tensors["support_vectors"], reference.support_vectors_, atol=1e-6)
    np.testing.assert_allclose(tensors["intercepts"], reference.intercept_, atol=1e-3)


@pytest.mark.usefixtures("iris")
def test_a_file_that_safetensors_wrote_loads_unless_it_was_changed(program):
    program.run("train", "svc", "iris.csv", "-o", "model")
    metadata, tensors = open_model(program.folder / "model")
    safetensors_numpy.save_file(tensors, program.folder / "copy", metadata)
    assert program.run("predict", "copy", "iris.csv").stdout == program.run("predict", "model", "iris.csv").stdout

    tensors["support_counts"] = tensors["support_counts"] + 1
    safetensors_numpy.save_file(tensors, program.folder / "copy", metadata)
    assert "its checksum does not match" in program.fails("predict", "copy", "iris.csv")
    safetensors_numpy.save_file(tensors, program.folder / "copy", {**metadata, "checksum": checksum(metadata, tensors)})
    assert "copy: the model file is damaged" in program.fails("predict", "copy", "iris.csv")


@pytest.mark.usefixtures("iris")
@pytest.mark.parametrize("width", [7e55, 4.5, 2**64 - 1])
def test_a_count_that_is_no_integer_is_refused(program, width):
    program.run("train", "svc", "iris.csv", "-o", "model")
    metadata, tensors = open_model(program.folder / "model")
    metadata["encoding"] = json.dumps(json.loads(metadata["encoding"]) | {"width": width})
    safetensors_numpy.save_file(tensors, program.folder / "copy", {**metadata, "checksum": checksum(metadata, tensors)})
    assert "not a whole number within range" in program.fails("inspect", "copy")


@pytest.mark.usefixtures("iris")
def test_the_same_run_writes_the_same_bytes(program):
    for name in ("first", "second"):
        program.run("train", "svc", "iris.csv", "--holdout", 0.2, "-o", name)
    assert program.files()["first"] == program.files()["second"]
