VENV ?= .venv
TESTS ?= tests
ifeq ($(OS),Windows_NT)
PYTHON ?= python
SCRIPTS := Scripts
else
PYTHON ?= python3
SCRIPTS := bin
endif
RUN := $(VENV)/$(SCRIPTS)/python -m
LOWEST := .venv-lowest
# rpy2 then installs without an R to compile against.
export RPY2_CFFI_MODE := ABI
# The tests run in several processes, so each gets one thread.
test lowest: export OMP_NUM_THREADS := 1
test lowest: export OPENBLAS_NUM_THREADS := 1

.PHONY: demo test docs lowest benchmark

demo: $(VENV)/installed
	$(RUN) knockoff_plugins demo

test: $(VENV)/installed-dev
	-$(RUN) knockoff_plugins r-setup
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy
	$(VENV)/$(SCRIPTS)/lint-imports --no-cache
	$(RUN) pytest -q -n auto --dist loadfile $(TESTS)

docs: $(VENV)/installed-docs
	$(RUN) sphinx -q --fresh-env --fail-on-warning --keep-going docs build/manual
	@echo The manual is build/manual/index.html

# The tests, with each dependency at the lowest version that pyproject.toml allows. R and PyTorch are left out.
lowest: | $(LOWEST)/pyvenv.cfg
	$(LOWEST)/$(SCRIPTS)/python -m pip install -q uv
	$(LOWEST)/$(SCRIPTS)/python -m uv pip install -q --resolution lowest-direct -e ".[bgen,dask,formats,vcf]"
	$(LOWEST)/$(SCRIPTS)/python -m uv pip install -q hatchling hypothesis playwright polars pytest
	$(LOWEST)/$(SCRIPTS)/python -m pytest -q $(TESTS)

benchmark: $(VENV)/installed-dev $(VENV)/installed-bench
	$(RUN) knockoff_plugins r-setup
	$(VENV)/$(SCRIPTS)/python benchmarks/speed.py

$(VENV)/pyvenv.cfg $(LOWEST)/pyvenv.cfg:
	$(PYTHON) -m venv $(@D)

$(VENV)/installed: pyproject.toml | $(VENV)/pyvenv.cfg
	$(RUN) pip install -q -e .
	echo done > $@

$(VENV)/installed-%: pyproject.toml | $(VENV)/pyvenv.cfg
	$(RUN) pip install -q -e ".[$*]"
	echo done > $@
