PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test test-slurm lint bench

run: .venv/installed
	@$(BIN)/ltui run --preset digits-lt

test: lint
	$(BIN)/pytest -n 2 --dist worksteal

# Needs Debian's slurmctld, slurmd, slurm-client and munge, and root.
test-slurm: .venv/installed-dev
	$(BIN)/pytest -m slurm

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed-dev
	$(BIN)/python -m benchmarks $(ARGS)

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --editable .
	@touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --editable '.[dev]'
	@touch $@ .venv/installed
