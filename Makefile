PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
INSTALLED := .venv/installed
# Two test processes fill two cores, where idle BLAS threads would only spin.
PYTEST := OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist worksteal

.PHONY: demo install test test-slow test-browser test-slow-and-browser test-torch lint reference benchmarks constraints

# The example has a collection of its own, so that it never mixes with your documents.
demo: $(INSTALLED)
	@$(BIN)/store run examples/tickets.csv -c demo
	@printf '\nTry your own file with: $(BIN)/store run FILE.csv\n'
	@printf 'To open the workbench, run this and follow its link: $(BIN)/store serve -c demo\n'

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -c constraints.txt -e .
	@touch $@

$(INSTALLED)-dev: $(INSTALLED)
	$(BIN)/pip install --quiet -c constraints.txt -e '.[dask,mcp,model2vec,dev]'
	@touch $@

test: $(INSTALLED)-dev
	$(PYTEST) -m 'not slow and not browser and not torch'

# Needs pgbouncer on the PATH.
test-slow: $(INSTALLED)-dev
	$(PYTEST) -m slow

# Needs chromium, firefox and nginx on the PATH.
test-browser: $(INSTALLED)-dev
	$(PYTEST) -m browser

# In one run, so that neither leaves a core idle at its end.
test-slow-and-browser: $(INSTALLED)-dev
	$(PYTEST) -m 'slow or browser'

# Installs PyTorch, and downloads two more models.
test-torch: $(INSTALLED)-dev
	$(BIN)/pip install --quiet -c constraints.txt -e '.[sentence-transformers]'
	$(PYTEST) -m torch

lint: $(INSTALLED)-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

reference: $(INSTALLED)
	$(BIN)/python -m store.cli.reference > docs/reference.md
	$(BIN)/python -m store.migrations.schema > docs/schema.sql

# make benchmarks DATA=folder [ONLY='duplicates search']
benchmarks: $(INSTALLED) .venv-peers/installed
	$(BIN)/python -m benchmarks '$(DATA)' $(ONLY) --peers .venv-peers/bin/python

.venv-peers/installed:
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --quiet 'pip>=25.1'
	.venv-peers/bin/pip install --quiet --group peers
	@touch $@

# Two packages stay unpinned on macOS, where their newest releases leave out older Macs.
constraints: $(INSTALLED)-dev
	$(BIN)/pip list --format=freeze --exclude store --exclude pip --exclude setuptools \
		| sed -E 's/\+cpu$$//; s/^(onnxruntime|cryptography)==.*/& ; sys_platform != "darwin"/' > constraints.txt
