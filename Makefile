# Each target sets up .venv first. To use the active environment instead: make test BIN=
PYTHON ?= python3
BIN ?= .venv/bin/
DEMO = pcnet-work/demo
PCNET = PCNET_WORKDIR=$(DEMO) $(BIN)pcnet

.PHONY: demo test test-gpu lint

demo: $(if $(BIN),.venv/installed)
	rm -rf $(DEMO)
	$(PCNET) prepare scans
	$(PCNET) train psiunet --from aerial --minutes 1
	$(PCNET) eval
	$(PCNET) predict sample_data/tile.laz -o $(DEMO)/labelled.laz --model psiunet

test: $(if $(BIN),.venv/installed-dev)
	$(BIN)python -m pytest

test-gpu: $(if $(BIN),.venv/installed-dev)
	$(BIN)python -m pytest --device cuda tests/kernels tests/nn tests/models tests/engine

lint: $(if $(BIN),.venv/installed-dev)
	$(BIN)ruff check .
	$(BIN)ruff format --check .
	$(BIN)mypy
	$(BIN)lint-imports

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)python -m pip install --quiet --constraint constraints.txt --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)python -m pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
