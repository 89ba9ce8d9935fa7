import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mercer

Image = pytest.importorskip("PIL.Image")
ImageOps = pytest.importorskip("PIL.ImageOps")

# Six flat regions on JPEG's blocks, with no symmetry.
LABELS = np.kron(np.arange(6).reshape(2, 3), np.ones((16, 16), int))
RGB = np.array([[200, 30, 30], [20, 160, 40], [30, 40, 190], [240, 230, 60], [0, 0, 0], [128, 128, 128]], np.uint8)[
    LABELS
]
GREY = (40 * LABELS + 20).astype(np.uint8)


def segmented(program, name):
    program.run("segment", name, "-o", "out.png")
    return np.asarray(Image.open(program.folder / "out.png")).astype(int)


@pytest.mark.parametrize(
    ("image", "expected"),
    [
        (Image.fromarray(RGB), RGB),
        (Image.fromarray(RGB).quantize(6), RGB),
        (Image.fromarray(RGB).convert("RGBA"), RGB),
        (Image.fromarray(np.dstack([RGB, np.uint8(255) * (LABELS != 1)])), np.where(LABELS[..., None] == 1, 255, RGB)),
        (Image.fromarray(GREY), np.dstack([GREY] * 3)),
        (Image.fromarray(GREY).convert("LA"), np.dstack([GREY] * 3)),
        (Image.fromarray(GREY.astype(np.uint16) * 257), np.dstack([GREY] * 3)),
        (Image.fromarray(LABELS % 2 == 1), np.dstack([255 * (LABELS % 2)] * 3)),
    ],
    ids=["rgb", "palette", "opaque", "transparent", "grey", "grey and alpha", "16-bit", "1-bit"],
)
def test_reads_every_kind_of_png(image, expected, program):
    image.save(program.folder / "in.png")
    assert_array_equal(segmented(program, "in.png"), expected)


@pytest.mark.parametrize(
    ("mode", "options"), [("RGB", {}), ("RGB", {"progressive": True}), ("L", {}), ("CMYK", {})], ids=str
)
def test_reads_every_kind_of_jpeg_whatever_its_name(mode, options, program):
    Image.fromarray(RGB).convert(mode).save(program.folder / "in.png", "JPEG", quality=98, subsampling=0, **options)
    assert_allclose(segmented(program, "in.png"), Image.open(program.folder / "in.png").convert("RGB"), atol=2)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_turns_a_photograph_upright(orientation, program):
    exif = Image.Exif()
    exif[0x112] = orientation
    exif.endian = "<>"[orientation % 2]
    Image.fromarray(RGB).save(program.folder / "in.jpg", quality=98, subsampling=0, exif=exif)
    assert_allclose(
        segmented(program, "in.jpg"), ImageOps.exif_transpose(Image.open(program.folder / "in.jpg")), atol=2
    )


@pytest.mark.parametrize(
    ("name", "read"),
    [("labels.npy", np.load), ("labels.png", Image.open), ("labels.csv", lambda path: np.loadtxt(path, delimiter=","))],
)
def test_writes_the_labels_that_python_gives(name, read, program, device):
    rgb = np.random.default_rng(0).integers(256, size=(30, 41, 3), dtype=np.uint8)
    Image.fromarray(rgb).save(program.folder / "in.png")
    options = "--spatial", 3, "--color", 20, "--min-region", 2, "--device", device
    summary = program.json("segment", "in.png", "--labels", name, *options)
    expected, _ = mercer.segment_image(rgb, spatial=3, color=20, min_region=2, device=device)
    assert summary["regions"] == expected.max() + 1 > 256
    assert_array_equal(np.asarray(read(program.folder / name)), expected)


@pytest.mark.parametrize(("name", "kind"), [("in.png", "PNG"), ("in.jpg", "JPEG")])
@pytest.mark.parametrize("fraction", [0.02, 0.6])
def test_refuses_a_truncated_image(name, kind, fraction, program):
    path = program.folder / name
    Image.fromarray(np.random.default_rng(0).integers(256, size=(64, 64, 3), dtype=np.uint8)).save(path)
    path.write_bytes(path.read_bytes()[: int(fraction * path.stat().st_size)])
    assert f"{name}: cannot read the {kind} image" in program.fails("segment", name, "-o", "out.png")


def test_refuses_other_files_and_unsafe_outputs(program):
    Image.fromarray(RGB).save(program.folder / "in.png")
    assert "not a PNG or JPEG" in program.fails("segment", program.write("a.csv", "1,2\n"), "-o", "out.png")
    assert "overwrite the input" in program.fails("segment", "in.png", "-o", "in.png", status=2)
    assert "same file" in program.fails("segment", "in.png", "-o", "a.png", "--labels", "./a.png", status=2)
    assert "written as PNG" in program.fails("segment", "in.png", "-o", "out.jpg", status=2)
    assert "give -o" in program.fails("segment", "in.png", status=2)
