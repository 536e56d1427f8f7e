PYTHON ?= python3
BIN := .venv/bin
TREE := build/tree

.PHONY: demo test kill-test lint wheel-check accuracy bench bench-defaults constraints

demo: .venv/.installed
	$(BIN)/tasteflow demo

test: .venv/.dev-installed
	$(BIN)/pytest -n 2 --dist loadfile

kill-test: .venv/.dev-installed
	KILL_POINTS=30 $(BIN)/pytest -n 2 tests/flows/test_interruptions.py tests/store/test_bucket.py -k "sigkill or after_a_kill"

# Neither mypy nor import-linter can follow pyproject.toml's package mapping; they would pass while
# skipping flows/, tasks/ and the rest. So they are shown one tree of links, laid out like the wheel.
lint: .venv/.dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf $(TREE) && mkdir -p $(TREE)/tasteflow
	for part in src/tasteflow/* deployments flows sql tasks; do ln -s "../../../$$part" $(TREE)/tasteflow/; done
	cd $(TREE) && ../../$(BIN)/mypy --config-file ../../pyproject.toml --cache-dir ../../.mypy_cache tasteflow
	cd $(TREE) && ../../$(BIN)/lint-imports ../../pyproject.toml --no-cache

wheel-check: .venv/.dev-installed
	bash .ci/wheel-check

accuracy: .venv/.bench-installed
	$(BIN)/python -W ignore -m benchmarks.accuracy

bench-defaults: .venv/.bench-installed
	$(BIN)/python -W ignore -m benchmarks.defaults

bench: bench-defaults
	$(BIN)/python -W ignore -m benchmarks.kernels
	$(BIN)/python -W ignore -m benchmarks.calls
	$(BIN)/python -W ignore -m benchmarks.serving
	$(BIN)/python -W ignore -m benchmarks.first_release
	$(BIN)/python -W ignore -m benchmarks.scale

# Optional: it takes several GB. The benchmarks include LensKit once this exists.
.venv-lenskit:
	$(PYTHON) -m venv $@
	$@/bin/pip install --quiet lenskit

# Optional too, and it needs Java.
.venv-spark:
	$(PYTHON) -m venv $@
	$@/bin/pip install --quiet pyspark numpy pandas pyarrow

# Pins what is installed now. Run it after testing newer libraries.
constraints: .venv/.dev-installed
	$(BIN)/pip freeze --exclude-editable | grep '==' > constraints.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 14) and "tasteflow needs Python 3.14 or later: try make PYTHON=python3.14")'
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	touch $@

.venv/.dev-installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@ .venv/.installed

.venv/.bench-installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[bench]'
	touch $@
