# Every target sets up what it needs in .venv. Only Python and a C++ compiler must be there first.

PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check
PYTEST := $(BIN)/python -m pytest -q -n auto
NATIVE := $(shell find xtensor -name '*.cpp' -o -name '*.h')
INSTALL := PATH="$(CURDIR)/$(BIN):$$PATH" $(PIP) --no-build-isolation --config-settings=build-dir=build

.PHONY: build demo test test-cuda test-libraries reference conformance benchmark lint peers clean

build: .venv/built

demo: .venv/extra-demo
	$(BIN)/python examples/kmeans.py

# Once for each instruction set that this processor runs.
test: .venv/extra-test
	@sets=$$($(BIN)/python -c 'import xtensor; print(*xtensor._native.instruction_sets()[1])') && \
	for isa in $$sets; do \
	  echo "Testing with $$isa loops"; \
	  XTENSOR_CPU_ISA=$$isa $(PYTEST) $(ARGS) || exit 1; \
	done

# On the GPU if there is one, and else on the host simulator.
test-cuda: .venv/extra-test .venv/extra-$(if $(shell nvidia-smi -L 2>/dev/null),cuda,nvrtc)
	$(PYTEST) --device cuda $(ARGS)

test-libraries: .venv/extra-test .venv/extra-libraries
	$(PYTEST) tests/libraries
	$(BIN)/python -m conformance.scipy_suite
	$(BIN)/python -m conformance.sklearn_suite

reference: .venv/built
	$(BIN)/python docs/make_reference.py

conformance: .venv/extra-conformance
	$(BIN)/python -m conformance.array_api $(ARGS)

benchmark: peers
	$(BIN)/python -m benchmarks $(ARGS)

# PyTorch and JAX, for the benchmark and for the tests that exchange arrays with them.
peers: .venv/extra-peers

lint: .venv/extra-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	@$(BIN)/clang-format --dry-run --Werror $(NATIVE) xtensor/_cuda/kernels/* \
	  tests/simulator/*.h tests/simulator/*.cpp

clean:
	rm -rf .venv build

.venv/tools:
	$(PYTHON) -m venv .venv
	$(PIP) scikit-build-core cmake ninja
	@touch $@

.venv/built: pyproject.toml CMakeLists.txt $(NATIVE) | .venv/tools
	@echo "Compiling xtensor; the first time takes a few minutes."
	@$(INSTALL) --editable .
	@touch $@

.venv/extra-%: pyproject.toml | .venv/built
	@echo "Installing the '$*' extra."
	@$(INSTALL) --editable '.[$*]'
	@touch $@
