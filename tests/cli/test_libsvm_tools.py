"""svm-train, svm-predict and svm-scale against LIBSVM's own."""

import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

NUMBER = r"-?\d+\.?\d*(?:e[-+]?\d+)?"


def libsvm_text(rows, labels):
    lines = (" ".join(f"{i + 1}:{value:.6g}" for i, value in enumerate(row) if value) for row in rows)
    return "".join(f"{label:.6g} {line}\n" for label, line in zip(labels, lines, strict=True))


def numbers(text):
    return np.array(re.findall(NUMBER, text), float)


def wording(text):
    """Without numbers, or the marks of LIBSVM's progress."""
    return re.sub(NUMBER, "#", re.sub(r"(?m)^[.*]*\n", "", text))


@pytest.fixture
def files(program):
    """`classes` has labels that first appear as 7, -2, 3; `signs` as -1, 1; and `values` is for regression."""
    random = np.random.default_rng(0)
    classes = np.arange(150) % 3
    rows = 0.6 * random.normal(size=(150, 5)) + 0.8 * np.eye(5)[classes] + 0.5
    rows[random.uniform(size=rows.shape) < 0.2] = 0
    program.write("classes", libsvm_text(rows, np.array([7, -2, 3])[classes]))
    program.write("signs", libsvm_text(rows, np.where(classes == 0, -1, 1)))
    program.write("values", libsvm_text(rows, np.sin(2 * rows[:, 0]) + rows[:, 1] + 0.3 * random.normal(size=150)))
    return rows


@pytest.fixture
def mercer(program, device):
    return lambda *arguments: program.run(*arguments, env=os.environ | {"MERCER_DEVICE": device}).stdout


def read(program, name):
    return (program.folder / name).read_text()


def header(program, name):
    return read(program, name).partition("SV\n")[0]


@pytest.mark.usefixtures("files")
@pytest.mark.parametrize("kernel", ["-t 0", "-t 1 -d 2 -r 1", "-t 2 -g 0.5", "-t 3 -g 0.01"])
@pytest.mark.parametrize(
    "options",
    ["-s 0 -c 2 -w7 3 classes", "-s 1 -n 0.71 classes", "-s 2 signs", "-s 3 -p 0.2 values", "-s 4 -h 0 values"],
)
def test_each_reads_the_others_model(program, mercer, libsvm, options, kernel):
    arguments = ["-e", 1e-7, "-m", 10, *kernel.split(), *options.split()]
    data = arguments[-1]
    ours, theirs = mercer("svm-train", *arguments, "ours"), libsvm("svm-train", *arguments, "theirs")
    assert wording(ours) == wording(theirs)
    assert wording(header(program, "ours")) == wording(header(program, "theirs"))
    if "-t 3" not in kernel:  # It is not convex, so the two may stop at different points.
        objectives = [numbers(" ".join(re.findall(r"obj = \S+", log))) for log in (ours, theirs)]
        assert_allclose(*objectives, rtol=1e-4)
        assert_allclose(*(numbers(re.sub(r"#iter.*", "", log)) for log in (ours, theirs)), rtol=1e-3, atol=1e-3)
        assert_allclose(numbers(header(program, "ours")), numbers(header(program, "theirs")), rtol=1e-3, atol=1e-3)

    program.write("new", re.sub(r"(?m)$(?=\n)", " 6:0.1", read(program, data)).replace("1:0.", "1:0.1"))
    for model in ("ours", "theirs"):
        assert mercer("svm-predict", "new", model, "a") == libsvm("svm-predict", "new", model, "b")
        assert_allclose(numbers(read(program, "a")), numbers(read(program, "b")), atol=1e-9)


