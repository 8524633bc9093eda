PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt
CLIENT_PYTHON ?= 3.10
UV := $(BIN)/uv --quiet

.PHONY: demo fleet test test-lowest test-lowest-client test-lowest-service lint bench-setup constraints

demo: .venv/.installed
	$(BIN)/oeelm demo

fleet: .venv/.installed
	$(BIN)/python -m deploy.local

test: .venv/.installed
	$(BIN)/python -c 'from oeelm.model import warm_up; warm_up()'
	$(BIN)/pytest --numprocesses 2 --dist loadfile

# A part of the tests, on the lowest version that each range of dependencies allows.
test-lowest: test-lowest-client test-lowest-service

# The client alone, on its oldest Python. Its tests start the usual environment's server.
test-lowest-client: ENV := .venv/lowest-client
test-lowest-client: .venv/.installed
	$(UV) venv --clear --python $(CLIENT_PYTHON) $(ENV)
	$(UV) pip install --python $(ENV) --resolution lowest-direct --only-binary :all: \
		--editable './client[casadi]'
	$(UV) pip install --python $(ENV) prometheus-client psutil pytest
	ln -s $(abspath $(BIN)/oeelm) $(ENV)/bin/oeelm
	$(ENV)/bin/pytest -q $(addprefix tests/client/test_,alone.py forks.py local.py newer_server.py)

# It has its own cache of kernels, since another Numba would overwrite the usual one.
test-lowest-service: ENV := .venv/lowest-service
test-lowest-service: export NUMBA_CACHE_DIR := $(abspath .venv/lowest-kernels)
test-lowest-service: .venv/.installed
	$(UV) venv --clear --python $(BIN)/python $(ENV)
	$(UV) pip install --python $(ENV) --resolution lowest-direct \
		--editable '.[sim,ros,ulog,mat,casadi,fleet]'
	$(UV) pip install --python $(ENV) psutil pytest pytest-xdist
	rm -rf $(NUMBA_CACHE_DIR)
	$(ENV)/bin/pytest -q -m first_start tests/model/test_start_up.py
	$(ENV)/bin/pytest -q --numprocesses 2 --dist loadfile tests/cli tests/replay tests/logs/test_bags.py \
		tests/client/test_contract.py tests/client/test_gym.py tests/server/test_stream.py

lint: .venv/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench-setup: .venv/.installed
	$(INSTALL) --editable '.[bench]'

constraints: .venv/.installed
	$(BIN)/pip install --quiet --upgrade --upgrade-strategy eager --editable '.[dev,bench]'
	{ head -n 1 constraints.txt; $(BIN)/pip freeze --exclude-editable; } > constraints.new
	mv constraints.new constraints.txt

.venv/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) --editable '.[dev]'
	touch $@
