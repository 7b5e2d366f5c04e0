# Each target makes its own environment in .venv, and rebuilds the kernels when they change.
PYTHON ?= python3
BIN := .venv/bin
COMPILED := $(shell find csrc spikefast -name '*.[ch]' -o -name '*.pyx' -o -name '*.pxd')

.PHONY: demo test lint bench speed accuracy sanitize portable clean

demo: .venv/built
	$(BIN)/python -m spikefast demo

test: .venv/built .venv/extra-test
	$(BIN)/python -m pytest

lint: .venv/built .venv/extra-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH="$(CURDIR)/$(BIN):$$PATH" cython-lint $(filter %.pyx %.pxd,$(COMPILED))
	$(BIN)/mypy

bench: .venv/built .venv/extra-bench
	$(BIN)/python -m pytest bench

speed: .venv/built
	$(BIN)/python bench/speed.py

accuracy: .venv/built
	$(BIN)/python bench/accuracy.py

clean:
	rm -rf .venv build dist *.egg-info
	find spikefast -name '*.so' -delete

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/built: pyproject.toml setup.py $(COMPILED) | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/extra-%: pyproject.toml | .venv/built
	$(BIN)/python -m pip install --quiet $$($(BIN)/python -c "import tomllib; \
	print(*tomllib.load(open('pyproject.toml', 'rb'))['project']['optional-dependencies']['$*'])")
	touch $@
