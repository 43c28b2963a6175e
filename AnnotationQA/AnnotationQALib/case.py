"""The open case: its scans and mask as nodes, and the saving of that mask."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from slicer.i18n import tr as _

from AnnotationQALib.frames import Frame
from AnnotationQALib.state import AnnotationState
from saakscope.annotation.masks import NOTHING, MaskRevision, fingerprint, placed_on, union
from saakscope.annotation.settings import CAVITY
from saakscope.annotation.study import Study
from saakscope.annotation.tasks import Task
from saakscope.annotation.warp import Warp
from saakscope.errors import InputError
from saakscope.files.images import read_image
from saakscope.segmentation import Segment, Segmentation
from saakscope.volume import Array, Volume, bounding_box
from SaakScopeLib import grids, nodes

_TUMOUR_COLOUR, _CAVITY_COLOUR = (0.3, 0.9, 0.35), (1.0, 0.65, 0.15)


class Scans:
    """A task's files, read side by side before anything in the scene is touched."""

    def __init__(self, study: Study, task: Task) -> None:
        from saakscope.parallel import thread_map

        masks = study.masks(task)
        self.revision, self.problem = masks.latest(), ""
        readers = (
            lambda: read_image(task.ultrasound),
            lambda: self._read_mr(task),
            lambda: masks.load(self.revision) if self.revision.number else None,
        )
        # Each reader swaps the warning filters, and threads may put them back in the wrong order.
        with warnings.catch_warnings():
            volumes: list[Any] = thread_map(lambda read: read(), readers)
        self.ultrasound, self.mr, self.mask = volumes

    def _read_mr(self, task: Task) -> Volume | None:
        try:
            return read_image(task.mr) if task.mr else None
        except InputError as error:
            self.problem = _("The MR is not shown. {cause}").format(cause=error)
            return None


class OpenCase:
    """One task whose nodes are in the scene. The mask is all of its node's segments together."""

    def __init__(self, study: Study, task: Task, state: AnnotationState) -> None:
        self.task = task
        self.state = state
        self.masks = study.masks(task)
        self._ultrasound_node = state.ultrasound
        self.frames = {side: Frame(state, side) for side in ("ultrasound", "mr")}
        self.frame = self.frames["ultrasound"]
        number = state.mask_revision
        self.base = self.masks.history.read(number) if number else NOTHING
        self._saved_stamp: object = None
        self._steps: list[str] = []

    @classmethod
    def show(cls, study: Study, task: Task, scans: Scans, state: AnnotationState) -> "OpenCase":
        """Make new nodes, so that Undo in the Segment Editor can't bring back another case."""
        state.task, state.mask_revision = task.name, scans.revision.number
        volumes = {"ultrasound": scans.ultrasound, "mr": scans.mr}
        state.affines = {side: scan.affine.tolist() for side, scan in volumes.items() if scan}
        state.ultrasound = nodes.volume_to_node(scans.ultrasound, task.scan)
        if scans.mr:
            state.mr = nodes.volume_to_node(scans.mr, f"{task.case}-MR")
        case = cls(study, task, state)
        case._put(
            scans.mask or scans.ultrasound.with_voxels(np.zeros(scans.ultrasound.shape, bool))
        )
        display = state.mask.GetDisplayNode()
        display.SetOpacity2DFill(0.1)
        display.SetSliceIntersectionThickness(2)
        case._saved_stamp = case._stamp()
        return case

    @property
    def intact(self) -> bool:
        """False once its nodes have been deleted, or another scene's have taken their place."""
        return bool(self.state.mask) and self.state.ultrasound is self._ultrasound_node

    @property
    def outdated(self) -> bool:
        return self.masks.latest().number != self.base.number

    @property
    def ultrasound(self) -> Volume:
        return self.frame.volume

    @property
    def mask(self) -> Volume:
        """On the grid of the ultrasound's file, as the two lie on each other in the world."""
        self.frame.refuse_if_changed()
        node, frame = self.state.mask, self.frame.transform
        return union(nodes.segmentation_from_node(node, self.ultrasound, frame))

    @property
    def edited(self) -> bool:
        """Whether the mask has been touched since it was saved."""
        return self.intact and self._stamp() != self._saved_stamp

    @property
    def unsaved(self) -> bool:
        if not self.edited or self.frame.problem:
            return self.edited
        mask = self.mask
        return fingerprint(mask) != self.base.hash if self.base.number else bool(mask.voxels.any())

    def centre(self, mask: Volume | None) -> Array:
        """A world point in the mask, near its middle; or the middle of the ultrasound."""
        part = mask.crop(bounding_box(mask.voxels)) if mask else None
        if part is None or not part.voxels.size:
            return self.frame.to_world(self.ultrasound.corners().mean(axis=0))
        indices = np.flatnonzero(part.voxels)
        indices = indices[:: 1 + len(indices) // 20_000]
        points = part.to_world(np.transpose(np.unravel_index(indices, part.shape)))
        return self.frame.to_world(points[np.linalg.norm(points - points.mean(0), axis=1).argmin()])

    def register_mr(self, warp: Warp) -> None:
        """Show the MR on a thinned copy of the ultrasound's grid, which takes a moment only."""
        from saakscope.annotation.carry import preview_image

        if self.state.mr:
            self.show_registered_mr(preview_image(self.frames["mr"].volume, warp, self.ultrasound))

    def show_registered_mr(self, volume: Volume) -> None:
        self.state.registered_mr = nodes.volume_to_node(
            volume,
            f"{self.task.case}-MR-registered",
            self.state.registered_mr,
            self.frame.transform,
        )

    def replace_mask(self, voxels: Array, step: str) -> None:
        """Save what is there as a revision of its own, then the new mask as the next."""
        self.save()
        self._put(self.ultrasound.with_voxels(voxels))
        self._steps = [step]
        self.save()

    def save(self, submit: bool = False) -> MaskRevision:
        if self.edited or (submit and self.intact):
            state = self.state
            self.base = self.masks.save(
                self.mask, state.person, self.base, self._steps, submit=submit
            )
            state.mask_revision, self._steps = self.base.number, []
            self._saved_stamp = self._stamp()
        return self.base

    def _stamp(self) -> object:
        node = self.state.mask
        segmentation = node.GetSegmentation()
        layers = map(segmentation.GetLayerDataObject, range(segmentation.GetNumberOfLayers()))
        corners = self.ultrasound.corners()
        place = grids.moved_points(corners, node.GetParentTransformNode(), self.frame.transform)
        times = [layer.GetMTime() for layer in layers if layer]
        return times, nodes.segment_ids(node), (place - corners).round(3).tolist()

    def _put(self, mask: Volume) -> None:
        colour = _CAVITY_COLOUR if self.task.structure == CAVITY else _TUMOUR_COLOUR
        segment = replace(Segment.unnamed(1), name=self.task.structure, colour=colour)
        labels = self.ultrasound.with_voxels(placed_on(mask, self.ultrasound).voxels.view(np.uint8))
        state = self.state
        state.mask = nodes.segmentation_to_node(
            Segmentation.from_labels(labels, [segment]),
            self.task.name,
            state.ultrasound,
            state.mask,
            self.frame.transform,
        )
