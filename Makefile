PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: setup demo test lint

setup: .venv/installed

# torch-geometric-temporal declares two extensions that need a compiler and that it does not use.
.venv/installed: pyproject.toml constraints.txt .python-version
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --upgrade pip
	$(BIN)/pip install --quiet -c constraints.txt -e ".[dev,chronos,dask]"
	$(BIN)/pip install --quiet -c constraints.txt --no-deps torch-geometric-temporal
	touch $@

demo: setup
	$(BIN)/gtb run demo

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile
