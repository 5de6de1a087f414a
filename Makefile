PYTHON ?= python3
CORES ?= all
BIN := .venv/bin
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: setup run test test-slow test-slurm lint bench

setup: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 14) and "constraints.txt needs Python 3.11 to 3.13: run make with PYTHON=/path/to/python")'
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

run: setup
	$(BIN)/snakemake --cores $(CORES)

# The tests start hundreds of processes, so the source is compiled even where Python keeps no bytecode.
test: setup
	$(BIN)/python -m compileall -q src
	$(BIN)/pytest --numprocesses 2 --dist loadgroup

test-slow: setup
	$(BIN)/pytest -m 'slow and not slurm'

test-slurm: setup
	bash workflow_tests/slurm/install.sh
	$(BIN)/pytest -m slurm

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/snakefmt --check Snakefile rules
	$(BIN)/mypy

bench: setup
	set -e; for benchmark in benchmarks/[a-z]*.py; do echo "== $$benchmark"; PYTHONPATH=. $(BIN)/python $$benchmark; done
