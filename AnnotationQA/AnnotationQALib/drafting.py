"""Ways to make a draft: carry the MR's label over, fill a cavity, or go back to a revision."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import vtk
from slicer.i18n import tr as _

from AnnotationQALib.state import Tab
from saakscope.annotation import cavity
from saakscope.annotation.masks import placed_on, read_mask
from saakscope.errors import InputError
from saakscope.files.images import read_image, write_image
from saakscope.files.points import Points, write_pairs
from saakscope.volume import Array, bounding_box
from SaakScopeLib import grids, nodes
from SaakScopeLib.jobs import Job
from SaakScopeLib.views import open_segment_editor

if TYPE_CHECKING:
    from AnnotationQALib.logic import AnnotationQALogic

_SURROUNDINGS_MM = 10.0


class Drafting:
    """Each of these first saves the present mask as a revision, so none loses work."""

    def __init__(self, logic: "AnnotationQALogic") -> None:
        self._logic = logic
        self._state = logic.state

    @property
    def missing_for_carry(self) -> str:
        if not self._logic.require_case().task.mr_labels:
            return _("This case has no MR label to carry.")
        return "" if self._logic.pairs.registration else _("The landmarks give no fit yet.")

    def carry(self) -> Job:
        """Carry the MR's label and image onto the ultrasound's grid, by ``saakscope register``."""
        self._logic.save()
        case, registration = self._logic.require_case(), self._logic.pairs.registration
        task, landmarks = case.task, self._logic.pairs.landmarks
        if not (registration and task.mr_labels):
            raise InputError(self.missing_for_carry)
        labels = read_mask(task.mr_labels)
        labels = labels.crop(bounding_box(labels.voxels, 1))
        if not labels.voxels.size:
            raise InputError(_("{file}: the MR label is empty").format(file=task.mr_labels))
        smooth, trim, has_mr = self._state.smooth, self._state.trim, bool(self._state.mr)

        def prepare(folder: Path) -> list[object]:
            sides = (Points.numbered(side[registration.used]) for side in landmarks.pairs)
            write_pairs(folder / "pairs.tag", *sides)
            write_image(folder / "labels.nrrd", labels)
            return [
                *("register", folder / "pairs.tag", "--method", landmarks.method),
                *("--onto", task.ultrasound),
                *("--carry", folder / "labels.nrrd", "-o", folder / "mask.nrrd"),
                *(("--carry", task.mr, "-o", folder / "mr.nrrd") if has_mr else ()),
                *([] if smooth else ["--no-smooth"]),
                *(["--trim"] if trim else []),
            ]

        def finish(result: dict[str, Any], folder: Path) -> None:
            outside = sum(part["outside_fraction"] for part in result["carried"][0]["segments"])
            if has_mr:
                case.show_registered_mr(read_image(folder / "mr.nrrd"))
                self._logic.display.overlay_is_stale = landmarks != self._logic.pairs.landmarks
            step = (
                f"carried from the MR label ({registration.summary})"
                f"{', smoothed' if smooth else ''}; {outside:.1%} fell outside the scanned region"
                f"{' and was trimmed' if trim and outside else ''}"
            )
            self._replace(read_image(folder / "mask.nrrd").voxels > 0, step)
            self._logic.rows.turn_to(case.frame.grid_in_world, case.centre(case.mask))

        return self._logic.start_job(prepare, finish)

    def fill_by_interpolation(self) -> None:
        """Fill between the drawn slices by their shape alone, as the paper does."""
        case = self._logic.require_case()
        filled = cavity.fill_between_slices(case.mask.voxels, case.ultrasound, _interpolate)
        self._replace(filled, "filled between drawn slices by morphological interpolation")

    def fill_from_image(self) -> Job:
        """Fill by SaakSegment's engine, which learns the cavity's look from the drawn slices."""
        self._logic.save()
        case = self._logic.require_case()
        drawn = case.mask
        cavity.drawn_axis(drawn.voxels)
        box = bounding_box(drawn.voxels, np.ceil(_SURROUNDINGS_MM / drawn.spacing))

        def prepare(folder: Path) -> list[object]:
            write_image(folder / "ultrasound.nrrd", case.ultrasound.crop(box))
            write_image(folder / "drawn.nrrd", drawn.crop(box))
            inputs = (folder / "ultrasound.nrrd", "--labels", folder / "drawn.nrrd")
            return ["segment", *inputs, "-o", folder / "filled.nrrd"]

        def finish(result: dict[str, Any], folder: Path) -> None:
            filled = drawn.voxels.copy()
            filled[box] |= read_image(folder / "filled.nrrd").voxels > 0
            step = f"filled from {len(result['drawn_slices'])} drawn slices by SaakSegment"
            self._replace(cavity.within_scan(filled, case.ultrasound), step)

        return self._logic.start_job(prepare, finish)

    def restore(self, number: int) -> None:
        """Make an earlier revision the newest draft."""
        case = self._logic.require_case()
        earlier = case.masks.load(case.masks.history.read(number))
        self._replace(placed_on(earlier, case.ultrasound).voxels, f"went back to revision {number}")

    def clear(self) -> None:
        self._replace(np.zeros(self._logic.require_case().ultrasound.shape, bool), "cleared")

    def edit(self) -> None:
        """Go to the Segment Editor, with the views on the ultrasound's grid and the MR over it."""
        case = self._logic.require_case()
        segments = nodes.segment_ids(self._state.mask)
        self._state.mask.GetDisplayNode().SetVisibility(True)
        open_segment_editor(self._state.mask, self._state.ultrasound, next(iter(segments), None))
        self._logic.display.show_tab(Tab.MASK)
        self._logic.rows.snap_to(case.frame.grid_in_world)

    def _replace(self, voxels: Array, step: str) -> None:
        self._logic.require_case().replace_mask(voxels, step)
        self._logic.notice = f"{step[0].upper()}{step[1:]}."
        self._logic.display.show_layers()
        self._logic.save()


def _interpolate(drawn: Array, axis: int) -> Array:
    import vtkITK

    interpolator = vtkITK.vtkITKMorphologicalContourInterpolator()
    interpolator.SetInputData(grids.fill_image(vtk.vtkImageData(), drawn))
    interpolator.SetAxis(2 - axis)
    interpolator.Update()
    return grids.from_image(interpolator.GetOutput(), vtk.vtkMatrix4x4()).voxels.copy()
