name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    container: python:3.11-bookworm  # Debian, whose Chromium is a plain package
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - run: .ci/run

  wheels:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - run: pipx run build --sdist --outdir dist
      - run: pipx run cibuildwheel --output-dir dist
        env:
          CIBW_BUILD: cp311-manylinux_x86_64 cp312-manylinux_x86_64 cp313-manylinux_x86_64
          CIBW_TEST_COMMAND: mrbench -n 1000 -m 1 --budget 0.1 --verify
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist
