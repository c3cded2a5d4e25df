# A thin front for CMake. See docs/embedding.md.
# `make`, `make install` and `make gpu-check` install no packages. The others install what they lack.

BUILD ?= build
PREFIX ?= /usr/local
POLICY ?= auto
POLICIES ?= auto
SAVE ?= 0.5
SEEDS ?= 5
JOBS ?= $(shell nproc)
KIT ?= build-kit

# The policy reaches the demo through the environment, so that no character in it needs quoting.
override POLICY := $(value POLICY)
export POLICY

# The package in python/ uses this build's library, without being installed.
export BILLHOOK_LIBRARY := $(shell realpath -m "$(BUILD)")/libbillhook.so

MAKEFLAGS += --no-print-directory
MAKEOVERRIDES :=

# $(call configure,FOLDER,OPTIONS) and $(call compile,FOLDER)
configure = cmake -S . -B "$(1)" $(2) $(CMAKE_FLAGS)
compile = cmake --build "$(1)" --parallel $(JOBS)

# $(call only,TESTS), for ctest
only = --tests-regex "^($$(echo $(1) | tr ' ' '|'))$$"

EVERYTHING := -DBILLHOOK_TESTS=ON -DBILLHOOK_EXAMPLES=ON -DBILLHOOK_BENCH=ON
SANITIZED := -DBILLHOOK_TESTS=ON -DBILLHOOK_SANITIZE=address,undefined
THREADED := -DBILLHOOK_TESTS=ON -DBILLHOOK_CUDA=OFF -DBILLHOOK_SANITIZE=thread
FUZZED := -DBILLHOOK_TESTS=ON -DBILLHOOK_CUDA=OFF -DCMAKE_C_COMPILER=clang \
          -DBILLHOOK_SANITIZE=fuzzer-no-link,address,undefined
QEMU := qemu-aarch64;-L;/usr/aarch64-linux-gnu
ARM := -DBILLHOOK_TESTS=ON --toolchain "$(CURDIR)/cmake/aarch64.cmake" \
       -DCMAKE_CROSSCOMPILING_EMULATOR="$(QEMU)"
CTEST := ctest --output-on-failure --no-tests=error --parallel $(JOBS) --test-dir
INSTALL_TOOLS := scripts/require.sh --install
VENV := .venv/installed
TORCH := .venv/installed-torch
QUICK_C := $(addprefix api_test_,bad_input golden lua mix pack_golden properties ranks reload \
             reports resume schedule scripts sparsity stored_checkpoints)
ARM_C := unit_test_elementary $(addprefix api_test_,blocks golden limits mix pack_golden \
           sparsity_stored stored_checkpoints)
QUICK_PYTHON := $(patsubst %,tests/%.py,cli/test_plan cli/test_replay python/test_abi \
                  python/test_golden_policies python/test_pruner python/test_runner \
                  python/test_stored python/test_torch_steps python/test_torch_update)
BENCHMARKS := bench-planning bench-loop bench-reading bench-pack bench-sparsity bench-torch \
	bench-draws bench-recipes bench-suspects bench-table bench-sft bench-files bench-keys

.PHONY: all install clean lint format demo demo-program demo-reload compare compare-draws compare-grpo
.PHONY: build-tools gpu-kit gpu-check
.PHONY: bench bench-programs $(BENCHMARKS)
.PHONY: test test-quick test-release test-sanitized test-threads test-fuzz test-python
.PHONY: test-arm wheel test-wheel
.NOTPARALLEL:

all:
	@scripts/require.sh build
	$(call configure,$(BUILD))
	$(call compile,$(BUILD))

build-tools:
	@$(INSTALL_TOOLS) build

# PyTorch takes minutes to install, on one core, so that goes on beside the first C tests.
test:
	@$(INSTALL_TOOLS) build test examples python
	$(MAKE) $(TORCH) & $(MAKE) test-release test-sanitized; status=$$?; wait $$! && exit $$status
	$(MAKE) test-threads test-fuzz test-python

