RUN := scripts/run
PYTHON ?= $(RUN) python
# Narrow a run with, for example, `make bench BENCH=align_accuracy` or `make gui-test GUI=align`.
BENCH ?= $(patsubst tests/benchmarks/bench_%.py,%,$(sort $(wildcard tests/benchmarks/bench_*.py)))
GUI ?= $(patsubst tests/gui/scenario_%.py,%,$(sort $(wildcard tests/gui/scenario_*.py)))

.PHONY: env demo test gui-test lint bench package wheel check-cuda

env:
	@python3 scripts/environment.py

demo:
	rm -rf build/demo
	$(RUN) python -m roofpin.scripts.demo build/demo

test:
	$(RUN) pytest -q

gui-test:
	$(RUN) python tests/gui/launch.py $(GUI)

lint:
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy
	$(RUN) bandit -q -c pyproject.toml -r .

bench:
	set -e; for name in $(BENCH); do $(RUN) python tests/benchmarks/bench_$$name.py; done

check-cuda:
	mkdir -p .dev && ln -sfn .. .dev/roofpin
	PYTHONPATH=.dev $(PYTHON) -m roofpin.scripts.check_cuda

package:
	python3 scripts/package.py

wheel:
	$(RUN) python -m hatchling build -t wheel

-include checks.mk
