"""Which GPUs a build compiles for, with mocks of nvidia-smi and nvcc."""

import shutil
import subprocess
from pathlib import Path

import pytest

MODULE = Path(__file__).resolve().parents[2] / "cmake" / "CudaArchitectures.cmake"
CUDA_12_4 = [70, 75, 80, 86, 89, 90]
CUDA_13 = [75, 80, 86, 89, 90, 100, 120]


@pytest.fixture
def choose(tmp_path):
    cmake = shutil.which("cmake") or pytest.skip("needs CMake")

    def mock(name, lines):
        (tmp_path / name).write_text("#!/bin/sh\n" + "".join(f"echo {line}\n" for line in lines))
        (tmp_path / name).chmod(0o755)

    def run(request, gpus=None, known=CUDA_13):
        mock("nvcc", [f"compute_{number}" for number in known])
        if gpus is not None:
            mock("nvidia-smi", gpus)
        (tmp_path / "choose.cmake").write_text(f"""
            cmake_minimum_required(VERSION 3.22)
            include("{MODULE}")
            mercer_choose_architectures(chosen "{request}" nvcc)
            message("${{chosen}}")
        """)
        command = [cmake, "-P", tmp_path / "choose.cmake"]
        return subprocess.run(command, env={"PATH": str(tmp_path)}, capture_output=True, text=True).stderr.strip()

    return run


def test_native_is_each_gpu_that_is_new_enough_once(choose):
    assert choose("native", ["8.6", "9.0", "7.0", "8.6", "12.0"]) == "86;90a;120"


def test_a_gpu_that_nvcc_does_not_know_gets_ptx(choose):
    assert choose("native", ["12.0"], CUDA_12_4) == "80-virtual"


@pytest.mark.parametrize("gpus", [None, [], ["6.1"], ["NVML library version: 535.104; exit 18"]])
def test_without_a_gpu_the_code_serves_any(choose, gpus):
    assert choose("native", gpus) == "75;80;90a;80-virtual"


def test_all_is_the_wheels_code_and_needs_a_recent_nvcc(choose):
    assert choose("all", ["8.6"]) == "75;80;90a;100;120;100-virtual"
    assert "needs nvcc 12.8" in choose("all", known=CUDA_12_4)


def test_a_list_is_kept(choose):
    assert choose("90a;80-virtual", ["7.5"]) == "90a;80-virtual"
