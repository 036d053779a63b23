PYTHON ?= python3
BIN := .venv/bin

MINUTES ?= 30

.PHONY: demo test test-mpi fuzz lint bench

demo: .venv/.with-base
	$(BIN)/vertexflow demo

test: .venv/.with-dev
	$(BIN)/pytest -q -n 2

# The tests that start MPI ranks. With OPEN_MPI=PREFIX they use the Open MPI installed there instead of MPICH.
test-mpi: .venv/.with-dev
	$(BIN)/pytest -q $$(grep -rl --include='test_*.py' mpiexec tests)

# Rounds of the random tests with new seeds, until one fails or the time is up.
fuzz: .venv/.with-dev
	end=$$(($$(date +%s) + 60 * $(MINUTES))); while [ $$(date +%s) -lt $$end ]; do \
		$(BIN)/pytest -q -x -m hypothesis --hypothesis-profile fuzz --timeout 1800 tests/model || exit; \
	done

lint: .venv/.with-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.with-bench
	$(BIN)/python -m bench $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.with-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".$(if $(filter base,$*),,[$*])"
	touch $@
