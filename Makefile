# Each target installs what it lacks first; see scripts/setup.sh.
BUILD := build
VENV := $(BUILD)/venv
IN_VENV := PATH="$(CURDIR)/$(VENV)/bin:$$PATH"
PYTEST := $(IN_VENV) pytest
BENCHMARKS := engine cases torch_builds wheels device_code prune shared_cache doctor

.PHONY: all demo test lint proof bench clean
.NOTPARALLEL:

all:
	scripts/setup.sh build
	cmake -S . -B $(BUILD) -G Ninja --log-level=WARNING
	cmake --build $(BUILD) --target felloe
	ln -sf venv/bin/uv $(BUILD)/uv

demo: all
	scripts/setup.sh demo
	scripts/find-toolkits.sh examples/found
	cd examples && ../$(BUILD)/felloe run

test: all
	scripts/setup.sh demo test $(if $(shell command -v nvcc),,nvcc)
	cmake --build $(BUILD)
	$(BUILD)/felloe_tests --gtest_brief=1 --gtest_output=xml:$(BUILD)/unit.xml
	$(PYTEST) -n auto --dist worksteal -m "not proof and not gpu" --junitxml=$(BUILD)/e2e.xml
	$(VENV)/bin/python scripts/count_tests.py $(BUILD)/unit.xml $(BUILD)/e2e.xml

lint:
	scripts/setup.sh build test lint
	cmake -S . -B $(BUILD) -G Ninja --log-level=WARNING
	scripts/lint.sh

proof: all
	scripts/setup.sh demo test proof
	$(PYTEST) -m proof

bench: all
	scripts/setup.sh test proof
	for name in $(BENCHMARKS); do $(IN_VENV) python bench/$$name.py || exit; done

clean:
	rm -rf $(BUILD) examples/.felloe examples/found examples/wheelhouse
