"""The SaakSegment module in the test host: what it adds to the command line, and each action."""

import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from benchmarks import protocol, speed_case
from benchmarks.measuring import Figure, Section, markdown_table, run_saakscope
from saakscope.files.images import read_image, write_image

REPEATS = 3
CORRECTING_SECONDS = 3
SEGMENT, UPDATE, COMMAND = "Segment", "Accept the draft and update", "The command line alone"
LOOK = "Draw all four views"


def measure(data, scratch):
    # The host takes over the process that it starts in.
    printed = subprocess.check_output(
        [sys.executable, "-m", "benchmarks.bench_saaksegment", data, scratch],
        env={**os.environ, "PYTHONPATH": str(Path(__file__).parents[1])},
    )
    small, large = json.loads(printed.splitlines()[-1])
    return [
        Section(
            "The SaakSegment module",
            "Clicks in the test host on `nasal` with six axial slices drawn, each timed until the "
            f"result is in the scene with its 3D surfaces (medians of {REPEATS}), and once on the "
            "350 x 350 x 150 window of `head-ct` with three. Correcting a slice is given "
            f"{CORRECTING_SECONDS} s, in which the engine loads. The host draws its views in "
            "software, where Slicer uses the graphics card.",
            [
                Figure("Added to the command line's time", small[SEGMENT] - small[COMMAND], "s", 2),
                Figure("Corrected slice to updated views", small[UPDATE] + small[LOOK], "s", 4),
                Figure("Cancel", max(small["Cancel"], large["Cancel"]), "s", 1),
            ],
            markdown_table(
                ["Action", "`nasal` (s)", "`head-ct` window (s)"],
                [(action, f"{small[action]:.2f}", f"{large[action]:.2f}") for action in small],
            ),
        )
    ]


def time_actions(app, image, truth, slices, preset, scratch, repeats):
    from SaakScopeLib import nodes

    times = {}

    def timed(action, work, *arguments):
        start = time.perf_counter()
        work(*arguments)
        times.setdefault(action, []).append(time.perf_counter() - start)

    def run(*buttons):
        for button in buttons:
            app.click(button)
        app.wait_for_job(panel)

    def look():
        for name in ("Red", "Green", "Yellow", "1"):
            app.view(name).image()

    write_image(scan := scratch / "scan.nrrd", image)
    drawn = speed_case.write_drawn(scratch / "drawn.nrrd", image, truth, slices)
    volume, labels = app.load_volume(scan), read_image(drawn)
    panel = app.open("SaakSegment")
    ui, tab, state = panel.ui, panel.slices.ui, panel.logic.state
    app.choose(ui.imageSelector, volume)
    app.choose(tab.presetBox, preset)
    timed("Start drawing", app.click, tab.startButton)
    segments = nodes.describe_segments(state.drawing)
    for value, segment in enumerate(segments, 1):
        app.paint(labels.with_voxels(labels.voxels == value), segment.name)
    timed("Return to the panel, finding the drawn slices", app.open, "SaakSegment")
    for _ in range(repeats):
        timed(COMMAND, run_saakscope, "segment", scan, "--labels", drawn, "-o", scratch / "o.nrrd")
        state.result = None
        timed(SEGMENT, run, tab.segmentButton)
    look()
    for _ in range(repeats):
        timed("Go to the next slice", app.click, tab.nextButton)
        [plane] = [row.plane for row in panel.logic.drawing.rows() if "draft" in row.status]
        corrected = np.zeros(truth.shape, bool)
        corrected[plane.box] = truth[plane.box] == 1
        app.paint(image.with_voxels(corrected), segments[0].name)
        app.wait(CORRECTING_SECONDS)
        app.open("SaakSegment")
        timed(UPDATE, run, tab.acceptButton, tab.segmentButton)
        timed(LOOK, look)
    timed("Show uncertainty", app.click, ui.uncertaintyBox)
    app.choose(ui.referenceSelector, state.drawing)
    timed("Compare", run, ui.compareButton)
    app.click(tab.segmentButton)
    app.wait(1)
    timed("Cancel", app.click, panel.job_bar.cancel)
    app.reset()
    return {action: statistics.median(seconds) for action, seconds in times.items()}


def main(data, scratch):
    from host import application, user

    app = user.User(application.start())
    image, truth = protocol.load_case(*protocol.case_paths(data, "nasal")[0])
    slices = protocol.drawn_slices(truth, 0, 6)
    small = time_actions(app, image, truth, slices, "Nasal airway", scratch, REPEATS)
    window = read_image(data / "head-ct" / "dicom").crop(speed_case.WINDOW)
    tissues = speed_case.tissue_labels(window)
    large = time_actions(app, window, tissues, speed_case.SLICES, 0, scratch, 1)
    print(json.dumps([small, large]))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