@pytest.mark.usefixtures("files")
@pytest.mark.parametrize("options", ["classes", "signs", "-s 1 classes", "-s 3 values"])
def test_probabilities_cross_in_both_directions(program, mercer, libsvm, options):
    arguments = ["-q", "-b", 1, *options.split()]
    assert mercer("svm-train", *arguments, "ours") == libsvm("svm-train", *arguments, "theirs") == ""
    assert wording(header(program, "ours")) == wording(header(program, "theirs"))
    for model in ("ours", "theirs"):
        for flag in (1, 0):
            given = ["-b", flag, arguments[-1], model]
            assert mercer("svm-predict", *given, "a") == libsvm("svm-predict", *given, "b")
            assert wording(read(program, "a")) == wording(read(program, "b"))
            assert_allclose(numbers(read(program, "a")), numbers(read(program, "b")), atol=5e-3)


@pytest.mark.usefixtures("files")
@pytest.mark.parametrize(
    "options",
    ["-v 5 classes", "-v 4 -w-1 4 signs", "-v 150 signs", "-v 3 -s 1 classes", "-v 3 -s 2 signs", "-v 7 -s 3 values"],
)
def test_cross_validation_deals_libsvms_folds(program, mercer, libsvm, options):
    before = program.files()
    ours, theirs = (run("svm-train", "-q", "-e", 1e-7, *options.split()) for run in (mercer, libsvm))
    assert wording(ours) == wording(theirs)
    assert_allclose(numbers(ours), numbers(theirs), rtol=1e-5)
    assert program.files() == before


def test_the_published_figures_for_heart_scale(program, mercer, data):
    heart = data / "libsvm/heart_scale"
    assert mercer("svm-train", "-v", 5, heart) == "Cross Validation Accuracy = 82.963%\n"
    log = mercer("svm-train", heart)
    assert_allclose(numbers(re.search(r"obj.*", log)[0]), [-100.877288, 0.424462], atol=1e-3)
    assert log.endswith("nSV = 132, nBSV = 107\nTotal nSV = 132\n")
    assert "label 1 -1\n" in read(program, "heart_scale.model")


def test_a_precomputed_kernel_follows_the_serial_numbers(program, mercer, libsvm, files):
    gram = np.exp(-((files[:, None] - files) ** 2).sum(axis=2))
    lines = [f"{i % 3} 0:{i + 1} " + " ".join(f"{j + 1}:{k:.8g}" for j, k in enumerate(gram[i])) for i in range(150)]
    program.write("all", "\n".join(lines))
    program.write("some", "\n".join(lines[:40:-1]))
    for run, model in [(mercer, "ours"), (libsvm, "theirs")]:
        run("svm-train", "-t", 4, "-e", 1e-7, "some", model)
    assert_allclose(numbers(read(program, "ours")), numbers(read(program, "theirs")), atol=1e-4)
    assert mercer("svm-predict", "all", "theirs", "a") == libsvm("svm-predict", "all", "ours", "b")
    assert read(program, "a") == read(program, "b")
    assert mercer("svm-train", "-t", 4, "-v", 3, "some") == libsvm("svm-train", "-q", "-t", 4, "-v", 3, "some")
    assert "signs:1: with a precomputed kernel" in program.fails("svm-train", "-t", 4, "signs")
    assert "is absent" in program.fails("svm-predict", "signs", "ours", "a")


@pytest.mark.parametrize("text", ["1 1:1\n0 1:2\n", "-1 1:1\n1 1:2", "2 1:1\n2 1:3\n", "5\n4 1355191:1\n"])
def test_small_files_give_libsvms_model(program, mercer, libsvm, text):
    program.write("data", text)
    mercer("svm-train", "data", "ours")
    libsvm("svm-train", "data", "theirs")
    assert wording(read(program, "ours")) == wording(read(program, "theirs"))
    assert_allclose(numbers(read(program, "ours")), numbers(read(program, "theirs")), atol=1e-6)
    assert mercer("svm-predict", "data", "theirs", "a") == libsvm("svm-predict", "data", "ours", "b")


