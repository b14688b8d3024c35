PYTHON ?= python3
BIN := .venv/bin
VIDEOS ?= demo/videos
SMALL_NETWORK := --set learning_rate=1e-3 --set network.width=64 --set network.feedforward=128 \
	--set network.encoder_layers=1 --set network.decoder_layers=1
SUMMARIZE := $(BIN)/sdmvsum summarize demo/videos/tour.mp4 --script "A cat looks at the camera." --budget 5s

.PHONY: install demo lint test bench

install: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/sdmvsum build demo/manifest.jsonl --out demo/out/dataset --profile small
	rm -rf demo/out/run
	$(BIN)/sdmvsum train demo/out/dataset --out demo/out/run --epochs 10 $(SMALL_NETWORK)
	$(SUMMARIZE) --out demo/out/summary-trained.mp4 --checkpoint demo/out/run/best.safetensors
	@echo "Two videos are too few to learn from. Plain similarity does find the cat:"
	$(SUMMARIZE) --out demo/out/summary.mp4 --profile small
	$(BIN)/sdmvsum report demo/out/dataset --out demo/out/report

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

test: install
	$(BIN)/pytest

# The peers need FFmpeg's programs and libraries. OPTIONS go to the benchmark: see its --help.
bench: install
	$(BIN)/python -m pip install --quiet --editable '.[dev,bench]'
	$(BIN)/python -m benchmarks "$(VIDEOS)" $(OPTIONS)
