PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt
# Two test processes with one thread each, since threads that compete for a core spin while they wait.
PYTEST := OMP_NUM_THREADS=1 LOKY_MAX_CPU_COUNT=1 PYTHONDONTWRITEBYTECODE= \
	$(BIN)/python -m pytest --numprocesses 2 --dist loadgroup

.PHONY: demo install quick test check

# Run the tts recipe on the bundled sample.
demo: install
	$(BIN)/python -m preprocess +recipe=tts

install: $(VENV)/.installed

quick: $(VENV)/.installed-dev
	$(PYTEST) -m "quick and not slow" $(TESTS)

test: $(VENV)/.installed-dev
	$(PYTEST) $(TESTS)

check: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(VENV)/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) --editable .
	touch $@

# pyworld needs a C++ compiler. Without one, its tests are skipped.
$(VENV)/.installed-dev: $(VENV)/.installed
	$(INSTALL) --editable '.[dev]'
	$(INSTALL) pyworld || echo "pyworld could not be built, so the WORLD tests will be skipped."
	touch $@
