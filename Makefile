# Each target sets up what it needs in a virtual environment. It takes Python 3.11 or newer and
# a C compiler. Pass options with ARGS, as in: make test ARGS="-k batch_norm"

NEW_ENOUGH := -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2> /dev/null
# The first python3 may be too old, as macOS's own is.
PYTHON ?= $(shell for name in python3 $(addprefix python3.,15 14 13 12 11) python; \
	do $$name $(NEW_ENOUGH) && break; done; echo $$name)
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check
CYTHON := $(wildcard $(addprefix minigrad/_kernels/*.,pyx pxi pxd))
HEADERS := $(wildcard minigrad/_kernels/*.h)

.PHONY: demo test parity bench lint notebook wheels clean

demo: $(VENV)/has-minigrad
	$(BIN)/minigrad lab mnist $(ARGS)

test: $(VENV)/has-minigrad
	$(BIN)/python -m pytest $(ARGS)

parity: $(VENV)/has-minigrad $(VENV)/has-parity
	$(BIN)/python -m pytest tests/parity $(ARGS)

bench: $(VENV)/has-minigrad $(VENV)/has-bench
	$(BIN)/python -m benchmarks $(ARGS)

lint: $(VENV)/has-minigrad $(VENV)/has-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	PATH="$(abspath $(BIN)):$$PATH" cython-lint $(CYTHON)
	$(BIN)/mypy

notebook: $(VENV)/has-minigrad $(VENV)/has-notebook
	$(BIN)/python tools/run_notebook.py $(ARGS)

wheels:
	tools/wheels.sh $(ARGS)

clean:
	rm -rf $(VENV) build dist wheelhouse *.egg-info minigrad/_kernels/*.c minigrad/_kernels/*.so

# An environment whose Python is too old, or gone, is made again.
ifneq ($(shell { $(BIN)/python $(NEW_ENOUGH); } 2> /dev/null && echo usable),usable)
.PHONY: $(VENV)/pyvenv.cfg
endif

$(VENV)/pyvenv.cfg:
	@$(PYTHON) $(NEW_ENOUGH) || { echo "minigrad needs Python 3.11 or newer." \
		"Install one, or name yours: make PYTHON=/path/to/python"; exit 1; }
	$(PYTHON) -m venv $(if $(wildcard $@),--clear) $(VENV)

$(VENV)/has-pip: $(VENV)/pyvenv.cfg
	@$(BIN)/python -m ensurepip > /dev/null  # uv makes environments without pip
	$(PIP) "pip>=25.1"
	@touch $@

$(VENV)/has-minigrad: $(VENV)/has-pip pyproject.toml setup.py $(CYTHON) $(HEADERS) \
		minigrad/_kernels/toolchain.py
	@echo "Compiling the kernels, which takes a minute or so."
	$(PIP) --editable ".[test]"
	@touch $@

# One of the dependency groups in pyproject.toml.
$(VENV)/has-%: $(VENV)/has-pip pyproject.toml
	$(PIP) --group $*
	@touch $@
