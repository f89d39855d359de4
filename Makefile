PYTHON ?= python3
DEVICE ?= cuda
RESULTS ?= gpu-check.json
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: demo test quick gpu-check lint docs reference install lock

demo: $(INSTALLED)  ## Run a small study on generated data, to its report
	$(BIN)/ablatory study quickstart

test: $(INSTALLED)  ## Run every test
	$(BIN)/pytest -n 2

quick: $(INSTALLED)  ## Run all but the slow tests
	$(BIN)/pytest -n 2 -m "not slow"

gpu-check:  ## Try everything on a GPU; it installs nothing, and uses .venv only if there is one
	$(firstword $(wildcard $(BIN)/python) $(PYTHON)) benchmarks/gpu_check.py --device $(DEVICE) --results "$(RESULTS)"

lint: $(INSTALLED)  ## Check style, types and the order of imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(INSTALLED)  ## Build the manual into site/, and refuse a broken link
	$(BIN)/mkdocs build --strict

reference: $(INSTALLED)  ## Write docs/reference from the code
	$(BIN)/python docs/site/reference.py

install: $(INSTALLED)

lock:  ## Pin what is installed in .venv; run the tests on it first
	echo "# What the tests ran on, as pip constraints. Written by 'make lock'." > requirements.lock
	$(BIN)/pip freeze --exclude-editable | sed 's/+cpu$$//' >> requirements.lock

$(INSTALLED): pyproject.toml requirements.lock
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint requirements.lock --editable ".[dev]"
	touch $@
