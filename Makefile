PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test

run: .venv/installed
	@scripts/need redis-server
	@exec $(BIN)/poetbot serve

test: .venv/installed-dev
	@scripts/need redis-server
	@scripts/need chromium || echo "The browser tests will be skipped."
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/pytest

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --editable .
	@touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --editable '.[dev]'
	@touch $@ .venv/installed
