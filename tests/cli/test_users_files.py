"""No output replaces an input, and no damage is passed over."""

import gzip
import os
import struct
import subprocess
import zlib

import numpy as np
import pytest
from numpy.testing import assert_array_equal

Image = pytest.importorskip("PIL.Image")

CSV = "x,y\n" + "".join(f"{i},{i % 2}\n" for i in range(20))
LIBSVM = "".join(f"{i % 2} 1:{i}.25\n" for i in range(20))


@pytest.fixture
def idx(program):
    for name in ("train", "test"):
        images = struct.pack(">4i", 0x803, 6, 2, 2) + bytes(range(24))
        (program.folder / f"{name}-images-idx3-ubyte").write_bytes(images)
        (program.folder / f"{name}-labels-idx1-ubyte").write_bytes(struct.pack(">2i", 0x801, 6) + bytes([0, 1] * 3))
    return "train-images-idx3-ubyte"


@pytest.mark.parametrize(
    "options",
    [
        ["-o", "train-labels-idx1-ubyte"],
        ["--checkpoint", "train-labels-idx1-ubyte"],
        ["--test", "test-images-idx3-ubyte", "-o", "test-labels-idx1-ubyte"],
    ],
)
def test_an_idx_files_labels_are_an_input(options, idx, program):
    assert "holds the labels of" in program.fails("train", "svc", idx, *options, status=2)


def test_a_name_that_only_looks_like_a_sibling_is_written(program):
    program.run("train", "svc", program.write("images.csv", CSV), "-o", "m")
    program.run("predict", "m", "images.csv", "-o", program.write("labels.csv", "old"))
    assert (program.folder / "labels.csv").read_text().startswith("prediction")


@pytest.mark.parametrize(
    "command",
    [
        ["train", "gp", "-", "-o", "f"],
        ["train", "gp", "/dev/stdin", "--plot", "f"],
        ["train", "gp", "-", "-o", "hard"],
        ["train", "gp", "t", "--test", "-", "-o", "soft"],
        ["train", "mean-shift", "t", "--seeds", "-", "-o", "f"],
        ["predict", "m", "-", "-o", "f"],
        ["sum", "-", "-o", "f"],
        ["segment", "-", "--labels", "f"],
        ["svm-train", "-", "f"],
        ["svm-predict", "-", "m", "f"],
        ["svm-scale", "-s", "f", "-"],
    ],
    ids=" ".join,
)
def test_the_file_behind_standard_input_is_an_input(command, program):
    program.write("t", CSV)
    os.link(program.folder / program.write("f", CSV), program.folder / "hard")
    (program.folder / "soft").symlink_to("f")
    with (program.folder / "f").open() as file:
        assert "would overwrite" in program.fails(*command, stdin=file, status=2)


@pytest.mark.parametrize("command", [["predict", "m"], ["score", "m"], ["sum"], ["inspect"], ["svm-scale"]], ids=str)
def test_standard_output_is_not_appended_to_an_input(command, program):
    program.run("train", "svc", program.write("f", LIBSVM), "-o", "m")
    with (program.folder / "f").open("a") as file:
        done = subprocess.run(program.command(*command, "f"), cwd=program.folder, stdout=file, stderr=subprocess.PIPE)
    assert (done.returncode, (program.folder / "f").read_text()) == (2, LIBSVM)
    assert b"standard output goes to the input f" in done.stderr


# Parameters go into the names of tests, which must not depend on the time.
PACKED, MORE = (gzip.compress(text, mtime=0) for text in (CSV.encode(), b"20,0\n21,1\n"))


@pytest.mark.parametrize("padding", [0, 1, 100_000])
def test_gzip_members_are_all_read_whatever_padding_lies_between(padding, program):
    (program.folder / "f.gz").write_bytes(PACKED + bytes(padding) + MORE + bytes(padding))
    assert program.json("inspect", "f.gz")["rows"] == 22


