# Copy to .github/workflows/, and change the two lines that are marked.
name: nightly fuzz
on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:
permissions:
  contents: read
jobs:
  fuzz:
    runs-on: ubuntu-latest # with no GPU, kernels run on the emulator
    timeout-minutes: 330
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - run: pip install -r requirements.txt # CHANGE: whatever installs kernelvet and your code
      - uses: actions/cache/restore@v5
        with:
          path: failures/corpus
          key: kernelvet-corpus-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: kernelvet-corpus-
      - run: kernelvet fuzz tests/test_kernels.py --time 5h -n auto # CHANGE: your ops' files
      # A night with a finding fails the step above, and its corpus is worth keeping too.
      - if: always()
        uses: actions/cache/save@v5
        with:
          path: failures/corpus
          key: kernelvet-corpus-${{ github.run_id }}-${{ github.run_attempt }}
      - if: always()
        uses: actions/upload-artifact@v7
        with:
          name: kernelvet-results
          path: failures
