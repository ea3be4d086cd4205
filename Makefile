# Every target sets up what it needs in .venv. Only Python and a C++ compiler must be there first.

PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check
PYTEST := $(BIN)/python -m pytest -q -n auto
NATIVE := $(shell find xtensor -name '*.cpp' -o -name '*.h')
CUDA_EXTRAS := .venv/extra-test .venv/extra-$(if $(shell nvidia-smi -L 2>/dev/null),cuda,nvrtc)
# The tests that need not run again for each instruction set.
ABOVE_KERNELS := tests/autograd tests/robustness \
  $(filter-out tests/nn/test_fused%,$(wildcard tests/nn/test_*.py))
# Prints the packages of an extra. Installing those by name spares pip a build for each extra.
EXTRA := import sys, tomllib; project = tomllib.load(open("pyproject.toml", "rb"))["project"]; \
  print(*project["optional-dependencies"][sys.argv[1]], sep="\n")

.PHONY: build demo examples test test-fuse test-cuda test-libraries test-numpy test-examples \
  conformance sanitize benchmark launches figures reference lint peers clean

build: .venv/built

demo: .venv/built .venv/extra-demo
	$(BIN)/python examples/ripples.py
	@echo
	$(BIN)/python examples/kmeans.py

# What the scripts in examples/ need.
examples: .venv/built .venv/extra-examples

# The kernels' tests run again for each older instruction set that this processor has, with
# OLDER_ARGS added.
test: .venv/built .venv/extra-test
	$(PYTEST) $(ARGS)
	@for isa in $$($(BIN)/python -c 'import xtensor; print(*xtensor._native.instruction_sets()[1][:-1])'); do \
	  echo "Testing with $$isa loops"; \
	  XTENSOR_CPU_ISA=$$isa $(PYTEST) $(addprefix --ignore=,$(ABOVE_KERNELS)) \
	    $(ARGS) $(OLDER_ARGS) || exit 1; \
	done

# The same tests with `fuse` on for the process, and again with every op deferred and compiled.
test-fuse: .venv/built .venv/extra-test
	XTENSOR_FUSE=1 $(PYTEST) $(ARGS)
	XTENSOR_FUSE=all $(PYTEST) $(ARGS)

# On the GPU if there is one, and else on the host simulator.
test-cuda: .venv/built $(CUDA_EXTRAS)
	$(PYTEST) --device cuda $(ARGS)

test-libraries: .venv/built .venv/extra-test .venv/extra-libraries
	$(PYTEST) tests/libraries
	$(BIN)/python -m conformance.scipy_suite
	$(BIN)/python -m conformance.sklearn_suite

test-numpy: .venv/built .venv/extra-test .venv/extra-libraries
	$(BIN)/python -m conformance.numpy_suite $(ARGS)

# This downloads two pretrained models.
test-examples: examples peers .venv/extra-test
	$(BIN)/python -m pytest -q tests/examples

conformance: .venv/built .venv/extra-conformance $(if $(findstring cuda,$(ARGS)),$(CUDA_EXTRAS))
	$(BIN)/python -m conformance.array_api $(ARGS)

sanitize: .venv/built .venv/extra-test
	PATH="$(CURDIR)/$(BIN):$$PATH" .ci/sanitize $(ARGS)

benchmark: .venv/built peers .venv/extra-benchmark
	$(BIN)/python -m benchmarks $(ARGS)

# What calls on a GPU cost the host. It needs no GPU.
launches: .venv/built
	$(BIN)/python -m benchmarks.launches

# The tables and the chart of docs/performance.md and the README.
figures: .venv/built peers .venv/extra-benchmark
	$(BIN)/python -m benchmarks.publish $(ARGS)

reference: .venv/built
	$(BIN)/python docs/make_reference.py
	$(BIN)/python docs/make_numpy_names.py

# PyTorch, JAX and Numba, for the benchmark and for the tests that compare or exchange with them.
peers: .venv/extra-peers

lint: .venv/built .venv/extra-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	@$(BIN)/clang-format --dry-run --Werror $(shell find xtensor tests -name '*.cpp' -o -name '*.h' -o -name '*.cuh')

clean:
	rm -rf .venv build

.venv/tools:
	$(PYTHON) -m venv .venv
	$(PIP) scikit-build-core cmake ninja
	@touch $@

.venv/built: pyproject.toml CMakeLists.txt $(NATIVE) | .venv/tools
	@echo "Compiling xtensor; the first time takes a few minutes."
	@PATH="$(CURDIR)/$(BIN):$$PATH" $(PIP) --no-build-isolation --config-settings=build-dir=build --editable .
	@touch $@

.venv/extra-%: pyproject.toml | .venv/tools
	@echo "Installing the '$*' extra."
	@$(BIN)/python -c '$(EXTRA)' $* > $@.txt
	@$(PIP) -r $@.txt
	@touch $@
