PYTHON ?= python3
BIN := .venv/bin
FONT := fonts-lxgw-wenkai /usr/share/fonts/truetype/lxgw-wenkai/LXGWWenKai-Regular.ttf

.PHONY: run test

run: .venv/installed
	@scripts/need redis-server
	@! command -v apt-get >/dev/null || scripts/need $(FONT) || true
	@exec $(BIN)/poetbot serve

test: .venv/installed-dev
	@scripts/need redis-server
	@scripts/need $(FONT) || echo "The tests of cards need LXGW WenKai."
	@scripts/need chromium || echo "The browser tests will be skipped."
	@scripts/need-llama "$(CURDIR)/.venv/llama" || echo "The llama.cpp tests will be skipped."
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
