PYTHON ?= python3
BIN := .venv/bin
# A command to wrap everything that starts Ray, such as one that cuts off the network.
ISOLATE ?=

.PHONY: install demo test test-cluster lint

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[cluster,transformers,dev]'
	touch $@

demo: install
	$(ISOLATE) $(BIN)/pcvae train --run runs/demo --workers 2 --config docs/demo.yaml
	@if [ -t 0 ] && [ -t 1 ]; then $(BIN)/pcvae chat runs/demo; fi

test: install
	$(ISOLATE) $(BIN)/pytest -m 'not cluster'

test-cluster: install
	$(ISOLATE) $(BIN)/pytest -m cluster -rs

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
