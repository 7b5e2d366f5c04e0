# Each target makes its own environment in .venv, and rebuilds the kernels when they change.
PYTHON ?= python3
BIN := .venv/bin
COMPILED := $(shell find csrc spikefast -name '*.[ch]' -o -name '*.pyx' -o -name '*.pxd')
COMPILED_TESTS := tests/kernels tests/outliers tests/test_extremes.py

.PHONY: demo test lint docs bench jobs speed accuracy ablation constants sanitize portable oldest mkl clean

demo: .venv/built .venv/extra-plot
	$(BIN)/python -m spikefast demo --plots figures --force

test: .venv/built .venv/extra-test
	$(BIN)/python -m pytest --numprocesses=2

lint: .venv/built .venv/extra-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH="$(CURDIR)/$(BIN):$$PATH" cython-lint $(filter %.pyx %.pxd,$(COMPILED))
	$(BIN)/mypy

docs: .venv/built .venv/extra-docs
	$(BIN)/python -m sphinx --quiet --fresh-env --fail-on-warning docs build/docs

# The tests of the compiled code, on a copy built with bounds checks and sanitizers. Needs gcc.
sanitize: .venv/built .venv/extra-test
	rm -rf build/sanitize && mkdir -p build/sanitize
	cp -R setup.py pyproject.toml README.md LICENSE csrc spikefast tests build/sanitize
	find build/sanitize -name '*.so' -delete
	cd build/sanitize && SPIKEFAST_CHECKED=1 $(CURDIR)/$(BIN)/python setup.py --quiet build_ext --inplace
	cd build/sanitize && ASAN_OPTIONS=detect_leaks=0 \
	LD_PRELOAD="$$(gcc -print-file-name=libasan.so) $$(gcc -print-file-name=libstdc++.so.6)" \
	$(CURDIR)/$(BIN)/python -m pytest --quiet --capture=sys -m "not statistical" $(COMPILED_TESTS)

# csrc/ must compile without a warning under each of these.
COMPILERS ?= gcc clang aarch64-linux-gnu-gcc
portable:
	for cc in $(COMPILERS); do for source in csrc/*.c; do \
	$$cc -std=c11 -O3 -fno-math-errno -fno-trapping-math -fopenmp-simd \
	-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Werror -c $$source -o /dev/null || exit 1; done; done

# The wheel, with the oldest numpy, scipy and threadpoolctl that it declares.
oldest: .venv/built
	rm -rf build/oldest && $(PYTHON) -m venv build/oldest
	build/oldest/bin/pip install --quiet numpy==1.26.0 scipy==1.13.0 threadpoolctl==3.5.0 '.[test]'
	build/oldest/bin/pytest --quiet

# The BLAS guard under MKL, whose limit is per thread. Needs micromamba and x86-64.
mkl: .venv/built build/mkl/made
	build/mkl/bin/python -m pytest --quiet tests/test_blas_guard.py

# The same Python as .venv's, so that the kernels built in place load. conftest.py needs hypothesis.
build/mkl/made: | $(BIN)/python
	micromamba create --yes --quiet --prefix $(CURDIR)/build/mkl --override-channels -c conda-forge \
	"python=$$($(BIN)/python -c 'import sysconfig; print(sysconfig.get_python_version())')" \
	"libblas=*=*mkl" numpy scipy threadpoolctl pytest hypothesis
	touch $@

bench: .venv/built .venv/extra-bench
	$(BIN)/python -m pytest bench

jobs: .venv/built .venv/extra-bench
	$(BIN)/python bench/jobs.py

speed: .venv/built .venv/extra-bench
	$(BIN)/python bench/speed.py

# For example: make accuracy BOARDS="scoreboard planted" TRIALS=2 SEED=1
DRAWS = $(if $(TRIALS),--trials $(TRIALS)) $(if $(SEED),--seed $(SEED))
accuracy: .venv/built .venv/extra-io
	$(BIN)/python bench/accuracy.py $(BOARDS) $(DRAWS)

ablation: .venv/built .venv/extra-io
	$(BIN)/python bench/ablation.py $(DRAWS)

PACKAGE ?= spikefast
constants:
	$(PYTHON) bench/constants.py $(PACKAGE)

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
