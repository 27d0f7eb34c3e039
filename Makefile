PYTHON ?= python3
BIN := .venv/bin
SOURCE := support geometry pictures metrics models datamodules inference callbacks lightning_modules reports commands

.PHONY: install demo test test-gpu lint types bench

install: .venv/linked

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	.ci/system-libraries $(BIN)/python
	touch $@

# Editors and mypy can follow a strict editable install. It links each file, so a new one needs it again.
.venv/linked: .venv/installed $(shell find $(SOURCE) configs -type d -not -name __pycache__)
	$(BIN)/pip install --quiet --no-deps --no-build-isolation --editable . --config-settings editable_mode=strict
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
