PYTHON ?= python3

# Runs a command with the virtual environment and Java, both set up on first use.
RUN := scripts/run

.PHONY: demo test lint test-slow test-3.15 test-connect test-s3 benchmark cluster-demo

demo: .venv/run.installed
	$(RUN) slabscan cluster --input examples/cities.csv --output out/cities.csv --overwrite \
		--columns lat,lon --metric haversine --eps 100km --min-pts 5 --report out/cities.html

test: .venv/test.installed
	$(RUN) pytest -m "not slow" --numprocesses logical --maxprocesses 4 --dist worksteal

test-slow: .venv/test.installed
	$(RUN) pytest -m slow

lint: .venv/test.installed .venv/mypy-links
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy

test-3.15: .venv-3.15/installed
	$(RUN) .venv-3.15/bin/python -m pytest -m "not slow" --on-executors \
		tests/spark/test_dataframes.py tests/spark/test_job.py tests/test_*.py

test-connect: .venv/test.installed
	$(RUN) pytest tests/spark --connect -m "not (classic or processes or public_data)"

test-s3: .venv/s3/installed
	$(RUN) pytest tests/s3 -m s3

benchmark: .venv/benchmark.installed
	$(RUN) python -m benchmarks $(SUITES)

cluster-demo:
	deploy/compose-demo

.venv/bin/python:
	$(PYTHON) -m venv .venv

.venv/%.installed: requirements/%.txt pyproject.toml | .venv/bin/python
	.venv/bin/pip install --quiet -r $<
	.venv/bin/pip install --quiet --no-deps -e .
	touch $@

.venv-3.15/installed: requirements/test.txt pyproject.toml
	python3.15 -m venv .venv-3.15
	.venv-3.15/bin/pip install --quiet -r $< -e .
	touch $@

.venv/s3/installed: scripts/install-s3 requirements/s3.pom.xml requirements/test.txt | .venv/test.installed
	$(RUN) scripts/install-s3 $(CURDIR)/.venv/s3
	touch $@

# mypy does not read the package-dir table of pyproject.toml, so links show it the same layout.
.venv/mypy-links: | .venv/bin/python
	mkdir -p $@/slabscan
	ln -s ../../../local_clustering ../../../merge ../../../partitioning $@/slabscan
