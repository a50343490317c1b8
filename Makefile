PYTHON ?= python3
BIN := .venv/bin
# rpy2 then installs without an R to compile against.
export RPY2_CFFI_MODE := ABI

.PHONY: demo test benchmark

demo: .venv/installed
	$(BIN)/knockoffs demo

test: .venv/installed-dev
	-$(BIN)/knockoffs r-setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n auto --dist loadfile

benchmark: .venv/installed-dev
	$(BIN)/pip install -q -e ".[bench]"
	$(BIN)/knockoffs r-setup
	$(BIN)/python benchmarks/speed.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e ".[dev]"
	touch $@ .venv/installed
