name: checks

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.12", "3.13"]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cache/huggingface
            ~/.cache/preprocess/ge2e.pt
          key: models
      - run: make check
      # Tests that need the reference data or Slurm skip here; .ci/run runs them all.
      - run: PREPROCESS_EVALUATE=1 make test

  other-systems:
    strategy:
      fail-fast: false
      matrix:
        system: [windows-latest, macos-latest]
    runs-on: ${{ matrix.system }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: python -m pip install ".[all]" pytest
      - run: python -m pytest --noconftest tests/test_windows.py
      - run: python -m preprocess +recipe=tts output_dir=out/tts
      - run: python -m preprocess +recipe=curate output_dir=out/clean
      - run: python -m preprocess action=verify output_dir=out/tts
