PYTHON ?= python3
NATIVE := $(wildcard kernels/*/* tests/emulator/*.h tests/emulator/*.cpp)
# The driver's newest CUDA version picks the extra: cuda12, cuda13, or none without a GPU.
CUDA_EXTRA = $(shell nvidia-smi 2>/dev/null | sed -nE 's/.*CUDA Version: (1[23])\..*/[cuda\1]/p')
# An old pip cannot resolve cuda-toolkit's extras.
NEW_PIP := "pip>=26"

.PHONY: demo test lint format gpu-check

demo:
	test -d .venv-demo || $(PYTHON) -m venv .venv-demo
	.venv-demo/bin/pip install --quiet $(NEW_PIP)
	.venv-demo/bin/pip install --quiet ".$(CUDA_EXTRA)"
	.venv-demo/bin/deepforest-gpu demo

test: .venv/built
	.venv/bin/pytest -q -n auto --dist worksteal

lint: .venv/built
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/clang-format --dry-run --Werror $(NATIVE)

format: .venv/built
	.venv/bin/ruff check --fix-only --quiet .
	.venv/bin/ruff format .
	.venv/bin/clang-format -i $(NATIVE)

gpu-check:
	PYTHON=$(PYTHON) scripts/gpu_check.sh

.venv/built: pyproject.toml CMakeLists.txt $(wildcard kernels/*/*)
	test -d .venv || $(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet $(NEW_PIP)
	.venv/bin/pip install --quiet --config-settings=cmake.define.WARNINGS_AS_ERRORS=ON \
		--editable ".[test,lint]"
	touch $@
