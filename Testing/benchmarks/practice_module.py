"""Time VR frames, the shaver and practice in the test host: ``IMAGE FOLDER R A S R A S``."""

import json
import sys
import time
from pathlib import Path

import numpy as np

from host import application, namespace
from host.user import User
from saakscope.endoscopy.planner import plan_route
from saakscope.endoscopy.preparation import prepare
from saakscope.endoscopy.scope import Pose
from saakscope.files.images import read_image

RATE = 90
FRAMES = 540
FRAMES_PER_DESKTOP_UPDATE = 18


def milliseconds(work, count=1):
    times = []
    for number in range(count):
        start = time.perf_counter()
        work(number)
        times.append(1000 * (time.perf_counter() - start))
    return np.array(times)


def frames(logic, vr, move):
    """Each frame's own time, and the mean with its share of the desktop's updates."""
    stamps, desktop = [], []
    head = vr.node.GetHMDTransformNode()
    tags = [
        head.AddObserver(
            head.TransformModifiedEvent, lambda *_: stamps.append(time.perf_counter()), at
        )
        for at in (1.0, -1.0)  # Just before and after the module's observer.
    ]
    for frame in range(FRAMES):
        move(frame / RATE)
        vr.frame()
        if frame % FRAMES_PER_DESKTOP_UPDATE == 0:
            desktop.extend(milliseconds(lambda _: logic.scope.follow()))
    for tag in tags:
        head.RemoveObserver(tag)
    own = 1000 * np.diff(np.reshape(stamps, (FRAMES, 2))).ravel()
    return {
        "95th percentile": np.percentile(own, 95),
        "mean": (sum(own) + sum(desktop)) / FRAMES,
        "desktop": np.median(desktop),
    }


def headset(logic):
    import slicer

    from host.pythonqt import wrap
    from host.virtual_reality import Hardware, pose

    vr = Hardware()
    slicer.modules.virtualreality = wrap(vr.module)
    vr.devices["RightController"] = pose((0, 1.2, 0))

    def look_about(t):
        vr.devices["HMD"] = pose((0.05 * np.sin(t), 1.6, 0), right=40 * np.sin(t))
        logic.scope.distance = 10 * t

    def push_along_the_walls(t):
        vr.devices["RightController"] = pose((0.01 * np.sin(4 * t), 1.2, -0.025 * t))

    found = {"start": milliseconds(lambda _: logic.headset.start())[0]}
    vr.frame()
    logic.scope.play()
    found["ride"] = frames(logic, vr, look_about)
    logic.state.headset_mode = "in hand"
    logic.scope.seek(20)
    found["scope in hand"] = frames(logic, vr, push_along_the_walls)
    logic.headset.stop()
    return found


def shaver(logic):
    def bite(number):
        logic.scope.pose = Pose.upright(logic.route.at(20 + number), ((-1) ** number, -0.4, 0))
        logic.rehearsal.bite()

    bites = milliseconds(bite, 25)
    logic.rehearsal.lift()
    assert logic.rehearsal.shaver.removed_ml > 0
    return {"bite": bites.max(), "undo": milliseconds(lambda _: logic.rehearsal.undo())[0]}


def practice(logic, folder):
    found = {"history": milliseconds(lambda _: logic.practice.choose(folder, "trainee 1"))[0]}
    found["start run"] = milliseconds(lambda _: logic.practice.start())[0]
    found["sample"] = np.median(milliseconds(lambda _: logic.practice.sample(), 100))
    logic.practice.finish()
    return found


def main(image_path, folder, *numbers):
    namespace.install()
    app = User(application.start())
    app.reset()
    from SaakScopeLib.nodes import volume_to_node

    image, ends = read_image(image_path), np.array(numbers, float).reshape(2, 3)
    anatomy = prepare(image, around=ends)
    logic = app.open("VirtualEndoscopy").logic
    logic.use_scan(volume_to_node(image, "scan"))
    logic.show_case(anatomy, plan_route(anatomy, ends))
    found = headset(logic) | shaver(logic) | practice(logic, Path(folder))
    print(json.dumps(found | {"triangles": logic.models.soft_tissue.GetMesh().GetNumberOfCells()}))
    app.reset()


if __name__ == "__main__":
    main(*sys.argv[1:])
