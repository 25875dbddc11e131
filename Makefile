PYTHON ?= python3
VENV ?= .venv
BIN = $(abspath $(VENV))/bin
SOURCES = setup.py pyproject.toml $(shell find convfast -name '*.pyx' -o -name '*.px[di]' -o -name '*.h')
BUILD_REQUIREMENTS = $(shell sed -n 's/^requires = \[\(.*\)\]/\1/p' pyproject.toml | tr -d ,)
FILTER_TESTS = $(wildcard tests/test_filters*.py tests/test_fft*.py) tests/test_kernels.py
NUMERICAL_TESTS = $(FILTER_TESTS) $(wildcard tests/test_pooling*.py) tests/test_derivatives.py \
	tests/test_float_modes.py tests/test_mappings.py tests/test_medians.py tests/test_moments.py \
	tests/test_morphology.py tests/test_round_off.py tests/test_sizes.py tests/nn
TOO_SLOW_TO_EMULATE = awkward_inputs or two_arrays or wide_separable or million_taps or long_direct_sums \
	or allows_for or many_lengths or test_omit[

.PHONY: demo test baseline lint bench sdist sanitize widths clang arm windows clean

demo: $(VENV)/has-demo
	$(BIN)/convfast demo

test: $(VENV)/has-test
	$(BIN)/python -m pytest -q $(TESTS)

# As on a CPU that has no other target, where other algorithms are the fastest.
baseline: $(VENV)/has-test
	CONVFAST_TARGET=baseline $(BIN)/python -m pytest -q -k 'not avx' $(FILTER_TESTS)

lint: $(VENV)/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH="$(BIN):$$PATH" cython-lint $$(find convfast -name '*.pyx' -o -name '*.px[di]')
	$(BIN)/mypy

bench: $(VENV)/has-bench
	$(BIN)/python -m benchmarks

# Installs the sdist into a clean environment outside the checkout, and runs the main job there.
sdist: $(VENV)/has-test
	work=$$(mktemp -d) && trap 'rm -rf "$$work"' EXIT && \
	$(BIN)/python -m build -q --sdist --no-isolation --outdir "$$work" && cd "$$work" && \
	$(BIN)/python -m venv env && env/bin/pip install -q "$$(echo convfast-*.tar.gz)[demo]" && \
	env/bin/convfast demo

# Copies the tree to build/$(1), keeping what was built there. Builds it with the settings $(2) and the options $(3).
define build_variant
	mkdir -p build/$(1)/build && find build/$(1) -mindepth 1 -maxdepth 1 ! -name build -exec rm -rf {} +
	git ls-files -z --cached --others --exclude-standard | xargs -0 tar cf - | tar xf - -C build/$(1)
	cd build/$(1) && $(2) $(BIN)/python setup.py -q build_ext --inplace $(3) $(if $(JOBS),-j$(JOBS))
endef

# The same, and runs the tests there with the settings $(3).
define test_variant
	$(call build_variant,$(1),$(2))
	cd build/$(1) && $(3) $(BIN)/python -m pytest -q $(TESTS)
endef

SANITIZERS = -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
SANITIZED = LD_PRELOAD="$$($(CXX) -print-file-name=libasan.so) $$($(CXX) -print-file-name=libstdc++.so)" \
	ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 PYTHONMALLOC=malloc

# The suite, with over three times the usual number of random cases.
sanitize: $(VENV)/has-test
	$(call test_variant,sanitize,CONVFAST_BOUNDS_CHECKS=1 CXXFLAGS="$(SANITIZERS)" LDFLAGS="$(SANITIZERS)",$(SANITIZED) CONVFAST_EXAMPLES=400)

# 64-byte vectors on any CPU, and the plain arrays that MSVC gets.
widths: $(VENV)/has-test
	$(call test_variant,wide,CXXFLAGS=-DVECTOR_BYTES=64)
	$(call test_variant,plain,CXXFLAGS=-DPLAIN_VECTORS)

clang: $(VENV)/has-test
	$(call test_variant,clang,CC=clang CXX=clang++)

# Each script names the programs that it lacks, or else fills a folder with a Python, `settings` and `run`.
arm: SELECTION = -k 'not ($(TOO_SLOW_TO_EMULATE))'
windows: FOREIGN_OPTIONS = -L $(FOREIGN) -l :python311.dll
# Not under build/, where the search for packages would follow Wine's link to the whole disk.
arm windows: FOREIGN = $(abspath .venv-$@)
arm windows: $(VENV)/has-test
	tools/$@.sh $(FOREIGN) $(BIN)/python
	$(call build_variant,$@,. $(FOREIGN)/settings &&,$(FOREIGN_OPTIONS))
	cd build/$@ && $(FOREIGN)/run -m pytest -q $(SELECTION) $(or $(TESTS),$(NUMERICAL_TESTS))

clean:
	rm -rf build dist *.egg-info $(VENV)/built $(VENV)/has-* $$(find convfast -name '*.so')

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# The one build that every target shares. Without isolation, only what has changed is compiled again.
$(VENV)/built: $(SOURCES) | $(BIN)/python
	$(BIN)/python -m pip install -q $(BUILD_REQUIREMENTS)
	$(BIN)/python -m pip install -q --no-build-isolation -e .
	touch $@

# An extra of the package that is installed there, which pip therefore neither fetches nor builds.
$(VENV)/has-%: $(VENV)/built
	$(BIN)/python -m pip install -q 'convfast[$*]'
	touch $@
