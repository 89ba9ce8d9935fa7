"""What `inspect` says of a file; packed files and pipes."""

import bz2
import gzip
import io
import lzma
import struct
import zipfile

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


def zipped(data, others=()):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in [("données/", b""), ("données/t.csv", data), *others]:
            archive.writestr(name, content)
    return buffer.getvalue()


def zstd(data):
    """One frame of one stored block, by RFC 8878: Python has no zstd before 3.14."""
    return b"\x28\xb5\x2f\xfd\xa0" + struct.pack("<I", len(data)) + (8 * len(data) + 1).to_bytes(3, "little") + data


PACKERS = {"gzip": gzip.compress, "bzip2": bz2.compress, "xz": lzma.compress, "zstd": zstd, "zip": zipped}
DATED = ("day,x,y\n" + "".join(f"2024-03-{1 + i % 28:02},{i * i % 1009},{i % 2}\n" for i in range(2000))).encode()


@pytest.mark.parametrize("name", PACKERS)
def test_a_compressed_file_reads_as_the_plain_one(name, program):
    pack = PACKERS[name]
    whole = (
        zipped(DATED, [("__MACOSX/._t.csv", b"\0\5\x16\7\0\2")])
        if name == "zip"
        else pack(DATED[:999]) + pack(DATED[999:])
    )
    (program.folder / "packed").write_bytes(whole)
    assert program.json("inspect", "packed") == program.json("inspect", "-", input=DATED.decode())


@pytest.mark.parametrize("name", PACKERS)
def test_broken_compressed_data_is_never_read_in_part(name, program):
    packed = PACKERS[name](DATED)
    broken = [packed[: len(packed) // 2]]
    if name != "zip":
        broken += [packed[:-4], packed + b"2024-03-01,1,1\n"]
    checksum = {"gzip": -8, "bzip2": 10, "xz": -30, "zip": packed.rfind(b"PK\3\4") + 14}.get(name)
    if checksum:
        broken.append(packed[:checksum] + bytes([packed[checksum] ^ 1]) + packed[checksum + 1 :])
    for damaged in broken:
        (program.folder / "packed").write_bytes(damaged)
        assert "packed: the compressed data cannot be read" in program.fails("train", "svc", "packed", "-o", "model")


def test_a_zip_of_several_files_is_refused(program):
    (program.folder / "packed").write_bytes(zipped(DATED, [("more.csv", b"x,y\n1,2\n")]))
    assert "several files" in program.fails("inspect", "packed")
