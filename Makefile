# Needs Python 3.15 or later, and for `lint` Node.js 26. Everything is installed into .venv.
PYTHON ?= python3
BIN := .venv/bin
INSTALL ?= $(BIN)/python -m pip install --quiet --disable-pip-version-check

# The published tasks, and the studies that draw on their cached predictions.
TASKS := vienna-pairwise vienna-multiple vienna-robust asap-pairwise asap-structure \
	k265-pairwise violin-pairwise singing-pairwise \
	vienna-score asap-score violin-score k265-score \
	vienna-following asap-following violin-following asap-retrieval asap-versions \
	robertson-pairwise robertson-multiple serra-asap serra-mazurka serra-vienna serra-guitar \
	vienna-onsets guitarset-onsets pairwise multiple identification onsets
STUDIES := robertson serra onset-search

# The generated tasks of the kinds that `alignbench run` omits by default.
DEMO_TASKS := score following retrieval onsets
DEMO_ENTRANTS := note-align note-follow note-search aubio-hfc

.PHONY: run test lint docs benchmark board tables site

# Two runs of one worker compile different kernels concurrently, where two workers of one run would
# wait for each other. The pipe holds one run's output until the other has finished.
run: SHELL := bash
run: .venv/with-base
	@set -o pipefail; $(BIN)/alignbench run -j1 $(DEMO_TASKS) $(addprefix -a ,$(DEMO_ENTRANTS)) 2>&1 | \
		{ $(BIN)/alignbench run -j1 </dev/null && cat; }
	@$(BIN)/alignbench leaderboard results --format html -o site

test: .venv/with-test
	$(BIN)/pytest -n auto --durations=60

lint: .venv/with-dev node_modules
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	npm run --silent lint

docs: .venv/with-base
	$(BIN)/python docs/command_line.py > docs/reference/commands.md
	$(BIN)/python docs/api_reference.py > docs/reference/api.md

benchmark: .venv/with-dev
	$(BIN)/python -m benchmarks

board: .venv/with-peers
	$(BIN)/alignbench run $(TASKS) --out leaderboard/results
	for study in $(STUDIES); do $(BIN)/alignbench study $$study || exit; done
	$(MAKE) tables

tables: .venv/with-base
	$(BIN)/alignbench leaderboard leaderboard/results -o leaderboard/README.md

site: .venv/with-base
	$(BIN)/alignbench leaderboard leaderboard/results --format html -o site

node_modules: package.json
	npm install --no-package-lock --no-audit --no-fund
	@touch $@

$(BIN)/python:
	$(PYTHON) -m venv .venv

# with-EXTRA marks that the package is installed with that extra. dev includes test.
.venv/with-%: pyproject.toml | $(BIN)/python
	@echo "Installing alignbench into .venv"
	$(INSTALL) --editable '.$(if $(filter-out base,$*),[$*])'
	@touch $@ $(if $(filter dev,$*),.venv/with-test)
