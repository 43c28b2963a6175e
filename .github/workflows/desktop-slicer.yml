# NOT YET RUN. This workflow was written without access to GitHub or to desktop Slicer, so it
# starts only by hand. Once it has passed, add `push` and `pull_request` and remove this note.
name: Self-tests in desktop Slicer (not yet run)

on: workflow_dispatch

permissions:
  contents: read

jobs:
  self-tests:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        slicer: ["5.10", "5.12"]
    steps:
      - uses: actions/checkout@v4

      - name: Install Slicer ${{ matrix.slicer }}
        run: |
          sudo apt-get update
          sudo apt-get install --yes xvfb libgl1-mesa-dri libglu1-mesa libpulse-mainloop-glib0 \
            libnss3 libasound2t64 qt5dxcb-plugin
          curl --fail --location --output "$RUNNER_TEMP/slicer.tar.gz" \
            "https://download.slicer.org/download?os=linux&stability=release&version=${{ matrix.slicer }}"
          mkdir "$RUNNER_TEMP/slicer"
          tar --extract --file "$RUNNER_TEMP/slicer.tar.gz" --strip-components 1 \
            --directory "$RUNNER_TEMP/slicer"

      # With --testing, Slicer consents to the first-use install and exits with the script's status.
      - name: Run every module's self-test
        run: >
          xvfb-run --auto-servernum --server-args "-screen 0 1920x1200x24"
          "$RUNNER_TEMP/slicer/Slicer" --no-splash --testing
          --additional-module-paths "$PWD/Core" "$PWD/SaakSegment" "$PWD/VirtualEndoscopy" "$PWD/AnnotationQA"
          --python-script "$PWD/.github/self_tests.py"
