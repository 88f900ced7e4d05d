name: Test

on: [push, pull_request]

permissions:
  contents: read

jobs:
  systems:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 40
    env:
      NUMBA_BOUNDSCHECK: 1
      OPENBLAS_NUM_THREADS: 1
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - if: runner.os == 'macOS'
        run: brew install libomp
      - run: python -m pip install ".[test,dask,cloud]"
      - run: foretell forecast examples/airline.csv --report airline.html
      # Those two files need POSIX signals and a POSIX shell.
      - run: >
          python -m pytest -n auto --dist loadfile
          ${{ runner.os == 'Windows' && '--ignore tests/cli/test_process.py --ignore tests/test_docs.py' || '' }}

  make:
    strategy:
      fail-fast: false
      matrix:
        target: [lint, test-lowest]
    runs-on: ubuntu-latest
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: make ${{ matrix.target }}
