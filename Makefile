# Each target sets up what it needs in .venv, at the versions in constraints.txt.

# The default interpreter is Python 3.14, for which cvxpy has wheels, or else a later one. Each is
# also tried from /, because pyenv's shims fail here if .python-version is not installed.
PRINT_EXECUTABLE := import sys; sys.version_info >= (3, 14) or sys.exit(1); print(sys.executable)
PYTHON ?= $(or $(shell for name in python3.14 python3.15 python3; do for directory in . /; do \
	(cd $$directory && $$name -c '$(PRINT_EXECUTABLE)') 2>/dev/null && exit; done; done), \
	$(error Python 3.14 or later was not found. Install it, or set PYTHON to its path))
BIN := .venv/bin
# Two processes of one thread each: the tests' tensors are too small to gain from threads.
PYTEST := -m pytest -q -n 2 --dist loadfile
# The oldest supported release of torch. constraints.txt pins the newest.
TORCHES ?= 2.11.0
TORCH_VENVS ?= .venv/torch

.PHONY: demo docs test test-slow test-torches test-gpu lint
.PRECIOUS: $(TORCH_VENVS)/%/ready

demo: .venv/with-demo
	$(BIN)/python examples/search.py --out out/demo
	$(BIN)/python -m topicmodels demo --out out/demo
	$(BIN)/python -m toy --out out/demo/toy

docs: .venv/with-docs
	$(BIN)/python -m docs.builder.build

test: .venv/with-dev
	OMP_NUM_THREADS=1 $(BIN)/python $(PYTEST)

test-slow: .venv/with-dev
	OMP_NUM_THREADS=1 $(BIN)/python $(PYTEST) -m slow

# TESTS narrows the run, as in `make test-torches TORCHES=2.14.1 TESTS=tests/loops`.
test-torches: $(TORCHES:%=test-torch-%)

test-torch-%: $(TORCH_VENVS)/%/ready
	OMP_NUM_THREADS=1 $(TORCH_VENVS)/$*/bin/python $(PYTEST) $(TESTS)

# GPU_PYTHON names an interpreter that has its own CUDA build of torch. The benchmark runs after
# failed tests too (status 1), but not after pytest's refusal of a machine without a GPU.
test-gpu: $(if $(GPU_PYTHON),,.venv/with-dev)
	python="$(or $(GPU_PYTHON),$(BIN)/python)"; \
	"$$python" -m pytest -q --cuda -m '' --continue-on-collection-errors \
		--record=benchmarks/records/tests-cuda.json $(TESTS); status=$$?; \
	[ $$status -le 1 ] && "$$python" -m benchmarks.step --device cuda && exit $$status

lint: .venv/with-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

$(BIN)/python:
	"$(PYTHON)" -m venv .venv

.venv/with-%: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --constraint constraints.txt --editable ".[$*]"
	touch $@

# Each release of torch pins its own sympy, and some bound setuptools.
$(TORCH_VENVS)/%/ready: pyproject.toml constraints.txt
	"$(PYTHON)" -m venv $(@D)
	grep -Ev '^(torch|sympy|setuptools)==' constraints.txt > $(@D)/constraints.txt
	$(@D)/bin/python -m pip install --constraint $(@D)/constraints.txt torch==$* --editable ".[dev]"
	touch $@
