# One-command entry points for Debian and Ubuntu. Each installs what it lacks; the build itself is CMake's.

BUILD := build/release
VENV := .venv
PYTHON ?= python3
JOBS ?= $(shell nproc)
CMAKE_FLAGS ?=
# The demo and the tests run here. Without a GPU, the code for one architecture is enough.
GPU_CODE ?= $(if $(shell nvidia-smi -L 2>/dev/null | grep '^GPU'),native,75;75-virtual)
WHEEL_GPU_CODE ?= all
CONFIGURE = cmake --preset release '-DMERCER_CUDA_ARCHITECTURES=$(GPU_CODE)'
# INSTALL=true leaves the system's packages alone.
INSTALL := scripts/install_packages.sh

BUILD_PACKAGES := g++ cmake ninja-build ca-certificates zlib1g-dev libhwy-dev libfmt-dev nlohmann-json3-dev libcli11-dev \
    libarchive-dev libutf8proc-dev libfast-float-dev libopenblas-dev libpng-dev libjpeg-dev libopenmpi-dev openmpi-bin
TEST_PACKAGES := libgtest-dev libgmock-dev python3-dev python3-venv libsvm-tools iproute2
LINT_PACKAGES := git clang-format-19 clang-tidy-22 libomp-22-dev
FUZZ_PACKAGES := clang-19 libclang-rt-19-dev
FUZZ_SECONDS ?= 20

FASHION_MNIST := /usr/share/datasets/fashion-mnist
CPU_DEMO_ROWS := 10000
CPP_FILES = $(shell git ls-files --cached --others --exclude-standard '*.cpp' '*.hpp' '*.h' '*.cu' '*.cuh')

.PHONY: help demo test other-gpus wheel test-wheel test-git record-interface fuzz lint format configure-tests
.NOTPARALLEL:

help:
	@echo "make demo              build, then train and test an SVM on Fashion-MNIST"
	@echo "make test              build, then run the C++, Python and command-line tests"
	@echo "make other-gpus        compile the code paths of the GPUs after 7.5"
	@echo "make wheel             build the sdist and a self-contained wheel, in dist/"
	@echo "make test-wheel        also install that wheel afresh, and use it"
	@echo "make test-git          install the last commit by its git URL, and use it"
	@echo "make record-interface  add new names, flags and kinds to the compatibility records"
	@echo "make fuzz              fuzz the readers and the model loader under the sanitizers"
	@echo "make lint              clang-format, clang-tidy, ruff, mypy and the include rule"
	@echo "make format            rewrite the code as clang-format and ruff want it"

demo:
	@$(INSTALL) $(BUILD_PACKAGES) dataset-fashion-mnist
	$(CONFIGURE) $(CMAKE_FLAGS)
	cmake --build $(BUILD) --parallel $(JOBS) --target mercer_cli
	@subset=; \
	if ! $(BUILD)/bin/mercer devices | grep -q '^cuda:'; then \
	    subset="--max-rows $(CPU_DEMO_ROWS)"; \
	    echo "There is no usable GPU, so the demo trains on $(CPU_DEMO_ROWS) of the 60000 images."; \
	fi; \
	set -x; \
	$(BUILD)/bin/mercer train svc $(FASHION_MNIST)/train-images-idx3-ubyte.gz \
	    --test $(FASHION_MNIST)/t10k-images-idx3-ubyte.gz --C 10 $$subset

test: configure-tests
	cmake --build $(BUILD) --parallel $(JOBS)
	ctest --test-dir $(BUILD) --output-on-failure
	PYTHONPATH=$(CURDIR)/$(BUILD)/python MERCER_PROGRAM=$(CURDIR)/$(BUILD)/bin/mercer $(VENV)/bin/python -m pytest -q

other-gpus: configure-tests
	cmake --build $(BUILD) --parallel $(JOBS) --target other_gpu_code

wheel:
	@$(INSTALL) $(BUILD_PACKAGES) python3-dev
	@$(MAKE) --silent $(VENV)/installed
	CMAKE_ARGS="-DMERCER_CUDA_ARCHITECTURES=$(WHEEL_GPU_CODE) $(CMAKE_FLAGS)" CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS) \
	    $(VENV)/bin/python scripts/build_packages.py

test-wheel: wheel
	MERCER_DIST=$(CURDIR)/dist $(VENV)/bin/python -m pytest -q tests/install

test-git:
	@$(INSTALL) $(BUILD_PACKAGES) python3-dev git
	@$(MAKE) --silent $(VENV)/installed
	CMAKE_ARGS="$(CMAKE_FLAGS)" MERCER_REQUIREMENT=git+file://$(CURDIR) $(VENV)/bin/python -m pytest -q tests/install

# RECORD_FLAGS=--afresh starts again, which breaks the promise to any release.
record-interface:
	PYTHONPATH=$(BUILD)/python:tests/python MERCER_PROGRAM=$(BUILD)/bin/mercer $(VENV)/bin/python tests/compatibility/record.py $(RECORD_FLAGS)

fuzz: configure-tests
	@$(INSTALL) $(FUZZ_PACKAGES)
	cmake --build $(BUILD) --parallel $(JOBS) --target mercer_cli
	JOBS=$(JOBS) scripts/fuzz.sh $(BUILD) $(FUZZ_SECONDS)

# clang-tidy 22 skips the system's headers, which makes it three times as fast as 19.
# It sees no .cu file: those rely on nvcc's warnings, which are errors in CI.
lint: configure-tests
	@$(INSTALL) $(LINT_PACKAGES)
	$(VENV)/bin/python scripts/check_includes.py
	$(VENV)/bin/ruff check
	$(VENV)/bin/ruff format --check
	cmake --build $(BUILD) --parallel $(JOBS) --target core_stub
	cp $(BUILD)/python/mercer/_core.pyi python/mercer/
	$(VENV)/bin/mypy
	@echo clang-format-19 && clang-format-19 --dry-run --Werror $(CPP_FILES)
	@JOBS=$(JOBS) $(VENV)/bin/python scripts/tidy.py $(BUILD) $(filter %.cpp,$(CPP_FILES))

format: $(VENV)/installed
	@$(INSTALL) clang-format-19
	@clang-format-19 -i $(CPP_FILES)
	$(VENV)/bin/ruff check --select I --fix
	$(VENV)/bin/ruff format

configure-tests:
	@$(INSTALL) $(BUILD_PACKAGES) $(TEST_PACKAGES)
	@$(MAKE) --silent $(VENV)/installed
	$(CONFIGURE) -DMERCER_TESTS=ON -DMERCER_PYTHON=ON -DPython_EXECUTABLE=$(CURDIR)/$(VENV)/bin/python $(CMAKE_FLAGS)

$(VENV)/installed: requirements-dev.txt
	@$(INSTALL) python3-venv
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/python -m pip install --quiet --requirement requirements-dev.txt
	touch $@
