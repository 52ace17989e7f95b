name: Checks

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  nox:
    strategy:
      fail-fast: false
      matrix:
        session: [tests, lint, types, install, hmmlearn, floors, docs]
        system: [ubuntu-latest]
        python: ["3.11"]
        include:
          - {session: tests, system: ubuntu-latest, python: "3.13"}
          - {session: tests, system: ubuntu-24.04-arm, python: "3.11"}
          - {session: tests, system: macos-latest, python: "3.11"}
          # Many tests need a POSIX shell or signals, so Windows installs and runs the main jobs.
          - {session: install, system: windows-latest, python: "3.11"}
          - {session: hmmlearn, system: windows-latest, python: "3.11"}
    runs-on: ${{ matrix.system }}
    timeout-minutes: 40
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0 # pip cannot install from the URL of a shallow clone
      - uses: actions/setup-python@v7
        with:
          python-version: ${{ matrix.python }}
      - run: python -m pip install nox && python -m nox -s ${{ matrix.session }}

  speed:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - run: python -m pip install nox
      # A pull request is checked out as a merge, whose first parent is the base branch.
      - run: python -m nox -s compare -- HEAD^1 --quick --markdown "$GITHUB_STEP_SUMMARY"
