# Each target first sets up what is missing: the environment, then the build.

PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)
export CMAKE_BUILD_PARALLEL_LEVEL ?= $(shell nproc)

# clang-tidy reads only the C++ that differs from this revision.
BASE ?= HEAD

.PHONY: build configure demo test test-lit test-python test-open-mpi lint lint-python lint-cpp \
        bench wheel wheel-demo clean

build: configure
	cmake --build build

configure: .venv/installed
	@test -f build/build.ninja || cmake -S . -B build -G Ninja \
	  -DPython_EXECUTABLE="$(BIN)/python" -DPython3_EXECUTABLE="$(BIN)/python" $(CMAKE_ARGS)

.venv/installed: pyproject.toml
	test -x "$(BIN)/pip" || $(PYTHON) -m venv .venv
	"$(BIN)/python" tools/develop.py
	touch $@

demo: build
	"$(BIN)/python" examples/mlp.py

test: test-lit test-python

test-lit: build
	"$(BIN)/lit" -sv build/test

test-python: build
	"$(BIN)/pytest" -q --numprocesses=auto --maxprocesses=4 --dist=loadgroup --durations=10

test-open-mpi: build
	"$(BIN)/python" tools/open_mpi.py $(PYTEST_ARGS)

lint: lint-python lint-cpp

# mypy and import-linter read the generated modules and stubs.
lint-python: build
	"$(BIN)/ruff" check
	"$(BIN)/ruff" format --check
	"$(BIN)/mypy"
	"$(BIN)/lint-imports" --no-cache

lint-cpp: build
	git ls-files -z '*.cpp' '*.h' | xargs -0 clang-format --dry-run --Werror
	"$(BIN)/python" tools/tidy.py $(BASE)

bench: build
	"$(BIN)/python" tools/bench

wheel: .venv/installed
	rm -rf build/wheel
	"$(BIN)/pip" wheel --no-deps --wheel-dir build/wheel .
	rm -f dist/meshir-*.whl
	"$(BIN)/auditwheel" repair --wheel-dir dist build/wheel/meshir-*.whl

wheel-demo: $(if $(wildcard dist/meshir-*.whl),,wheel)
	PYTHON="$(PYTHON)" tools/wheel-demo.sh dist/meshir-*.whl

clean:
	rm -rf build dist
