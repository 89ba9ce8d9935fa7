"""The wheel and the sdist in MERCER_DIST, as a user gets them. `make test-wheel` builds them and runs this."""

import os
import re
import signal
import subprocess
import sys
import sysconfig
import tarfile
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
# What the manylinux standard lets a wheel expect of any system, and the C library's own parts.
SYSTEM_LIBRARY = re.compile(r"(ld-linux|lib(c|m|mvec|dl|rt|pthread|util|gcc_s|stdc\+\+|z))[.-]")


def only(pattern):
    if "MERCER_DIST" not in os.environ:
        pytest.skip("needs MERCER_DIST: run `make test-wheel`")
    (path,) = Path(os.environ["MERCER_DIST"]).glob(pattern)
    return path


class Installation:
    """A new virtual environment, whose commands see nothing of the checkout."""

    def __init__(self, folder, requirement):
        self.folder = folder
        subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)
        install = [folder / "venv/bin/pip", "install", "--quiet", "--no-compile", requirement]
        subprocess.run(install, check=True, env=os.environ | {"PYTHONPATH": ""})
        (self.packages,) = folder.glob("venv/lib/*/site-packages")

    def run(self, script, **environment):
        environment |= {"PATH": f"{self.folder}/venv/bin:{os.defpath}", "MERCER_DEVICE": "cpu"}
        done = subprocess.run(["bash", "-ec", script], cwd=self.folder, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """MERCER_REQUIREMENT, such as a git URL, is installed in place of the wheel."""
    installation = Installation(
        tmp_path_factory.mktemp("a user"), os.environ.get("MERCER_REQUIREMENT") or only("*.whl")
    )
    (installation.folder / "line.csv").write_text("x,y\n" + "".join(f"{x},{2 * x}\n" for x in range(20)))
    return installation


def started_libraries(log):
    """From what the loader prints under LD_DEBUG=files."""
    return {Path(file).resolve() for file in re.findall(r"calling init: (.+)", log)}


def test_the_shell_trains_and_predicts_and_python_reads_its_model(installed):
    installed.run("mercer train kernel-ridge line.csv --alpha 1e-6 -o model")
    from_shell = installed.run("printf 'x\\n7.5\\n' | mercer predict model -").stdout.split()[1]
    from_python = installed.run("python -c \"import mercer; print(*mercer.load('model').predict([[7.5]]))\"").stdout
    assert [float(from_shell), float(from_python)] == pytest.approx([15, 15], abs=0.01)


def test_python_trains_and_predicts_with_scipys_openblas(installed):
    (installed.folder / "fit.py").write_text("""if True:
        import mercer, pathlib
        table = mercer.read_table("line.csv")
        print(*mercer.SVC().fit(table.X, table.y > 20).predict([[2], [18]]))
        print(*mercer.KernelRidge(alpha=1e-6, solver="cholesky").fit(table.X, table.y).predict([[7.5]]).round(3))
        print(pathlib.Path("/proc/self/maps").read_text())
    """)
    classes, estimate, *maps = installed.run("python fit.py").stdout.splitlines()
    assert (classes, estimate) == ("False True", "15.0")
    assert [line for line in maps if "openblas" in line and str(installed.packages) not in line] == []


def test_the_wheel_needs_only_a_bare_system(installed):
    only("*manylinux*.whl")
    train = installed.run("mercer train gp line.csv", LD_DEBUG="files").stderr
    program = started_libraries(train[train.index("initialize program: " + str(installed.folder)) :])
    ldd = installed.run("ldd venv/lib/*/site-packages/{mercer/_core*.so,_mercer_wheel/bin/mercer}").stdout
    libraries = program | {Path(file).resolve() for file in re.findall(r"=> (.+) \(", ldd)}
    assert any("openblas" in file.name for file in program)
    # The command starts in Python, which loads some of its own modules.
    libraries = {file for file in libraries if file.parent.name != "lib-dynload"}
    outside = {file.name for file in libraries if installed.packages not in file.parents}
    assert {name for name in outside if not SYSTEM_LIBRARY.match(name) and not name.startswith("libpython")} == set()


def test_the_wheel_has_the_stable_abi_from_python_3_12():
    wheel = only("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        (extension,) = (name for name in archive.namelist() if re.fullmatch(r"mercer/_core.*\.so", name))
    if sys.version_info >= (3, 12) and not sysconfig.get_config_var("Py_GIL_DISABLED"):
        assert ("-cp312-abi3-" in wheel.name, extension) == (True, "mercer/_core.abi3.so")
    else:
        assert ("abi3" in wheel.name, extension) == (False, "mercer/_core" + sysconfig.get_config_var("EXT_SUFFIX"))


def test_the_wheel_has_the_licences_of_what_it_bundles(installed):
    only("*.whl")
    (folder,) = installed.packages.glob("mercer-*.dist-info/licenses")
    notices = " ".join(path.name for path in (folder / "bundled").iterdir())
    copied = [re.match(r"lib[a-z]+", path.name)[0] for path in (installed.packages / "mercer.libs").iterdir()]
    assert "libgomp" in copied
    assert [name for name in [*copied, "nanobind", "GPL"] if name not in notices] == []
    assert (folder / "LICENSE").read_text() == (ROOT / "LICENSE").read_text()


def test_nvidias_folder_is_on_the_library_path_after_the_users(installed):
    folder = installed.packages / "nvidia" / "cu13" / "lib"
    folder.mkdir(parents=True, exist_ok=True)
    script = "python -c \"import mercer, os; print(os.environ['MERCER_LIBRARY_PATH'])\""
    folders = installed.run(script, MERCER_LIBRARY_PATH="/own").stdout.strip().split(":")
    assert folders == ["/own", str(installed.packages / "scipy.libs"), str(folder)]


def test_the_command_has_the_programs_status_and_signals(installed):
    assert installed.run("mercer trian || echo $?").stdout == "2\n"
    closed_early = "seq -f '1 1:%g' 50000 >long; mercer svm-scale long | true; echo ${PIPESTATUS[0]}"
    assert installed.run(closed_early).stdout == f"{128 + signal.SIGPIPE}\n"


@pytest.mark.skipif(sys.version_info >= (3, 13), reason="SciPy 1.11 has no wheel for this Python")
def test_the_oldest_scipys_openblas_serves_too(installed):
    """Its file and its functions have other names, and it does not find its own dependencies."""
    old = installed.folder / "old"
    pip = [installed.folder / "venv/bin/pip", "install", "--quiet", "--no-compile", "--no-deps", "--target", old]
    subprocess.run([*pip, "scipy==1.11.4"], check=True)
    log = installed.run("mercer train gp line.csv", PYTHONPATH=str(old), LD_DEBUG="files").stderr
    assert [file.parent for file in started_libraries(log) if "openblas" in file.name] == [old / "scipy.libs"]


def test_the_sdist_has_the_sources_and_no_build():
    with tarfile.open(only("*.tar.gz")) as archive:
        packed = {name.partition("/")[2] for name in archive.getnames()}
    sources = subprocess.run(
        ["git", "ls-files"], cwd=ROOT, capture_output=True, text=True, check=True
    ).stdout.splitlines()
    assert set(sources) - packed == set()
    assert [name for name in packed if name.startswith(("build/", "dist/", ".venv/"))] == []
