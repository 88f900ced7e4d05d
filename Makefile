# Each target sets up what it needs in .venv, and needs only Python 3.11 or later.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test test-lowest lint bench

demo: $(VENV)/.has-foretell
	mkdir -p out
	$(BIN)/foretell forecast examples/airline.csv --horizon 24 -o out/airline.csv --report out/airline.html
	@echo "Open out/airline.html in a browser."

# Compiled code checks no bounds unless it is asked to. Each worker takes whole files, which share their fixtures.
# The workers fill the cores, so threads inside BLAS would only wait on each other.
test: $(VENV)/.has-test $(VENV)/.has-dask $(VENV)/.has-cloud
	NUMBA_BOUNDSCHECK=1 OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest -n auto --maxprocesses 4 --dist loadfile $(ARGS)

# The same tests with each dependency at the lower bound that pyproject.toml gives it, and with pandas 2.
test-lowest:
	mkdir -p .venv-lowest
	{ sed -n 's/^    "\([a-z0-9-]*\)>=\([0-9.]*\)",$$/\1==\2/p' pyproject.toml; echo 'pandas==2.2.*'; } > .venv-lowest/pins.txt
	PIP_CONSTRAINT=.venv-lowest/pins.txt $(MAKE) VENV=.venv-lowest test

lint: $(VENV)/.has-lint $(VENV)/.has-test $(VENV)/.has-dask
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

# The peers hold some libraries back, so they get an environment of their own.
bench:
	$(MAKE) VENV=.venv-bench .venv-bench/.has-bench
	.venv-bench/bin/python benchmarks/run.py $(ARGS)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Foretell needs Python 3.11 or later. Name one: make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.has-foretell: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable .
	touch $@

$(VENV)/.has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable ".[$*]"
	touch $@ $(VENV)/.has-foretell