@pytest.mark.usefixtures("files")
@pytest.mark.parametrize("options", ["", "-l 0 -u 5", "-y -3 3"])
def test_scaling_and_range_files_are_libsvms_to_the_byte(program, libsvm, options):
    program.write(
        "train", "".join(f"{line} 7:4 9:{i % 2}\n" for i, line in enumerate(read(program, "values").splitlines()))
    )
    program.write("test", "1.5 1:9 6:1\n-1\n")
    ours = program.run("svm-scale", *options.split(), "-s", "ours", "train")
    assert ours.stdout == libsvm("svm-scale", *options.split(), "-s", "theirs", "train")
    assert read(program, "ours") == read(program, "theirs")
    restored = program.run("svm-scale", "-r", "theirs", "test")
    assert restored.stdout == libsvm("svm-scale", "-r", "ours", "test")
    assert "such as index 6, is left out" in restored.stderr


@pytest.mark.usefixtures("files")
def test_svm_grid_drives_the_link(program, libsvm):
    link = Path(program.path).parent / "libsvm/svm-train"
    grid = ["svm-grid", "-log2c", "-1,3,2", "-log2g", "0,-2,-2", "-gnuplot", "null", "-out", "null", "-e", 1e-7]
    ours, theirs = (libsvm(*grid, "-svmtrain", path, "classes") for path in (link, shutil.which("svm-train")))
    assert ours == theirs
    assert ours.count("[local]") == 6


@pytest.mark.usefixtures("files")
@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("svm-train -t absdiff signs", 2, "not a kernel that LIBSVM's format can hold"),
        ("svm-train -t 5 signs", 2, "not a kernel that LIBSVM's format can hold"),
        ("svm-train -c 0 signs", 2, "-c: '0' is not above 0"),
        ("svm-train -c", 2, "-c: its value is missing"),
        ("svm-train -z 1 signs", 2, "no option '-z'"),
        ("svm-train -w 1 signs", 2, "a label must follow -w"),
        ("svm-train signs model -q", 2, "options go before the files"),
        ("svm-train signs signs", 2, "would overwrite the input"),
        ("svm-train -s 2 -b 1 signs", 2, "no probabilities"),
        ("svm-train -s 1 -n 0.9 signs", 1, "infeasible"),
        ("svm-train values", 1, "values:1: "),
        ("svm-predict signs signs out", 1, "signs:1: '-1' is not in the header"),
        ("svm-scale -l 1 -u 1 signs", 2, "-l must be below -u"),
        ("svm-scale -s a -r b signs", 2, "not both"),
        ("svm-scale -r signs values", 1, "signs:1: expected the line 'x'"),
    ],
)
def test_mistakes_are_named_and_write_nothing(program, arguments, status, message):
    assert message in program.fails(*arguments.split(), status=status)


@pytest.mark.usefixtures("files")
@pytest.mark.parametrize(
    ("pattern", "replacement", "message"),
    [
        (r"[^\n]*\n\Z", "", "model:5: total_sv: it says"),
        (r"SV\n.*", "", "no line 'SV'"),
        (r"gamma[^\n]*\n", "", "no line 'gamma'"),
        (r"gamma ", "gamma -", "gamma must"),
        (r"rbf", "laplace", "model:2: kernel_type: 'laplace' is not one of"),
        (r"rho \S+", "rho", "rho: expected 3 numbers, and found 2"),
        (r"rho \S+", "rho nan", "'nan' is not a finite number"),
        (r"nr_class 3", "nr_class 2000000000", "label: expected"),
        (r"nr_sv ", "nr_sv 1", "do not add up"),
        (r"label 7", "label 3", "label: one repeats"),
        (r"SV\n\S+ ", "SV\n", "model:10: the row must start with 2"),
    ],
)
def test_a_damaged_model_is_refused_with_its_line(program, pattern, replacement, message):
    program.run("svm-train", "classes", "model")
    program.write("model", re.sub(pattern, replacement, read(program, "model"), count=1, flags=re.DOTALL))
    assert message in program.fails("svm-predict", "classes", "model", "out")
