PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
PARTS := $(addprefix tests/,analysis artifacts cli datasets fuzz modalities runner runtimes spec stacks store)

# uv compiles nothing, so with this set every process would compile Airflow again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-parts test-whole test-quick test-long fuzz reference bench docs lint install

demo: $(INSTALLED)
	$(BIN)/modelassay demo

# Side by side: the tests of parts take no timing, and fill the core that the others leave idle at first.
SIDE_BY_SIDE := --jobs=2 --keep-going --no-print-directory --output-sync test-parts test-whole
test: lint
	$(MAKE) $(SIDE_BY_SIDE)

test-parts:
	$(BIN)/pytest $(OPTIONS) $(PARTS)

test-whole:
	$(BIN)/pytest $(OPTIONS) $(addprefix --ignore=,$(PARTS))

test-quick: $(INSTALLED)
	$(MAKE) $(SIDE_BY_SIDE) OPTIONS='-m "not slow and not long"'

test-long: $(INSTALLED)
	$(BIN)/pytest -m long

fuzz: $(INSTALLED)
	$(BIN)/python -m modelassay.stacks.uv pip install --quiet --python $(BIN)/python --group fuzz
	PYTHONPATH=tests $(BIN)/python -m fuzz $(OPTIONS)

reference: $(INSTALLED)
	PYTHONPATH=tests $(BIN)/python -m reference $(CASES)

bench: $(INSTALLED)
	$(BIN)/python -m benchmarks $(CASES)

docs: $(INSTALLED)
	$(BIN)/python docs/generate.py

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: $(INSTALLED)

# uv installs Airflow several times faster than pip, but has to be told pip's settings.
$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check uv
	$(BIN)/python -m modelassay.stacks.uv pip install --quiet --python $(BIN)/python --editable . --group dev
	touch $@
