name: CI

on: [push, pull_request]

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.12"]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
          cache: pip
      - uses: mamba-org/setup-micromamba@v2
      - run: bash .ci/run

  # As a user installs it: not editable, and without the pins of constraints.txt.
  installed:
    runs-on: ${{ matrix.system }}
    strategy:
      fail-fast: false
      matrix:
        system: [windows-latest, macos-latest]
        python: ["3.11", "3.12"]
        resolution: [highest]
        include:
          - { system: ubuntu-latest, python: "3.11", resolution: lowest-direct }
          - { system: ubuntu-latest, python: "3.12", resolution: highest }
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: pip install uv pytest hypothesis
      - run: uv pip install --system --resolution ${{ matrix.resolution }} ".[cluster,e57]"
      - run: pcnet predict "${{ github.workspace }}/sample_data/tile.laz" -o labelled.laz
        working-directory: ${{ runner.temp }}
      - run: python -m pytest