@pytest.mark.parametrize("tail", [b"20,0\n", bytes(512) + b"20,0\n", b"\x1f", MORE[:-3], MORE[:10] + bytes(9)])
@pytest.mark.parametrize("name", ["f.gz", "-"])
def test_other_bytes_after_gzip_data_are_an_error(tail, name, program):
    (program.folder / "f.gz").write_bytes(PACKED + tail)
    with subprocess.Popen(["cat", program.folder / "f.gz"], stdout=subprocess.PIPE) as pipe:
        assert "the compressed data" in program.fails("train", "svc", name, stdin=pipe.stdout)


@pytest.mark.parametrize("lost", [2, 3, 4])
def test_libsvm_files_that_are_cut_inside_their_last_line_are_refused(lost, program):
    program.run("svm-train", program.write("t", LIBSVM), "model")
    program.run("svm-scale", "-s", "range", "t")
    for name in ("model", "range"):
        program.write(name, (program.folder / name).read_text()[:-lost])
    assert "cut short" in program.fails("svm-predict", "t", "model", "out")
    assert "cut short" in program.fails("svm-scale", "-r", "range", "t")


def test_libsvms_model_with_an_infinite_rho_is_read(program, libsvm):
    libsvm("svm-train", "-s", 2, "-n", 1, program.write("t", LIBSVM), "model")
    assert "rho inf" in (program.folder / "model").read_text()
    libsvm("svm-predict", "t", "model", "theirs")
    program.run("svm-predict", "t", "model", "ours")
    assert (program.folder / "ours").read_text() == (program.folder / "theirs").read_text()


ADAM7 = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2), (1, 0, 2, 1)]


def png(pixels, interlaced):
    """Of big-endian samples in 1 to 4 channels. Pillow writes neither Adam7 nor 16-bit colour."""

    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    passes = [pixels[y::down, x::across] for y, x, down, across in ADAM7] if interlaced else [pixels]
    data = zlib.compress(b"".join(b"\0" + line.tobytes() for part in passes for line in part))
    height, width, channels = pixels.shape
    header = struct.pack(">IIBBBBB", width, height, 8 * pixels.itemsize, [0, 4, 2, 6][channels - 1], 0, 0, interlaced)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", data) + chunk(b"IEND", b"")


@pytest.mark.parametrize("interlaced", [False, True])
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize("dtype", [">u1", ">u2"])
def test_every_pixel_of_a_png_is_read(dtype, channels, interlaced, program):
    random = np.random.default_rng(0)
    pixels = random.integers(256, size=(19, 23, channels))
    expected = pixels[..., : 1 if channels < 3 else 3] + np.zeros(3, int)
    if channels % 2 == 0:
        pixels[..., -1] = 255 * random.integers(2, size=(19, 23))
        expected[pixels[..., -1] == 0] = 255
    (program.folder / "in.png").write_bytes(png((pixels * (np.iinfo(dtype).max // 255)).astype(dtype), interlaced))
    program.run("segment", "in.png", "-o", "out.png", "--spatial", 0.5, "--min-region", 0)
    assert_array_equal(np.asarray(Image.open(program.folder / "out.png")), expected)


def test_the_end_of_an_image_is_checked(program):
    pixels = np.random.default_rng(0).integers(256, size=(16, 16, 3), dtype=np.uint8)
    whole = png(pixels, False)
    for damaged in (whole[:-12], whole[:-1] + b"?", whole + whole):
        (program.folder / "in.png").write_bytes(damaged)
        assert "cannot read the PNG image" in program.fails("segment", "in.png", "-o", "out.png")

    Image.fromarray(pixels).save(program.folder / "in.jpg")
    whole = (program.folder / "in.jpg").read_bytes()
    (program.folder / "in.jpg").write_bytes(whole[:-2] + b"stray bytes in the scan" + whole[-2:])
    assert "cannot read the JPEG image" in program.fails("segment", "in.jpg", "-o", "out.png")
    (program.folder / "in.jpg").write_bytes(whole + b"a clip")
    assert "6 bytes follow the picture's end" in program.run("segment", "in.jpg", "-o", "out.png").stderr
