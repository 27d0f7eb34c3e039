PYTHON ?= python3
# The build of torch: auto, pypi, or one of PyTorch's own, such as cpu or cu126.
TORCH = auto
BIN := .venv/bin
SOURCE := support geometry pictures metrics models datamodules inference callbacks lightning_modules reports commands

.PHONY: install demo test test-gpu gpu-check lint types bench another-torch

install: .venv/linked

# It holds the last choice, which stays until another is given.
.venv/torch: $(if $(filter-out auto $(shell cat .venv/torch 2>/dev/null),$(TORCH)),another-torch)
	$(PYTHON) -m venv .venv
	$(BIN)/python .ci/install_torch.py $(TORCH)
	echo $(TORCH) > $@

.venv/installed: pyproject.toml .venv/torch
	$(BIN)/pip install --quiet --editable '.[dev]'
	.ci/system-libraries $(BIN)/python
	touch $@

# Editors and mypy can follow a strict editable install. It links each file, so a new one needs it again.
.venv/linked: .venv/installed $(shell find $(SOURCE) configs studies -type d -not -name __pycache__)
	$(BIN)/pip install --quiet --no-deps --no-build-isolation --editable . --config-settings editable_mode=strict
	touch $@

demo: install
	$(BIN)/lightning fit --config quickstart/mvcnn
	$(BIN)/lightning fit --config quickstart/3dmgnet

test: install
	$(BIN)/pytest --numprocesses 2 --dist worksteal --quiet

test-gpu: install
	$(BIN)/pytest -m gpu -rs

gpu-check: install
	$(BIN)/python -m benchmarks.gpu_check $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

# Relative imports only resolve under the name that the folders install as.
types: install
	mkdir -p .venv/types && ln -sfn $(CURDIR) .venv/types/shapelight
	cd .venv/types && ../bin/mypy --config-file shapelight/pyproject.toml --cache-dir $(CURDIR)/.mypy_cache \
		$(SOURCE:%=-p shapelight.%)

bench: install
	$(BIN)/python -m benchmarks.table $(ARGS)
