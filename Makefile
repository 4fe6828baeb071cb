PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
CUDA_VENV := .venv-cuda
INSTALL := $(BIN)/python -m pip install --quiet
CUDA_FILES = $(shell find kernelvet/ ops tests benchmarks -name '*.cu' -o -name '*.cuh' -o -name '*.h')

# Many tests start a process, which would compile the package anew each time.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test test-long test-extensions test-slow lint format oracles

run: $(VENV)/.installed
	$(BIN)/kernelvet check --cases 300 --brief

test: $(VENV)/.installed
	$(BIN)/pytest -n 2 -m 'not long'

# Whole commands and searches. CI runs them after `make test`.
test-long: $(VENV)/.installed
	$(BIN)/pytest -n 2 -m long

# On PyTorch's CUDA build, in an environment of its own. The short PATH makes nvcc the wheel's.
test-extensions: $(CUDA_VENV)/.installed
	PATH="$(CURDIR)/$(CUDA_VENV)/bin:/usr/bin:/bin" pytest -n 2 tests/stand_in \
		--ignore tests/stand_in/test_cupy.py \
		'tests/test_docs.py::test_the_examples_work[pytorch-extensions]'

test-slow: $(VENV)/.installed
	$(BIN)/pytest -n auto --slow

lint: $(VENV)/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	@$(BIN)/clang-format --dry-run --Werror $(CUDA_FILES)

format: $(VENV)/.installed
	$(BIN)/ruff check --fix --exit-zero --quiet .
	$(BIN)/ruff format .
	@$(BIN)/clang-format -i $(CUDA_FILES)

# The array libraries that some tests compare with or drive. Without them those tests are skipped.
oracles: $(VENV)/.installed
	$(INSTALL) --constraint constraints-oracles.txt --editable '.[oracles]'

$(VENV)/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) --constraint constraints.txt --editable '.[dev]'
	touch $@

$(CUDA_VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(CUDA_VENV)
	$(CUDA_VENV)/bin/python -m pip install --quiet --no-compile \
		torch==2.14.1 torchvision==0.29.1 ninja --editable '.[nvcc]'
	touch $@
