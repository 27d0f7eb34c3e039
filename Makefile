PYTHON ?= python3
BIN := .venv/bin
SOURCE := support geometry metrics models datamodules callbacks lightning_modules inference commands

.PHONY: install demo test test-gpu lint types bench

install: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	.ci/system-libraries $(BIN)/python
	touch $@

demo: install
	$(BIN)/lightning fit --config quickstart/mvcnn
	$(BIN)/lightning fit --config quickstart/3dmgnet

test: install
	$(BIN)/pytest --numprocesses 2 --quiet

test-gpu: install
	$(BIN)/pytest -m gpu -rs

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

# Relative imports only resolve under the name that the folders install as.
types: install
	mkdir -p .venv/types && ln -sfn $(CURDIR) .venv/types/shapelight
	cd .venv/types && ../bin/mypy --config-file shapelight/pyproject.toml $(SOURCE:%=-p shapelight.%)

bench: install
	$(BIN)/python -m benchmarks.table $(ARGS)