test-quick: $(TORCH)
	@$(INSTALL_TOOLS) build test
	$(call configure,$(BUILD),-DBILLHOOK_TESTS=ON)
	$(call compile,$(BUILD)) --target billhook_shared billhook_cli $(QUICK_C)
	$(CTEST) "$(BUILD)" $(call only,$(QUICK_C))
	BILLHOOK="$$(realpath "$(BUILD)/billhook")" .venv/bin/pytest $(QUICK_PYTHON)

test-release:
	@$(INSTALL_TOOLS) build test examples
	$(call configure,$(BUILD),$(EVERYTHING))
	$(call compile,$(BUILD))
	$(CTEST) "$(BUILD)"

test-sanitized:
	@$(INSTALL_TOOLS) build test
	$(call configure,$(BUILD)/sanitized,$(SANITIZED))
	$(call compile,$(BUILD)/sanitized)
	$(CTEST) "$(BUILD)/sanitized"

test-threads:
	@$(INSTALL_TOOLS) build test
	$(call configure,$(BUILD)/threads,$(THREADED))
	$(call compile,$(BUILD)/threads) --target api_test_threads
	$(CTEST) "$(BUILD)/threads" --tests-regex '^api_test_threads$$'

test-fuzz:
	@$(INSTALL_TOOLS) build test fuzz
	$(call configure,$(BUILD)/fuzz,$(FUZZED))
	$(call compile,$(BUILD)/fuzz) --target fuzzers
	$(CTEST) "$(BUILD)/fuzz" --label-regex fuzz

test-python: build-tools all $(TORCH)
	@$(INSTALL_TOOLS) browser data
	BILLHOOK="$$(realpath "$(BUILD)/billhook")" .venv/bin/pytest --numprocesses 2 --dist loadfile

test-arm: build-tools all $(VENV)
	@$(INSTALL_TOOLS) arm
	$(call configure,$(BUILD)/arm,$(ARM))
	$(call compile,$(BUILD)/arm) --target billhook_cli $(ARM_C)
	$(CTEST) "$(BUILD)/arm" $(call only,$(ARM_C))
	BILLHOOK="$$(realpath "$(BUILD)/billhook")" \
	    BILLHOOK_ARM="$(QEMU);$$(realpath "$(BUILD)/arm/billhook")" \
	    .venv/bin/pytest -m arm tests/cli/test_arm.py

wheel: $(VENV)
	@$(INSTALL_TOOLS) wheel build
	scripts/wheel.sh "$(BUILD)/wheel"

test-wheel: wheel all
	BILLHOOK_DIST="$$(realpath "$(BUILD)/wheel/dist")" \
	    .venv/bin/pytest -m wheel tests/python/test_wheel.py

lint: $(TORCH)
	@$(INSTALL_TOOLS) build test examples lint
	$(call configure,$(BUILD)/lint,$(EVERYTHING))
	scripts/style.sh check "$(BUILD)/lint"

format: $(VENV)
	@$(INSTALL_TOOLS) lint
	scripts/style.sh format

demo-program:
	@$(INSTALL_TOOLS) build examples
	$(call configure,$(BUILD),-DBILLHOOK_EXAMPLES=ON)
	$(call compile,$(BUILD)) --target fashion_mnist

demo: demo-program
	"$(BUILD)/examples/fashion_mnist" --policy "$$POLICY" $(ARGS)

demo-reload: demo-program
	examples/reload.sh "$(BUILD)/examples/fashion_mnist" $(ARGS)

compare: build-tools all $(TORCH)
	@$(INSTALL_TOOLS) data
	PYTHONPATH=python:examples .venv/bin/python -m suite $(POLICIES) --save $(SAVE) \
	    --seeds $(SEEDS) --folder "$(BUILD)/compare" $(ARGS)

compare-draws: build-tools all $(TORCH)
	@$(INSTALL_TOOLS) data
	PYTHONPATH=python:examples .venv/bin/python examples/one_token_grpo.py --seeds $(SEEDS) \
	    --folder "$(BUILD)/compare-draws" $(ARGS)

