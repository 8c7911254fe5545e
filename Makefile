# Each target sets up what it needs, without root: Python packages in .venv, and simulators and
# compiled circuits in the user's cache folder (QFPGA_CACHE moves it).

define HELP
make sim        check both cores against their golden models, then train on the circuits
make synth      area, estimated clock and updates a second (JSON=1 for JSON)
make verilog    write the cores and their IP files to OUT (build/verilog)
make test       the test suite; make test-slow runs the long tests that it leaves out
make test-lowest  the same, on the lowest versions that pyproject.toml allows
make formal     prove the handshakes, the hazard logic, the masks and the latency
make mutate     plant faults in the circuits, and see that the tests catch each one
make coverage   line and toggle coverage of the exported Verilog
make lint       ruff, mypy and the rules on imports
make bench      measure everything, and rewrite docs/results.md
make docs       rewrite docs/registers.md and docs/settings.md from the code

CORE=tabular|qhd picks one core. Sizes: STATES ACTIONS BITS LANES OUTCOMES WALKERS DIM INPUTS;
SIZES="--masks" passes any other. make sim also takes PROBLEM=, WAVES=FILE.vcd and TRAIN="flags".
endef

PYTHON ?= python3
BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
# `python -m` and relative paths, so that a space in the checkout's path does no harm.
RUN := $(BIN)/python -m
QFPGA := $(RUN) qfpga
JOBS ?= auto
OUT ?= build/verilog

# Sizes come from make's command line only: names this plain may well be set in the environment.
given = $(if $(findstring command line,$(origin $1)),$($1))
flag = $(if $(call given,$1),--$2 "$($1)")
TABULAR_SIZES := $(strip $(call flag,STATES,states) $(call flag,OUTCOMES,outcomes))
QHD_SIZES := $(strip $(call flag,DIM,dim) $(call flag,INPUTS,inputs))
SIZE_FLAGS := $(strip $(TABULAR_SIZES) $(QHD_SIZES) $(call flag,ACTIONS,actions) \
    $(call flag,BITS,bits) $(call flag,LANES,lanes) $(call flag,WALKERS,walkers) $(call given,SIZES))
CORES := $(or $(call given,CORE),$(if $(TABULAR_SIZES),tabular),$(if $(QHD_SIZES),qhd),tabular qhd)

PROBLEM_tabular := Taxi-v4
PROBLEM_qhd := grid5x5
TRAIN_tabular := $(call flag,BITS,bits)
TRAIN_qhd := $(call flag,BITS,bits) $(call flag,DIM,dim) $(call flag,LANES,lanes)
# With both cores, each gets a waveform of its own.
waves = $(if $(WAVES),--waveform "$(if $(word 2,$(CORES)),$(WAVES:.vcd=)-$1.vcd,$(WAVES))")

.PHONY: help sim synth verilog test test-slow formal mutate coverage test-lowest lint links types imports format docs bench constraints clean
.NOTPARALLEL:

help:
	@:$(info $(HELP))

sim: $(CORES:%=sim-%)
synth: $(CORES:%=synth-%)
verilog: $(CORES:%=verilog-%)

sim-%: .venv/cocotb.stamp
	$(QFPGA) verify $* $(SIZE_FLAGS) $(call waves,$*)
	$(QFPGA) train "$(or $(call given,PROBLEM),$(PROBLEM_$*))" --agent $* --backend sim $(strip $(TRAIN_$*) $(TRAIN))

synth-%: .venv/cocotb.stamp
	@$(QFPGA) synth $* $(SIZE_FLAGS) $(if $(JSON),--json)

verilog-%: .venv/cocotb.stamp
	@$(QFPGA) generate $* $(SIZE_FLAGS) --out "$(OUT)"

test: .venv/dev.stamp
	$(RUN) pytest -n $(JOBS) $(ARGS)

test-slow: .venv/dev.stamp
	$(RUN) pytest -n $(JOBS) -m slow $(ARGS)

# pip cannot pick the lowest versions, so uv does, for all that users install. The tests' own tools
# are then the newest that go with those.
LOWEST := build/lowest/bin/python -m
test-lowest:
	$(PYTHON) -m venv --clear build/lowest
	$(LOWEST) pip install --quiet uv
	$(LOWEST) uv pip install --quiet --resolution lowest-direct -e ".[cocotb,dask,ecp5]"
	$(LOWEST) pip freeze --exclude-editable > build/lowest/pins.txt
	$(LOWEST) uv pip install --quiet -c build/lowest/pins.txt -e ".[dev]"
	$(LOWEST) pytest -n $(JOBS) $(ARGS)

formal: .venv/dev.stamp
	$(RUN) tests.formal $(ARGS)

mutate: .venv/dev.stamp
	$(RUN) tests.mutation $(ARGS)

coverage: .venv/dev.stamp
	$(RUN) tests.coverage $(ARGS)

lint: types imports
	$(RUN) ruff check .
	$(RUN) ruff format --check .

# These tools cannot follow setuptools' package-dir, so they read links laid in the package's shape.
links: .venv/dev.stamp
	@rm -rf build/typed/qfpga && mkdir -p build/typed/qfpga
	@for entry in qfpga/*.py qfpga/cli spec golden hdl synth device sim host; do \
	    ln -s "../../../$$entry" "build/typed/qfpga/$${entry##*/}"; done

types: links
	$(RUN) mypy

imports: links
	cd build/typed && PYTHONPATH=../.. ../../$(BIN)/python -c \
	    'from importlinter.cli import lint_imports_command as lint; lint()' \
	    ../../pyproject.toml --no-cache --no-logo

format: .venv/dev.stamp
	$(RUN) ruff check --fix-only .
	$(RUN) ruff format .

docs: .venv/cocotb.stamp
	$(RUN) qfpga.synth.ip.manual docs/registers.md
	$(RUN) qfpga.host.agents.catalogue > docs/settings.md

bench: .venv/dev.stamp
	$(RUN) bench $(ARGS)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "qfpga needs Python 3.11 or newer; name one with PYTHON=")'
	@$(PYTHON) -m venv .venv

# Messages go to standard error, which keeps `make synth JSON=1` clean on a first run too.
.PRECIOUS: .venv/%.stamp
.venv/%.stamp: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing the Python packages in .venv" >&2
	@$(RUN) pip install --quiet --disable-pip-version-check -c constraints.txt -e ".[$*]" >&2
	@touch $@

# Pins the newest versions that pyproject.toml allows.
constraints:
	$(PYTHON) -m venv --clear build/newest
	build/newest/bin/python -m pip install --quiet -e ".[dev]"
	build/newest/bin/python -m pip freeze --exclude-editable > constraints.txt

clean:
	rm -rf build dist
