PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
SOURCES = setup.py pyproject.toml $(shell find convfast -name '*.pyx' -o -name '*.px[di]' -o -name '*.h')

.PHONY: demo test lint bench sdist sanitize widths clang cross clean

demo: $(VENV)/has-demo
	$(BIN)/convfast demo

test: $(VENV)/has-test
	$(BIN)/python -m pytest -q

lint: $(VENV)/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH="$(abspath $(BIN)):$$PATH" cython-lint $$(find convfast -name '*.pyx' -o -name '*.px[di]')
	$(BIN)/mypy

bench: $(VENV)/has-bench
	$(BIN)/python -m benchmarks

# Installs the sdist into a clean environment outside the checkout, and runs the main job there.
sdist: $(VENV)/has-test
	work=$$(mktemp -d) && trap 'rm -rf "$$work"' EXIT && \
	$(BIN)/python -m build -q --sdist --outdir "$$work" && cd "$$work" && \
	$(abspath $(BIN))/python -m venv env && env/bin/pip install -q "$$(echo convfast-*.tar.gz)[demo]" && \
	env/bin/convfast demo

# Copies the tree to build/$(1), builds it there with the settings $(2), and runs the tests with $(3).
define variant
	rm -rf build/$(1) && mkdir -p build/$(1)
	git ls-files -z --cached --others --exclude-standard | xargs -0 tar cf - | tar xf - -C build/$(1)
	cd build/$(1) && $(2) $(abspath $(BIN))/python setup.py -q build_ext --inplace
	cd build/$(1) && $(3) $(abspath $(BIN))/python -m pytest -q $(TESTS)
endef

SANITIZERS = -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
SANITIZED = LD_PRELOAD="$$($(CXX) -print-file-name=libasan.so) $$($(CXX) -print-file-name=libstdc++.so)" \
	ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 PYTHONMALLOC=malloc

# The suite, with over three times the usual number of random cases.
sanitize: $(VENV)/has-test
	$(call variant,sanitize,CONVFAST_BOUNDS_CHECKS=1 CXXFLAGS="$(SANITIZERS)" LDFLAGS="$(SANITIZERS)",$(SANITIZED) CONVFAST_EXAMPLES=400)

# 64-byte vectors on any CPU, and the plain arrays that MSVC gets.
widths: $(VENV)/has-test
	$(call variant,wide,CXXFLAGS=-DVECTOR_BYTES=64,)
	$(call variant,plain,CXXFLAGS=-DPLAIN_VECTORS,)

clang: $(VENV)/has-test
	$(call variant,clang,CC=clang CXX=clang++,)

# Compiles the loops for 64-bit ARM. Needs aarch64-linux-gnu-g++.
cross: $(VENV)/has-test
	rm -rf build/cython-* && $(BIN)/python setup.py -q --version
	for source in $$(find build/cython-* -name '*_baseline.cpp'); do \
		aarch64-linux-gnu-g++ -std=c++17 -O3 -w -c -o /dev/null -Iconvfast/_native \
		-I"$$($(BIN)/python -c 'import sysconfig; print(sysconfig.get_path("include"))')" \
		-I"$$($(BIN)/python -c 'import numpy; print(numpy.get_include())')" \
		'-DCYTHON_INLINE=inline __attribute__((always_inline))' "$$source" || exit 1; \
	done

clean:
	rm -rf build dist *.egg-info $(VENV)/has-* $$(find convfast -name '*.so')

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# The package with one extra, rebuilt when its compiled sources change.
$(VENV)/has-%: $(SOURCES) | $(BIN)/python
	$(BIN)/python -m pip install -q -e '.[$*]'
	touch $@
