# A GitHub Actions workflow. Copy it to .github/workflows/, beside a checkpoint file (see
# `ge-spatial init`) and a requirements.txt with the line `ge-spatial[postgis] @ git+URL`, where URL
# is that of this repository.
#
# History is kept in PostgreSQL, so that it outlives the runner: put the database's URL in the
# secret HISTORY_URL. A cache would not do, since GitHub evicts one that is unused for a week.
name: Check the layer

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 6 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    env:
      # Only the main branch writes history. A pull request is judged against it.
      READ_ONLY: ${{ (github.event_name == 'pull_request' || github.ref_name != 'main') && '--read-only' || '' }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
          cache: pip
      - run: pip install -r requirements.txt
      # Without the secret, as on a pull request from a fork, this stops with status 2.
      - name: Check
        env:
          GE_SPATIAL_STORE: ${{ secrets.HISTORY_URL }}
        run: >-
          ge-spatial run checkpoint.yml ${READ_ONLY:+"$READ_ONLY"} --project .
          --junit report/junit.xml --markdown "$GITHUB_STEP_SUMMARY"
      - name: Keep Data Docs and the test report
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: data-docs
          path: |
            gx/uncommitted/data_docs/local_site
            report
