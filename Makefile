PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
SOURCES = setup.py pyproject.toml $(shell find convfast -name '*.pyx' -o -name '*.px[di]' -o -name '*.h')

.PHONY: demo test lint bench clean

demo: $(VENV)/has-demo
	$(BIN)/convfast demo

test: $(VENV)/has-test
	$(BIN)/python -m pytest -q

lint: $(VENV)/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/cython-lint $$(find convfast -name '*.pyx' -o -name '*.px[di]')
	$(BIN)/mypy

bench: $(VENV)/has-bench
	$(BIN)/python -m benchmarks

clean:
	rm -rf build dist *.egg-info convfast/_native/*.so $(VENV)/has-*

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# The package with one extra, rebuilt when its compiled sources change.
$(VENV)/has-%: $(SOURCES) | $(BIN)/python
	$(BIN)/python -m pip install -q -e '.[$*]'
	touch $@
