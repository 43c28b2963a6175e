# NOT YET RUN. This workflow was written without access to GitHub or to desktop Slicer, so it
# starts only by hand. Once it has passed, add `push` and `pull_request` and remove this note.
name: Self-tests in desktop Slicer (not yet run)

on: workflow_dispatch

permissions:
  contents: read

jobs:
  self-tests:
    runs-on: ${{ matrix.system.runner }}
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        slicer: ["5.10", "5.12"]
        system:
          - { os: linux, runner: ubuntu-24.04, package: slicer.tar.gz }
          - { os: win, runner: windows-2022, package: slicer.exe }
          - { os: macosx, runner: macos-15-intel, package: slicer.dmg }
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4

      # The parameters are those of /download in Slicer/slicer_download; "5.10" matches any 5.10.x.
      - name: Download Slicer ${{ matrix.slicer }}
        run: >
          curl --fail --location --output ${{ matrix.system.package }}
          "https://download.slicer.org/download?os=${{ matrix.system.os }}&stability=release&version=${{ matrix.slicer }}"

      - name: Install on Linux
        if: runner.os == 'Linux'
        run: |
          sudo apt-get update
          sudo apt-get install --yes xvfb libgl1-mesa-dri libglu1-mesa libpulse-mainloop-glib0 \
            libnss3 libasound2t64 qt5dxcb-plugin
          mkdir slicer
          tar --extract --file slicer.tar.gz --strip-components 1 --directory slicer
          Xvfb :99 -screen 0 1920x1200x24 > /dev/null 2>&1 &
          printf '%s\n' "DISPLAY=:99" "SLICER=$PWD/slicer/Slicer" >> "$GITHUB_ENV"

      # The runner has no graphics card, so add the software renderer that Slicer's manual names.
      - name: Install on Windows
        if: runner.os == 'Windows'
        shell: pwsh
        run: |
          Start-Process .\slicer.exe -ArgumentList "/S", "/D=C:\Slicer" -Wait
          Invoke-WebRequest -OutFile mesa.7z https://github.com/pal1000/mesa-dist-win/releases/download/22.2.0/mesa3d-22.2.0-release-msvc.7z
          7z x mesa.7z -omesa
          Copy-Item mesa\x64\*.dll C:\Slicer\bin
          "SLICER=C:/Slicer/Slicer.exe", "GALLIUM_DRIVER=llvmpipe", "MESA_GL_VERSION_OVERRIDE=3.3COMPAT" >> $env:GITHUB_ENV

      # The disk image asks for agreement to Slicer's licence.
      - name: Install on macOS
        if: runner.os == 'macOS'
        run: |
          PAGER="cat" hdiutil attach slicer.dmg -nobrowse -mountpoint image <<< Y
          cp -R image/Slicer.app .
          echo "SLICER=$PWD/Slicer.app/Contents/MacOS/Slicer" >> "$GITHUB_ENV"

      # With --testing, Slicer consents to the first-use install and exits with the script's status.
      - name: Run every module's self-test
        run: >
          "$SLICER" --no-splash --testing
          --additional-module-paths "$GITHUB_WORKSPACE"/{Core,SaakSegment,VirtualEndoscopy,AnnotationQA}
          --python-script "$GITHUB_WORKSPACE/.github/self_tests.py"
