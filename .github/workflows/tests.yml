# This workflow has not yet run on GitHub, and the tests have run on Linux only.
name: Tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-latest, bin: bin }
          - { os: macos-latest, bin: bin }
          - { os: windows-latest, bin: Scripts }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    defaults:
      run:
        shell: bash
    env:
      BIN: .venv/${{ matrix.bin }}
      PIP_CONSTRAINT: ${{ github.workspace }}/requirements.lock
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Install PyTorch without CUDA, and the programs without which some tests skip
        if: runner.os == 'Linux'
        run: |
          python -m venv .venv
          $BIN/pip install --no-deps torch torchvision --index-url https://download.pytorch.org/whl/cpu
          sudo apt-get update
          sudo apt-get install -y strace dcmtk orthanc dicom3tools poppler-utils
          echo "CHROMIUM=$(command -v google-chrome)" >> "$GITHUB_ENV"
      - name: Run the README's test command
        run: python -m venv .venv && $BIN/pip install -e '.[dev]' && $BIN/pytest
      - name: Check the code and build the site
        if: runner.os == 'Linux'
        run: |
          $BIN/ruff check .
          $BIN/ruff format --check .
          $BIN/lint-imports
          $BIN/mypy
          $BIN/mkdocs build --strict
      - name: Follow the walk-throughs with an install from a git URL
        if: runner.os == 'Linux'
        run: |
          $BIN/pip install --force-reinstall --no-deps "git+file://$GITHUB_WORKSPACE"
          $BIN/python scripts/walkthroughs.py --quick
