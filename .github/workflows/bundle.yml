name: Bundle

on:
  workflow_dispatch:
    inputs:
      torch:
        description: The torch build for Windows and Linux (cpu, cu126, cu130)
        default: cpu
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  bundle:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: windows-latest, folder: dsa-review, program: dsa-review.exe }
          - { os: macos-latest, folder: DSA Review.app, program: Contents/MacOS/dsa-review }
          # A Linux bundle runs only on systems as new as the one that built it.
          - { os: ubuntu-22.04, folder: dsa-review, program: dsa-review }
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    env:
      FOLDER: ${{ matrix.folder }}
      TORCH: ${{ inputs.torch || 'cpu' }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
      - name: Choose the torch build
        if: runner.os != 'macOS'
        run: python packaging/start.py install "$TORCH"
      - name: Build
        run: python packaging/start.py bundle
      - name: Merge, export, train and predict with it
        run: python packaging/main_job.py "dist/$FOLDER/${{ matrix.program }}"
      # An artifact's own zip file loses links and the right to execute.
      - name: Pack
        run: tar -C dist -czf "dsa-review-$RUNNER_OS.tar.gz" "$FOLDER"
      - uses: actions/upload-artifact@v4
        with:
          name: dsa-review-${{ runner.os }}
          path: dsa-review-*.tar.gz
          compression-level: 0
