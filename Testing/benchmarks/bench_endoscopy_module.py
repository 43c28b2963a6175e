"""The VirtualEndoscopy module in the test host: each action, and the work in each frame."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from benchmarks.bench_endoscopy import SCANS, timed
from benchmarks.measuring import Figure, Section, markdown_table
from saakscope.files.images import read_image
from saakscope.phantoms.head import generate_head

FRAMES = 240
FIRST, FURTHER = "Walls and first route (s)", "Slowest further route, with its walls (s)"
PLAYING, FREE = "A frame of playing (ms)", "A frame of free flight (ms)"


def measure(data, scratch):
    # The host takes over the process that it starts in.
    printed = subprocess.check_output(
        [sys.executable, "-m", "benchmarks.bench_endoscopy_module", data, scratch],
        env={**os.environ, "PYTHONPATH": str(Path(__file__).parents[1])},
    )
    cases = json.loads(printed.splitlines()[-1])

    def worst(action):
        return max(case[action] for case in cases.values())

    return [
        Section(
            "The VirtualEndoscopy module",
            "Clicks in the test host, from the right nostril of each scan, with the scan already "
            "in the scene. The generated head has five segments at risk. A frame is the mean of "
            f"{FRAMES} at 30 a second, with all that Slicer's nodes do in response but without "
            "rendering; slices, read-outs, trace and plot follow every third frame, and count.",
            [
                *(
                    Figure(f"Walls and first route, {name}", cases[name][FIRST], "s", seconds)
                    for name, (_, seconds, *_) in SCANS.items()
                ),
                Figure("Slowest further route", worst(FURTHER), "s", 2),
                Figure("Work in a frame of playing", worst(PLAYING), "ms", 2),
                Figure("Work in a frame of free flight", worst(FREE), "ms", 2),
            ],
            markdown_table(
                ["Action", *cases],
                [
                    (action, *(f"{case[action]:.2f}" for case in cases.values()))
                    for action in cases["generated"]
                ],
            ),
        )
    ]


def frame_milliseconds(logic, move):
    import slicer

    from VirtualEndoscopyLib.layout import ALL_SLICES

    manager, scope = slicer.app.layoutManager(), logic.scope
    views = [logic.views.endoscope, *(manager.sliceWidget(name).sliceView() for name in ALL_SLICES)]
    endoscope, *slices = (view.renderWindow().GetRenderers().GetFirstRenderer() for view in views)
    scope.seek(0)
    start = time.perf_counter()
    for frame in range(FRAMES):
        move()
        if frame % 3 == 0:
            scope.catch_up()
        # Some of our work is done as a render starts.
        for renderer in [endoscope] if frame % 3 else [endoscope, *slices]:
            renderer.InvokeEvent("StartEvent")
    return 1000 * (time.perf_counter() - start) / FRAMES


def time_actions(app, image, start, targets, folder, at_risk=None):
    from SaakScopeLib import nodes

    def plan(target):
        logic.set_points([start, target])
        app.click(panel.ui.planButton)
        app.wait_for_job(panel)

    def push_on():
        scope.steer(scope.pose.at(scope.pose.position + 0.17 * scope.pose.forward))

    panel = app.open("VirtualEndoscopy")
    logic, scope = panel.logic, panel.logic.scope
    logic.use_scan(nodes.volume_to_node(image, "scan"))
    logic.state.risk_segmentation = at_risk and nodes.segmentation_to_node(at_risk, "at risk")
    times = {
        FIRST: timed(plan, targets[0])[1],
        PLAYING: frame_milliseconds(logic, lambda: scope.step(1 / 30)),
        FREE: frame_milliseconds(logic, push_on),
        "Click in a slice (ms)": 1000 * timed(scope.go_to, logic.route.at(45))[1],
        "Cross-section and reach (ms)": 1000 * timed(logic.readings.measure_at_rest)[1],
        "Add a bookmark (ms)": 1000 * timed(logic.notes.add_bookmark)[1],
        "Change the margin (ms)": 1000 * timed(setattr, logic.state, "margin", 4.0)[1],
        FURTHER: np.max([timed(plan, target)[1] for target in targets[1:]]),
        "Export report, route and walls (s)": timed(
            lambda: logic.export.write(folder, ["report", "route", "walls"]).wait()
        )[1],
    }
    app.reset()
    return times


def main(data, scratch):
    from host import application, user

    app, head = user.User(application.start()), generate_head()
    places = ("nasopharynx", "right maxillary sinus", "left frontal sinus")
    start, *targets = (head.points[name] for name in ("right nostril", *places))
    cases = {"generated": time_actions(app, head.image, start, targets, scratch, head.at_risk)}
    for name, (path, _, start, targets) in SCANS.items():
        cases[name] = time_actions(app, read_image(data / path), start, targets, scratch)
    print(json.dumps(cases))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
