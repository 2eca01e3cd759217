PYTHON ?= python3
DATA ?= ../shared/data
BIN := .venv/bin
UV := $(BIN)/uv
COMPILE := $(UV) pip compile -q pyproject.toml --all-extras --universal --python-version 3.11 \
	--no-header --no-annotate

.PHONY: demo install test lint format pins reference broker dashboard test-image test-label-studio \
	bench-labels bench-crowd bench-audit bench-papers bench-faults bench-speed bench-scale \
	bench-interfaces bench-peaks bench-fuzz

demo: install
	$(BIN)/streamal demo

install: .venv/.runtime

# Needs Java 17 and Maven for the broker. The tests install what is missing, or say how to.
test: .venv/.dev
	$(BIN)/pytest -n 2 --dist loadfile

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/.dev
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

pins: $(UV)
	$(COMPILE) -o requirements.txt
	$(COMPILE) --group dev --group bench -c requirements.txt -o requirements-dev.txt

reference: .venv/.dev
	$(BIN)/python -m tests.docs.reference

broker: install
	$(BIN)/python -m tests.broker

dashboard: .venv/.dev
	$(BIN)/python deploy/grafana/build.py

test-image: .venv/.dev
	$(BIN)/pytest tests/deploy/image_check.py

test-label-studio: .venv/.dev
	$(BIN)/pytest tests/labellers/label_studio_check.py

bench-labels: .venv/.bench
	$(BIN)/python -m benchmarks.labels $(DATA)/views $(ARGS)

bench-crowd: .venv/.bench
	$(BIN)/python -m benchmarks.crowd $(DATA)/crowd

bench-scale bench-interfaces bench-peaks: bench-%: .venv/.bench
	$(BIN)/python -m benchmarks.speed.$* $(ARGS)

bench-audit bench-papers bench-faults bench-speed bench-fuzz: bench-%: .venv/.bench
	$(BIN)/python -m benchmarks.$* $(ARGS)

$(UV):
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo 'streamal needs Python 3.11 or later: make PYTHON=python3.11'; exit 1; }
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || \
		{ [ "$$(id -u)" = 0 ] && apt-get update -q && apt-get install -qy python3-venv; } || \
		{ echo 'Run: sudo apt-get install python3-venv'; exit 1; }
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -c requirements-dev.txt uv

.venv/.runtime: pyproject.toml requirements.txt | $(UV)
	$(UV) pip install -q -p .venv -c requirements.txt -e .
	@touch $@

.venv/.dev: pyproject.toml requirements-dev.txt | $(UV)
	$(UV) pip install -q -p .venv -c requirements-dev.txt -e '.[text,avro]' --group dev
	@touch $@

# Compiled as pip would, so that no measurement includes compiling a library.
.venv/.bench: .venv/.dev
	$(UV) pip install -q -p .venv -c requirements-dev.txt --group bench
	$(BIN)/python -m compileall -q -j 0 .venv/lib
	@touch $@
