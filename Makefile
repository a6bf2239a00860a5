PYTHON ?= python3
BIN := .venv/bin
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

# Every process that a test starts would otherwise compile torch again.
unexport PYTHONDONTWRITEBYTECODE
AXE := .venv/node_modules/axe-core/axe.min.js

.PHONY: demo quick test lint pytest reference constraints

demo: .venv/installed
	$(BIN)/citetrace check --example

quick: .venv/installed
	$(BIN)/ruff check .
	$(PYTEST) -m "not slow and not real_model"

# Side by side, since mypy alone would leave a core idle.
test: .venv/installed $(AXE)
	$(MAKE) --jobs 2 --no-print-directory lint pytest

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

pytest: .venv/installed
	$(PYTEST)

reference: .venv/installed
	$(BIN)/python docs/reference.py > docs/python.md

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable '.[dev]'
	touch $@

# Without npm, the accessibility tests are skipped.
$(AXE): | .venv/installed
	-npm install --silent --no-save --prefix .venv axe-core@4.14.1

# Pin what is installed now, less the CPU build's local suffix.
constraints:
	$(BIN)/pip freeze --exclude-editable | sed 's/+cpu$$//' > constraints.txt
