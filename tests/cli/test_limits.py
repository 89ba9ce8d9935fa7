"""Past each stated limit, the program refuses with the figure, under a cap on its memory."""

import bz2
import gzip
import resource
import struct
import zlib

import pytest

CAP = 2 * 10**9
MEGABYTE = 1 << 20


def npy(shape):
    header = f"{{'descr': '<f8', 'fortran_order': False, 'shape': {shape}}}\n".encode()
    return b"\x93NUMPY\x01\0" + struct.pack("<H", len(header)) + header + bytes(2 * MEGABYTE)


def png(width, height):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0)
    return (
        b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", zlib.compress(bytes(100))) + chunk(b"IEND", b"")
    )


def packed(start, filler, megabytes, level):
    return gzip.compress(start) + gzip.compress(filler * (MEGABYTE // len(filler)), level) * megabytes


def table(rows, cells):
    return ("x,y\n" + "".join(cells(row) + "\n" for row in range(rows))).encode()


def model(header):
    return struct.pack("<Q", len(header)) + header


SVC = ["train", "svc", "data"]
# What makes the file, the command, and what its message must hold.
CASES = {
    "columns": (lambda: b"1," * 1_100_000 + b"1\n", SVC, "limit of 1000000 columns"),
    "array columns": (lambda: npy((2, 3_000_000)), SVC, "limit of 1000000 columns"),
    "array rows": (lambda: npy((10**9, 100)), SVC, "792.0 GB of memory"),
    "line": (lambda: packed(b"", b"1", 140, 1), SVC, "longer than the limit of 134.2 MB"),
    "open quote": (lambda: packed(b'x,y\n1,2\n"', b"1" * 999 + b"\n", 140, 1), SVC, "within the limit of 134.2 MB"),
    "unpacked size": (lambda: packed(b"x,y\n", b" " * 9999 + b"\n", 4000, 9), SVC, "limit of 500 times"),
    "unpacked bzip2": (
        lambda: bz2.compress(b"x,y\n") + bz2.compress((b" " * 9999 + b"\n") * 100) * 4000,
        SVC,
        "limit of 500 times",
    ),
    "categories": (lambda: table(300_000, lambda i: f"c{i // 2},{i % 2}"), SVC, "limit of 100000 different"),
    "one-hot": (
        lambda: table(100_000, lambda i: f"c{i // 2},{i % 2}"),
        ["train", "kernel-ridge", "data"],
        "40.0 GB of memory",
    ),
    "text classes": (lambda: table(150_000, lambda i: f"{i},c{i}"), SVC, "limit of 100000 different"),
    "classes": (lambda: table(30_000, lambda i: f"{i},{i // 2}"), SVC, "15000 classes needs 13.5 GB"),
    "index": (lambda: b"1 2000000000:1\n0 1:1\n", [*SVC, "--normalize", "range"], "TB of memory"),
    "grid points": (
        lambda: ("0," * 30 + "1\n" + "1," * 30 + "2\n").encode(),
        ["train", "grid-regressor", "data", "--level", "12"],
        "points",
    ),
    "pixels": (lambda: png(100_000, 100_000), ["segment", "data", "-o", "out.png"], "limit of 1000000000"),
    "image memory": (lambda: png(20_000, 20_000), ["segment", "data", "-o", "out.png"], "25.6 GB of memory"),
    "model header": (lambda: struct.pack("<Q", 2 * 10**9) + b"{}", ["inspect", "data"], "limit of 100000000"),
    "model values": (lambda: model(b'{"a":[' + b"0," * 11_000_000 + b"0]}"), ["inspect", "data"], "limit of 10000000"),
}


def cap_memory():
    resource.setrlimit(resource.RLIMIT_AS, (CAP, CAP))


@pytest.mark.parametrize("name", CASES)
def test_a_limit_is_refused_with_its_figure(program, monkeypatch, name):
    make, command, figure = CASES[name]
    monkeypatch.setenv("MERCER_DEVICE", "cpu")
    (program.folder / "data").write_bytes(make())
    assert figure in program.run(*command, status=1, preexec_fn=cap_memory).stderr.splitlines()[-1]


def test_identifiers_past_the_limit_on_categories_are_only_skipped(program):
    program.write("data", "id,x,y\n" + "".join(f"c{i},{i},{i % 2}\n" for i in range(150_000)))
    assert program.json("inspect", "data")["features"] == 1
