# Each target sets up what it needs in a virtual environment. It takes Python 3.11 or newer and
# a C compiler. Pass options with ARGS, as in: make test ARGS="-k batch_norm"

PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check
CYTHON := $(wildcard $(addprefix minigrad/_kernels/*.,pyx pxi pxd))
HEADERS := $(wildcard minigrad/_kernels/*.h)

.PHONY: demo test parity bench lint notebook clean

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

clean:
	rm -rf $(VENV) build dist *.egg-info minigrad/_kernels/*.c minigrad/_kernels/*.so

$(VENV)/has-pip:
	$(PYTHON) -m venv $(VENV)
	$(PIP) "pip>=25.1"
	@touch $@

$(VENV)/has-minigrad: $(VENV)/has-pip pyproject.toml setup.py $(CYTHON) $(HEADERS)
	@echo "Compiling the kernels, which takes a minute or so."
	$(PIP) --editable ".[test]"
	@touch $@

# One of the dependency groups in pyproject.toml.
$(VENV)/has-%: $(VENV)/has-pip pyproject.toml
	$(PIP) --group $*
	@touch $@
