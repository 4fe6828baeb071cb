PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet
CUDA_FILES = $(shell find kernelvet/ ops tests benchmarks -name '*.cu' -o -name '*.cuh' -o -name '*.h')

# Many tests start a process, which would compile the package anew each time.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test test-long test-slow lint format oracles

run: $(VENV)/.installed
	$(BIN)/kernelvet check --cases 300

test: $(VENV)/.installed
	$(BIN)/pytest -n 2 -m 'not long'

# Whole commands and searches. CI runs them after `make test`.
test-long: $(VENV)/.installed
	$(BIN)/pytest -n 2 -m long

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
