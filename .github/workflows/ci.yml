name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  checks:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.12"] # The lock file gives them different releases of JAX.
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: astral-sh/setup-uv@v7
        with:
          python-version: ${{ matrix.python }}
      - name: Make room for PyTorch, TensorFlow and the models
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet
      - name: Cache the hub's models
        uses: actions/cache@v4
        with:
          path: ~/.cache/huggingface/hub
          key: hub-${{ hashFiles('set_jax/models/*/config.gin') }}
      - name: Check for Chromium, without which the browser tests would be skipped
        run: chromium --version # The runner's image has it.
      - run: .ci/run
