# Each target installs its dependencies into .venv. PYTHON overrides the interpreter.
PYTHON_VERSION := $(shell cat .python-version)
PYTHON ?= python$(PYTHON_VERSION)
BUILD_FLAGS ?=
# With FROM=wheel the targets use the built wheel, in a separate environment.
FROM ?= checkout
VENV := $(if $(filter wheel,$(FROM)),build/wheel-venv,.venv)
BIN := $(VENV)/bin
WHEEL := build/wheel-built
COMMA := ,
CPP := CMakeLists.txt $(shell find cpp -type f ! -path 'cpp/tests/*')
PACKAGE := $(shell find src -type f ! -name '*.pyc' ! -name '*.so')
# An editable install tracks edits to Python files, but not the addition or removal of one.
INSTALLED := $(VENV)/installed-$(firstword $(shell find src -name '*.py' | sort | cksum))

# What Qt and OpenGL need from Debian, and Xvfb for machines without a display.
QT_PACKAGES := libgl1 libegl1 libglx-mesa0 libgl1-mesa-dri libglib2.0-0 libdbus-1-3 \
	libfontconfig1 fonts-dejavu-core libx11-xcb1 libxkbcommon-x11-0 libxcb-cursor0 \
	libxcb-icccm4 libxcb-image0 libxcb-keysyms1 libxcb-randr0 libxcb-render-util0 \
	libxcb-shape0 libxcb-xfixes0
XVFB_PACKAGES := xvfb xauth
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)
HEADLESS := $(if $(DISPLAY)$(WAYLAND_DISPLAY),,$(filter Linux,$(shell uname)))

# Installs the named packages if one is missing. Does nothing on systems without apt.
apt-install = if command -v apt-get >/dev/null && ! dpkg -s $(1) >/dev/null 2>&1; then \
	$(SUDO) apt-get update && \
	$(SUDO) env DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends $(1); fi

STUB := src/napari_sna/_core.pyi

.PHONY: demo test test-engine stub lint docs check-wheel sanitize

demo: $(INSTALLED) $(if $(HEADLESS),,$(VENV)/qt-libraries)
	$(BIN)/sna demo

test: test-engine $(INSTALLED) $(VENV)/pytorch $(VENV)/qt-libraries $(if $(HEADLESS),$(VENV)/xvfb)
	$(if $(HEADLESS),xvfb-run -a -s '-screen 0 1600x1000x24') $(BIN)/python -m pytest -n auto \
		--maxprocesses 4 --dist worksteal

test-engine: $(INSTALLED) $(VENV)/doctest
	$(BIN)/cmake -S . -B build/engine-tests -DSNA_BUILD_PYTHON=OFF -DSNA_BUILD_TESTS=ON
	$(BIN)/cmake --build build/engine-tests --parallel $(shell getconf _NPROCESSORS_ONLN)
	$(BIN)/ctest --test-dir build/engine-tests --output-on-failure

build/stub/napari_sna/_core.pyi: $(INSTALLED)
	$(BIN)/pybind11-stubgen napari_sna._core --exit-code --output-dir build/stub

stub: build/stub/napari_sna/_core.pyi
	cp $< $(STUB)

lint: build/stub/napari_sna/_core.pyi $(VENV)/qt-libraries
	diff $< $(STUB) || { echo "$(STUB) is out of date: run make stub"; exit 1; }
	PATH="$(CURDIR)/$(BIN):$$PATH" pre-commit run --all-files
	$(BIN)/npe2 validate --imports src/napari_sna/napari.yaml

docs: $(INSTALLED)
	$(BIN)/mkdocs build --strict

# Installs the wheel with no extras, outside the checkout, and uses it there.
check-wheel: $(WHEEL)
	clean=$$(mktemp -d) && trap 'rm -rf "$$clean"' EXIT && \
	$(PYTHON) -m venv --without-pip "$$clean" && \
	$(BIN)/python -m pip --python "$$clean/bin/python" install --quiet dist/napari_sna-*.whl && \
	"$$clean/bin/python" .ci/check_install.py

# Builds the engine with the sanitizers $(2) and runs its tests with their runtime $(1) and the
# options $(3). Any report ends the process with an error. Python's -S keeps the editable install out
# of the way, and setarch gives the address layout that the sanitizers expect.
sanitized = $(BIN)/python -m pip install --quiet --no-deps --upgrade --target build/$(1)/site . \
		-Cbuild-dir=build/$(1) -Ccmake.build-type=None '-Ccmake.define.SNA_SANITIZE=$(2)' $(BUILD_FLAGS) && \
	PYTHONPATH="build/$(1)/site$$($(BIN)/python -c 'import sys; print(*sys.path, sep=":")')" \
	PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 OPENBLAS_NUM_THREADS=1 \
	ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 UBSAN_OPTIONS=print_stacktrace=1 \
	TSAN_OPTIONS=halt_on_error=1:allocator_may_return_null=1 setarch -R \
	env LD_PRELOAD="$$($(CXX) -print-file-name=lib$(1).so) $$($(CXX) -print-file-name=libstdc++.so)" \
	$(BIN)/python -S -m pytest --capture=sys $(3) $(SANITIZED_TESTS)
SANITIZED_TESTS := $(addprefix tests/,color core correction graph hierarchy inputs segmentation \
	terrain unwrapping)

# Requires Linux and GCC. TSan is slow, so it runs only the tests that start threads.
sanitize: $(INSTALLED)
	$(call sanitized,asan,address$(COMMA)undefined$(COMMA)float-cast-overflow)
	$(call sanitized,tsan,thread,-m threaded)

$(BIN)/python:
	@$(PYTHON) --version || { echo "Python $(PYTHON_VERSION) is required. Install it with" \
		"'uv python install $(PYTHON_VERSION)' or from https://www.python.org/downloads/," \
		"or run make with PYTHON=/path/to/python$(PYTHON_VERSION)."; exit 1; }
	$(PYTHON) -m venv $(VENV)

# The sdist, then a wheel from it alone.
$(WHEEL): pyproject.toml README.md $(CPP) $(PACKAGE) | $(BIN)/python
	rm -f dist/napari_sna-*
	$(BIN)/python -m pip install --quiet build
	$(BIN)/python -m build $(BUILD_FLAGS)
	mkdir -p build && touch $@

ifeq ($(FROM),wheel)
$(INSTALLED): $(WHEEL)
	$(BIN)/python -m pip install --quiet --force-reinstall --no-deps dist/napari_sna-*.whl
	$(BIN)/python -m pip install --quiet "$$(echo dist/napari_sna-*.whl)[all,dev]"
	touch $@
else
$(INSTALLED): pyproject.toml $(CPP) | $(BIN)/python
	rm -f $(VENV)/installed-*
	$(BIN)/python -m pip install --editable '.[all,dev]' $(BUILD_FLAGS)
	touch $@
endif

$(VENV)/qt-libraries: | $(BIN)/python
	@$(call apt-install,$(QT_PACKAGES))
	touch $@

$(VENV)/xvfb: | $(VENV)/qt-libraries
	@$(call apt-install,$(XVFB_PACKAGES))
	touch $@

$(VENV)/doctest: | $(BIN)/python
	@$(call apt-install,doctest-dev)
	touch $@

# Only the tests need the `train` extra, whose PyTorch is a download of several gigabytes.
$(VENV)/pytorch: pyproject.toml | $(BIN)/python
	$(BIN)/python -c "import tomllib; extras = tomllib.load(open('$<', 'rb'))['project']['optional-dependencies']; \
		print(*(each for each in extras['train'] if 'napari-sna' not in each), sep='\n')" > $@.txt
	$(BIN)/python -m pip install --quiet --no-compile --requirement $@.txt
	touch $@
