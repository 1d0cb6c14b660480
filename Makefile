PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --config-settings editable_mode=strict

# A strict editable install links each file, which is what lets mypy and editors follow the folder
# mapping in pyproject.toml. So it is repeated whenever the list of files changes.
LINKED := $(VENV)/linked-$(shell find app kb engine learners tui examples -type f ! -name '*.pyc' | sort | cksum | cut -d' ' -f1)

.PHONY: demo test lint format check wheel benchmark

demo: $(VENV)/runtime $(LINKED)
	$(BIN)/neurules consult examples/food-help.rules

test: $(VENV)/dev $(LINKED)
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --quiet -rfEs --numprocesses auto --maxprocesses 4

lint: $(VENV)/dev $(LINKED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/python .ci/floors.py

format: $(VENV)/dev
	$(BIN)/ruff check --fix --select I .
	$(BIN)/ruff format .

check: lint test

wheel: $(VENV)/dev
	PYTHON=$(abspath $(BIN)/python) bash .ci/wheel

benchmark: $(VENV)/benchmarks $(LINKED)
	$(BIN)/python -m benchmarks.inference
	$(BIN)/python -m benchmarks.policies
	$(BIN)/python -m benchmarks.households

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/runtime: pyproject.toml | $(BIN)/python
	$(INSTALL) --editable .
	rm -f $(VENV)/linked-*
	touch $@ $(LINKED)

$(VENV)/dev $(VENV)/benchmarks: pyproject.toml | $(BIN)/python
	$(INSTALL) --editable '.[$(@F)]'
	rm -f $(VENV)/linked-*
	touch $@ $(LINKED)

$(LINKED): | $(BIN)/python
	$(INSTALL) --no-deps --editable .
	rm -f $(VENV)/linked-*
	touch $@
