PYTHON ?= python3
KERNELS := $(shell find kernels -type f)
NATIVE := $(KERNELS) $(wildcard tests/support/emulator/*.h tests/support/emulator/*.cpp)
# The driver's newest CUDA version picks the extra: cuda12, cuda13, or none without a GPU.
CUDA_EXTRA = $(shell nvidia-smi 2>/dev/null | sed -nE 's/.*CUDA Version: (1[23])\..*/[cuda\1]/p')
# An old pip cannot resolve cuda-toolkit's extras.
NEW_PIP := "pip>=26"

# Those that the checks of packages and versions install on, oldest first.
PYTHONS ?= python3.11 python3.13

.PHONY: demo test test-quick lint format gpu-check bench notebooks reference
.PHONY: dist package-check oldest-check newest-check colab-check extras-check lock image-check

demo:
	test -d .venv-demo || $(PYTHON) -m venv .venv-demo
	.venv-demo/bin/pip install --quiet $(NEW_PIP)
	.venv-demo/bin/pip install --quiet ".$(CUDA_EXTRA)"
	.venv-demo/bin/deepforest-gpu demo

# Every core runs tests, so libraries' threads would only spin. Many tests start Python anew.
test test-quick: export OPENBLAS_NUM_THREADS = 1
test test-quick: export OMP_NUM_THREADS = 1
test test-quick: export PYTHONDONTWRITEBYTECODE =

test: .venv/built
	.venv/bin/pytest -q -n auto --dist worksteal --durations=10

test-quick: .venv/built
	.venv/bin/pytest -q -n auto --dist worksteal -m "not slow"

lint: .venv/built
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports --no-logo
	.venv/bin/clang-format --dry-run --Werror $(NATIVE)
	.venv/bin/hadolint docker/Dockerfile

format: .venv/built
	.venv/bin/ruff check --fix-only --quiet .
	.venv/bin/ruff format .
	.venv/bin/clang-format -i $(NATIVE)

# DATA is the folder of data sets; see docs/benchmarks.md. BENCH can name sections and options.
bench: .venv/built build/peers/usual/ready build/peers/df21/ready build/peers/aeon/ready \
		build/peers/catboost/ready build/peers/release/ready
	.venv/bin/python benchmarks/run.py --data "$(DATA)" $(BENCH)

PEERS_usual := scikit-learn scikit-learn-intelex lightgbm scikit-image
PEERS_catboost := catboost pyarrow scikit-learn
PEERS_aeon := aeon torch==2.13.0
PEERS_df21 := deep-forest-py310 "numpy<2.3"

# A peer that cannot be installed here is shown as not measured.
build/peers/%/ready:
	$(PYTHON) -m venv $(@D)
	-$(@D)/bin/pip install --quiet $(PEERS_$*)
	touch $@

# The release whose time on the host is the peer of today's.
build/peers/release/ready: | .venv/built
	mkdir -p $(@D)/source
	git archive 60636e2 | tar --extract --directory $(@D)/source
	.venv/bin/pip install --quiet --no-deps --target $(@D) $(@D)/source
	touch $@

gpu-check:
	PYTHON=$(PYTHON) DATA="$(DATA)" scripts/gpu_check.sh

notebooks: .venv/built
	PATH="$(CURDIR)/.venv/bin:$$PATH" python scripts/notebooks.py

reference: .venv/built
	.venv/bin/python scripts/reference.py

dist: build/tools/ready
	rm -rf dist
	build/tools/bin/python -m build

package-check: build/tools/ready
	rm -rf dist
	build/tools/bin/python -m build --sdist
	scripts/package_check.sh $(PYTHONS)

oldest-check:
	PYTHON=$(firstword $(PYTHONS)) scripts/versions_check.sh oldest

newest-check:
	PYTHON=$(lastword $(PYTHONS)) scripts/versions_check.sh newest

colab-check:
	scripts/colab_check.sh

extras-check: build/tools/ready
	scripts/extras_check.sh

lock: build/tools/ready
	build/tools/bin/uv pip compile --quiet --upgrade --no-annotate --custom-compile-command "make lock" \
		--python-version 3.13 --python-platform x86_64-manylinux_2_40 --only-binary :all: \
		--extra cuml13 --extra dask-cuda --extra plots --extra treelite \
		pyproject.toml docker/requirements.in --output-file docker/requirements.txt

image-check: build/tools/ready
	PYTHON=build/tools/bin/python scripts/image_check.sh

build/tools/ready:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet $(NEW_PIP) build uv
	touch $@

.venv/built: pyproject.toml CMakeLists.txt $(KERNELS)
	test -d .venv || $(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet $(NEW_PIP)
	.venv/bin/pip install --quiet --config-settings=cmake.define.WARNINGS_AS_ERRORS=ON \
		--editable ".[test,lint]"
	touch $@
