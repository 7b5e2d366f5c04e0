# Each target makes its own environment in .venv, and rebuilds the kernels when they change.
PYTHON ?= python3
PROCESSES ?= 2
BIN := .venv/bin
COMPILED := $(shell find csrc spikefast -name '*.[ch]' -o -name '*.pyx' -o -name '*.pxd')
COMPILED_TESTS := tests/kernels tests/outliers/test_outliers.py tests/test_extremes.py

# Copies the sources to a folder, so that another kind of build shares nothing with the usual one.
define copy_sources
rm -rf $(1) && mkdir -p $(1)
cp -R setup.py pyproject.toml README.md LICENSE csrc spikefast tests $(1)
find $(1) -name '*.so' -delete
endef

.PHONY: demo test lint docs bench jobs speed accuracy ablation constants needed sanitize portable arm oldest mkl clean

demo: .venv/built .venv/extra-plot
	$(BIN)/python -m spikefast demo --plots figures --force

test: .venv/built .venv/extra-test
	$(BIN)/python -m pytest --numprocesses=$(PROCESSES)

lint: .venv/built .venv/extra-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH="$(CURDIR)/$(BIN):$$PATH" cython-lint $(filter %.pyx %.pxd,$(COMPILED))
	$(BIN)/mypy

docs: .venv/built .venv/extra-docs
	$(BIN)/python -m sphinx --quiet --fresh-env --fail-on-warning docs build/docs

# The tests of the compiled code, on a copy built with bounds checks and sanitizers. Needs gcc.
sanitize: .venv/built .venv/extra-test
	$(call copy_sources,build/sanitize)
	cd build/sanitize && SPIKEFAST_CHECKED=1 $(CURDIR)/$(BIN)/python setup.py --quiet build_ext --inplace
	cd build/sanitize && ASAN_OPTIONS=detect_leaks=0 \
	LD_PRELOAD="$$(gcc -print-file-name=libasan.so) $$(gcc -print-file-name=libstdc++.so.6)" \
	$(CURDIR)/$(BIN)/python -m pytest --quiet --capture=sys -m "not statistical" $(COMPILED_TESTS)

# csrc/ must compile without a warning under each of these. The last takes the branches in plain C.
COMPILERS ?= gcc clang aarch64-linux-gnu-gcc "clang -fgnuc-version=0 -Wno-pass-failed"
portable:
	for cc in $(COMPILERS); do for source in csrc/*.c; do \
	$$cc -std=c11 -O3 -fno-math-errno -fno-trapping-math -fopenmp-simd \
	-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Werror -c $$source -o /dev/null || exit 1; done; done

# The kernels' tests on aarch64, under qemu-user, and whole jobs against this machine's answers.
# Needs Debian on x86-64. Cython and the cross-compiler run natively, which is far quicker.
ARM_PYTHON := $(CURDIR)/build/arm/root/usr/bin/python
arm: .venv/built build/arm/root/made
	$(call copy_sources,build/arm/source)
	$(BIN)/python tests/arm/jobs.py record build/arm/source/jobs.pickle
	cd build/arm/source && $(CURDIR)/$(BIN)/python setup.py --quiet egg_info  # runs Cython
	cd build/arm/source && $(ARM_PYTHON) setup.py --quiet build_ext --inplace
	cd build/arm/source && PYTHONPATH=. $(ARM_PYTHON) tests/arm/jobs.py compare jobs.pickle
	cd build/arm/source && $(ARM_PYTHON) -m pytest --quiet --numprocesses=$(PROCESSES) \
	-m "not statistical" tests/kernels tests/outliers

build/arm/root/made: tests/arm/install.sh .venv/extra-test
	rm -rf $(@D) && tests/arm/install.sh $(@D) $(BIN)/python
	touch $@

# Builds the wheel, tests it and builds the manual, with each requirement of each extra at its lower
# bound. PYTHON must be the oldest too. pip would search for minutes for versions that suit these.
OLDEST := $(CURDIR)/build/oldest/bin
oldest: .venv/built
	rm -rf build/oldest && $(PYTHON) -m venv build/oldest
	$(OLDEST)/pip install --quiet uv
	$(OLDEST)/python tests/oldest.py | $(OLDEST)/uv pip install --quiet --python $(OLDEST)/python -r -
	$(call copy_sources,build/oldest/source)
	$(OLDEST)/pip install --quiet --no-deps --no-build-isolation build/oldest/source
	$(OLDEST)/pytest --quiet --numprocesses=$(PROCESSES)
	$(OLDEST)/sphinx-build --quiet --fresh-env --fail-on-warning docs build/oldest/docs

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
needed: .venv/built .venv/extra-test
	$(BIN)/python bench/scan_constants.py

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