compare-grpo: build-tools all $(TORCH)
	PYTHONPATH=python:examples .venv/bin/python examples/arithmetic_grpo.py --seeds $(SEEDS) \
	    --folder "$(BUILD)/compare-grpo" $(ARGS)

# Flags belong to one benchmark, so with them only the first runs.
bench: $(if $(ARGS),$(firstword $(BENCHMARKS)),$(BENCHMARKS))

bench-programs: $(VENV)
	@$(INSTALL_TOOLS) build
	$(call configure,$(BUILD),-DBILLHOOK_BENCH=ON)
	$(call compile,$(BUILD))

bench-planning bench-reading: bench-%: bench-programs
	.venv/bin/python bench/$*.py --build "$(BUILD)" $(ARGS)

bench-loop: bench-programs
	"$(BUILD)/bench/bench_loop" $(or $(ARGS),1280000) examples/systematic.lua bench/independent.lua

bench-pack bench-draws: bench-%: build-tools all $(VENV)
	PYTHONPATH=python .venv/bin/python bench/$*.py $(ARGS)

bench-recipes: build-tools all $(TORCH)
	@$(INSTALL_TOOLS) examples
	PYTHONPATH=python .venv/bin/python bench/recipes.py

bench-sft: build-tools all $(TORCH)
	PYTHONPATH=python .venv/bin/python bench/sft.py $(ARGS)

bench-sparsity: bench-programs $(TORCH)
	PYTHONPATH=python .venv/bin/python bench/sparsity.py $(ARGS)

bench-keys: build-tools all $(TORCH)
	PYTHONPATH=python .venv/bin/python bench/keys.py $(ARGS)

bench-files: build-tools all $(TORCH)
	@$(INSTALL_TOOLS) examples
	PYTHONPATH=python:examples .venv/bin/python bench/files.py $(ARGS)

bench-suspects: build-tools all $(TORCH)
	@$(INSTALL_TOOLS) data
	PYTHONPATH=python:examples .venv/bin/python bench/suspects.py $(ARGS)

bench-table: build-tools all $(VENV)
	PYTHONPATH=python .venv/bin/python bench/sample_table.py --build "$(BUILD)" $(ARGS)

bench-torch: build-tools all $(TORCH)
	@$(INSTALL_TOOLS) examples
	PYTHONPATH=python:examples .venv/bin/python bench/pytorch.py $(ARGS)

gpu-kit: $(VENV)
	@$(INSTALL_TOOLS) build test examples
	$(call configure,$(BUILD),$(EVERYTHING))
	scripts/gpu-kit.sh "$(BUILD)" "$(KIT)"

gpu-check:
	@CMAKE_FLAGS="$(CMAKE_FLAGS)" JOBS=$(JOBS) scripts/gpu-check.sh "$(BUILD)/gpu" "$(KIT)" $(PARTS)

install: all
	cmake --install "$(BUILD)" --prefix "$(PREFIX)"

# Only ever a folder that CMake made, so that a mistyped BUILD costs nothing.
clean:
	@for folder in "$(BUILD)"/sanitized "$(BUILD)"/threads "$(BUILD)"/fuzz "$(BUILD)"/lint \
	        "$(BUILD)"/arm "$(BUILD)"/gpu "$(BUILD)"; do \
	    if [ -f "$$folder/CMakeCache.txt" ] && [ ! -f "$$folder/CMakeLists.txt" ]; then \
	        rm -rf "$$folder"; \
	    fi; \
	done

$(VENV): requirements-dev.txt
	@$(INSTALL_TOOLS) python
	test -x .venv/bin/pip || python3 -m venv .venv
	.venv/bin/pip install --quiet --disable-pip-version-check -r requirements-dev.txt
	touch $@

$(TORCH): requirements-torch.txt $(VENV)
	.venv/bin/pip install --quiet --disable-pip-version-check -r requirements-dev.txt -r $<
	touch $@
