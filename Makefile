PYTHON ?= python3
BIN := .venv/bin
# A command to wrap everything that starts Ray, such as one that cuts off the network.
ISOLATE ?=
# Test processes. Each has one thread, and takes whole files so that it can share their fixtures.
JOBS ?= 2
# Cut off, the model hub would be asked again and again.
PYTEST := $(if $(ISOLATE),HF_HUB_OFFLINE=1) $(ISOLATE) $(BIN)/pytest --numprocesses $(JOBS) --dist loadfile --durations 10

# The tests start many processes, and each would compile the project again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install fetch demo test test-cluster gpu-check lint

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --constraint constraints.txt \
		--editable '.[cluster,serve,transformers,dev]'
	@# pip compiles on one core. Like pip, pass over files that are meant for another Python.
	$(BIN)/python -W ignore -m compileall -qq -j 0 -x /tests/ .venv/lib || true
	touch $@

REFUND := {"messages": ["Can I get a refund for order Z90210?"], \
	"facts": {"Status": "refunded", "Total": "$$19.99"}}

demo: install
	$(BIN)/pcvae prepare docs/tickets.csv --assistant Agent --facts-column Status Driver Day Total \
		--out data/tickets
	$(ISOLATE) $(BIN)/pcvae train --data data/tickets --run runs/tickets --workers 2
	@if [ -t 0 ] && [ -t 1 ]; then $(BIN)/pcvae chat runs/tickets --facts \
		'{"Status": "shipped", "Driver": "Noor Haddad", "Day": "Friday", "Total": "$$19.99"}'; fi
	@echo 'A refund, as the logs have it and then under the new policy in docs/macros.yaml:'
	@echo '$(REFUND)' | $(BIN)/pcvae reply runs/tickets --suggestions 3
	@echo '$(REFUND)' | $(BIN)/pcvae reply runs/tickets --suggestions 3 --macros docs/macros.yaml

# What the tests read of pretrained models, fetched before the network is cut off.
fetch: install
	$(BIN)/python -c 'from pcvae.backbones.causal_lm.spec import BaseModel; '\
	'BaseModel.latest("HuggingFaceTB/SmolLM2-135M-Instruct").tokenizer()'
	$(BIN)/python -c 'from pcvae.macros import examples, file; examples.pretrained(file.ENCODER)'

test: fetch
	$(PYTEST) -m 'not (cluster or slow)'

test-cluster: install
	$(PYTEST) -m 'cluster or slow' -rs --no-loadscope-reorder

# Starts no Ray. The first line fails without a GPU, where the tests would only be skipped.
gpu-check: install
	$(BIN)/python -c 'import sys, torch; torch.cuda.is_available() or sys.exit("No CUDA GPU.")'
	$(BIN)/pytest -m cuda
	$(BIN)/pcvae bench --no-scaling --set device=cuda

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
