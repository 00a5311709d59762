# Every target does its own set-up, without root and without touching system packages.
PYTHON ?= python3
# A Debian mirror, for machines whose apt has none (Ubuntu): make demo MIRROR=...
MIRROR ?=

BIN := .venv/bin
UPSTREAM_BIN := .venv-upstream/bin
NEWEST_BIN := .venv-newest/bin
# The oldest that is supported. The extra `newest-torch` names the newest.
TORCH := torch==2.13.0
PRINT_SITE := import sysconfig; print(sysconfig.get_path('purelib'))
PIP := -m pip --disable-pip-version-check
# `make suite` runs the slow tests too, and so does `make test MARKED=`.
MARKED ?= $(if $(filter suite,$(MAKECMDGOALS)),,not slow)
PYTEST := -m pytest -q -n auto --maxprocesses 8 --dist worksteal --durations 5 -m "$(MARKED)"
# Tests start from empty caches, so that they compile what they check.
TEST_CACHE := $(CURDIR)/build/test-cache
TEST_ENV := TRITON_CACHE_DIR="$(TEST_CACHE)/triton" TORCHINDUCTOR_CACHE_DIR="$(TEST_CACHE)/inductor" \
	TORCHINDUCTOR_COMPILE_THREADS=1 OMP_NUM_THREADS=1
# These need `triton-grf run`, which gives torch its GPU for the life of a process.
SIMULATED := python_tests/kernels/device $(wildcard python_tests/plugin/*/simulated)
QUICK := python_tests/plugin/core python_tests/plugin/patching python_tests/passes/test_parser.py \
	python_tests/plugin/triton/test_rules.py python_tests/plugin/cpu/test_features.py
# What depends most on torch's release, which is run on the newest as well.
ON_NEWEST := python_tests/plugin/patching python_tests/plugin/device/test_programs.py \
	python_tests/plugin/inductor/test_programs.py -k 'not transformer and not counted'
SIMULATED_ON_NEWEST := python_tests/plugin/device/simulated python_tests/plugin/inductor/simulated \
	-k 'not spawn and not fork and not launch-'

# `make suite` tests the Triton of $(PYTHON)'s own environment, and installs nothing into it.
ifneq ($(filter suite,$(MAKECMDGOALS)),)
BIN := $(shell $(PYTHON) -c "import sysconfig; print(sysconfig.get_path('scripts'))")
else
READY := .venv/ready
endif

.PHONY: env demo test suite quick lint lit test-plugin test-kernels test-newest test-upstream cold-caches clean
.NOTPARALLEL:

env: $(READY)
	@$(BIN)/triton-grf setup $(if $(MIRROR),--mirror "$(MIRROR)")

# Some builds of torch bring `triton`, which shares its files with `triton-xpu`: remove it first.
.venv/ready: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python $(PIP) install -q $(TORCH)
	$(BIN)/python $(PIP) uninstall -q -y triton triton-xpu 2>/dev/null
	$(BIN)/python $(PIP) install -q -e '.[xpu,cpu,test,dev]' triton-xpu==3.3.0b1
	touch $@

.venv-upstream/ready: pyproject.toml
	$(PYTHON) -m venv .venv-upstream
	$(UPSTREAM_BIN)/python $(PIP) install -q --no-compile -e '.[newest-torch,test]'
	touch $@

# That torch takes gigabytes, so this borrows it. Its own triton-xpu comes first on the path.
.venv-newest/ready: .venv-upstream/ready
	$(PYTHON) -m venv .venv-newest
	$(NEWEST_BIN)/python $(PIP) install -q -e '.[xpu,cpu]' triton-xpu==3.3.0b1
	$(UPSTREAM_BIN)/python -c "$(PRINT_SITE)" > "$$($(NEWEST_BIN)/python -c "$(PRINT_SITE)")/upstream.pth"
	touch $@

# Without the estimate every kernel is built at 128 first, so the table shows what was saved.
demo: env
	TRITON_INTEL_GRF_PREDICT=0 $(BIN)/triton-grf report --device bmg,pvc examples/all_three.py

# Installing and linting use one core each, so the other environments are made meanwhile.
test:
	$(MAKE) .venv-newest/ready & $(MAKE) lint lit; checked=$$?; wait $$! && [ $$checked = 0 ]
	$(MAKE) test-plugin test-kernels test-newest test-upstream

suite: lit test-plugin test-kernels

quick: lint lit
	$(TEST_ENV) $(BIN)/python $(PYTEST) $(QUICK)

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

cold-caches:
	rm -rf "$(TEST_CACHE)"

lit: env cold-caches
	$(TEST_ENV) $(BIN)/lit -sv lit_tests

test-plugin: env cold-caches
	$(TEST_ENV) $(BIN)/python $(PYTEST) python_tests \
		$(addprefix --ignore ,$(SIMULATED) python_tests/upstream)

test-kernels: env cold-caches
	$(TEST_ENV) $(BIN)/triton-grf run --check $(PYTEST) $(SIMULATED)

# Inductor would put the borrowed folder first on its workers' path, and with it the wrong Triton.
test-newest: export TORCH_CUSTOM_PYTHONPATH :=
test-newest: env .venv-newest/ready cold-caches
	$(TEST_ENV) $(NEWEST_BIN)/triton-grf run $(PYTEST) $(SIMULATED_ON_NEWEST)
	$(TEST_ENV) $(NEWEST_BIN)/python $(PYTEST) $(ON_NEWEST)

test-upstream: env .venv-upstream/ready cold-caches
	$(TEST_ENV) $(UPSTREAM_BIN)/python $(PYTEST) python_tests/upstream

clean:
	rm -rf .venv .venv-upstream .venv-newest build dist
