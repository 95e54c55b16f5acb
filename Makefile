# Every target installs what it needs into a virtual environment, at the locked versions.
PYTHON ?= python3
VENV ?= .venv
LOCK := requirements.lock
BIN := $(VENV)/bin
PIP_INSTALL := $(BIN)/python -m pip install --quiet --constraint $(LOCK)
DEPENDENCIES := pyproject.toml requirements.lock

.PHONY: help install demo test lint format references docs bench lock clean
.NOTPARALLEL:

help: ## List the targets
	@sed -n 's/^\([a-z]*\):.*## /\1\t/p' Makefile | expand -t 12

install: $(VENV)/has-nncli ## Install the nncli command into .venv/bin

demo: install ## Check, train and score the 8 → 32 → 16 → 3 classifier
	$(BIN)/nncli inspect-init configs/classifier.yaml
	$(BIN)/nncli train configs/classifier.yaml

# The tests run side by side, so each gets one thread.
test: $(VENV)/with-test ## Run the tests
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest -q -n auto --maxprocesses 8

lint: $(VENV)/with-test $(VENV)/with-lint ## Check style, types and the direction of imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

format: $(VENV)/with-lint ## Format the code
	$(BIN)/ruff check --select I --fix .
	$(BIN)/ruff format .

references: $(VENV)/with-test $(VENV)/with-references ## Add PyTorch and JAX, for comparisons

docs: $(VENV)/with-plot ## Regenerate the reference pages and the pictures
	for script in $(wildcard docs/scripts/*.py); do $(BIN)/python $$script || exit; done

bench: references ## Time nncli beside PyTorch, JAX and scikit-learn
	$(BIN)/python -m benchmarks.speed

lock: $(VENV)/with-lint ## Rewrite requirements.lock after a change to pyproject.toml
	$(BIN)/uv pip compile pyproject.toml --quiet --universal --python-version 3.11 \
		$(addprefix --extra ,test lint) --no-annotate \
		--custom-compile-command "make lock" --output-file $(LOCK)

clean: ## Remove the virtual environment and caches, but no runs
	rm -rf $(VENV) build dist .*_cache .hypothesis

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else \
		"nncli needs Python 3.11 or newer. Name one: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV) || { rm -f $@; exit 1; }

# pip compiles no editable install, and where Python may not cache, each start would pay for it.
$(VENV)/has-nncli: $(DEPENDENCIES) | $(BIN)/python
	$(PIP_INSTALL) --editable '.[fast]'
	$(BIN)/python -m compileall -q nncli
	@touch $@

$(VENV)/with-%: $(DEPENDENCIES) | install
	$(PIP_INSTALL) --editable '.[$*]'
	@touch $@
