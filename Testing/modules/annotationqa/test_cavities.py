"""Drawing a cavity on a few slices of an oblique ultrasound, and filling it."""

import shutil

import numpy as np
import pytest
import slicer

from saakscope.annotation.ultrasound import scanned_region
from saakscope.phantoms.brain import Brain
from saakscope.scores import dice

CAVITY = "Case1-US-after-resection"


def every_fifth(mask, axis):
    drawn = np.zeros_like(mask)
    drawn.swapaxes(0, axis)[::5] = mask.swapaxes(0, axis)[::5]
    return drawn


def assert_views_lie_on_slices(app, grid):
    axes = set()
    for name in ("Red", "Green", "Yellow"):
        pose = slicer.util.arrayFromVTKMatrix(app.view(name).node.GetSliceToRAS())
        corners = grid.to_index(pose[:3, 3] + 30 * np.vstack([pose[:3, :2].T, [0, 0, 0]]))
        axis = np.ptp(corners, axis=0).argmin()
        assert corners[:, axis] == pytest.approx(round(corners[0, axis]), abs=0.01)
        axes.add(axis)
    assert len(axes) == 3


def test_the_editor_opens_on_the_ultrasounds_slices_with_the_mr_over_them(app, desk):
    desk.open_mask(CAVITY)
    app.view("Green").node.SetOrientationToCoronal()
    app.click(desk.ui.edit)
    state = desk.logic.state
    assert app.editor.segmentationNode() is state.mask
    assert app.editor.sourceVolumeNode() is state.ultrasound
    layers = slicer.app.layoutManager().sliceWidget("Red").mrmlSliceCompositeNode()
    assert layers.GetForegroundVolumeID() == state.registered_mr.GetID()
    assert "unregistered" not in desk.logic.notice
    assert_views_lie_on_slices(app, desk.logic.case.ultrasound)


@pytest.mark.parametrize("case", ["Case3", "Case24"])
def test_views_turn_to_real_ultrasound(app, empty_desk, real_data, tmp_path, case):
    for file in (real_data / "resect").glob(f"{case}-*"):
        shutil.copy(file, tmp_path)
    empty_desk.open_folder(tmp_path)
    empty_desk.become("annotator")
    assert_views_lie_on_slices(app, empty_desk.logic.case.ultrasound)
    assert empty_desk.logic.pairs.registration.mean_error < 1.1


@pytest.mark.parametrize(
    ("button", "axis"), [("fillByShape", 0), ("fillByShape", 2), ("fillByImage", 1)]
)
def test_filling_restores_the_cavity(app, desk, button, axis):
    truth = Brain(1, 64).true_mask("after").voxels
    desk.open_mask(CAVITY)
    desk.paint(every_fifth(truth, axis))
    app.click(getattr(desk.ui, button))
    app.wait_for_job(desk.panel)
    assert dice(desk.logic.case.mask.voxels, truth) > 0.92

    app.enter(desk.ui.revision, 1)
    app.click(desk.ui.restore)
    assert np.array_equal(desk.logic.case.mask.voxels, every_fifth(truth, axis))


def test_filling_stops_at_the_edge_of_the_scanned_region(app, desk):
    desk.open_mask(CAVITY)
    block = np.zeros((64, 64, 64), bool)
    block[:21, 2:40, 20:41] = True
    desk.paint(every_fifth(block, 2))
    app.click(desk.ui.fillByShape)
    scanned = scanned_region(desk.logic.case.ultrasound).voxels
    assert (block & ~scanned).any()
    assert np.array_equal(desk.logic.case.mask.voxels, block & scanned)


def test_filling_says_what_to_draw(app, desk):
    desk.open_mask(CAVITY)
    app.click(desk.ui.fillByImage)
    assert "othing is drawn yet" in app.take_message()
    desk.paint(Brain(1, 64).true_mask("after").voxels)
    app.click(desk.ui.fillByShape)
    assert "no empty slices" in app.take_message()


def test_an_empty_mask_is_declared_and_then_confirmed(app, desk):
    desk.open_mask(CAVITY)
    app.click(desk.ui.submit)
    assert "Nothing to outline" in app.take_message()
    app.click(desk.ui.declareEmpty)
    assert desk.states[CAVITY] == "deliberately empty"
    desk.grade("rater-a", Empty=5)
    assert desk.states[CAVITY] == "deliberately empty"
    desk.grade("rater-b", Empty=5)
    assert desk.states[CAVITY] == "passed"
