PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint test-deploy deploy-figures

demo: .venv/.installed
	$(BIN)/covey demo $(ARGS)

test: .venv/.dev
	$(BIN)/pytest -n 2 --dist worksteal $(ARGS)

# These two are slow, and need root and Debian's tools: see docs/deploy.md.
test-deploy: .venv/.dev
	$(BIN)/pytest tests/deploy/real/check_*.py $(ARGS)

deploy-figures: .venv/.dev
	$(BIN)/python -m tests.deploy.real.figures

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.dev: .venv/.installed
	$(BIN)/pip install --quiet --editable '.[dev,bench,train]'
	touch $@
