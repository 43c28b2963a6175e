"""Bring a result into the scene, show it, score it, and pass it on."""

import zlib
from pathlib import Path
from typing import Any

import numpy as np
import slicer
from slicer.i18n import tr as _

from saakscope.errors import InputError
from saakscope.files.images import read_image
from saakscope.files.segmentations import read_segmentation, write_segmentation
from saakscope.segmentation import Segmentation
from saakscope.volume import bounding_box
from SaakScopeLib import nodes, views
from SaakScopeLib.jobs import Job
from SaakScopeLib.logic import ModuleLogic
from SaakSegmentLib.presets import SOFT_TISSUE
from SaakSegmentLib.scan import Scan
from SaakSegmentLib.state import SegmentState

RESULT_FILE, UNCERTAINTY_FILE = "result.seg.nrrd", "uncertainty.nrrd"

_SOURCE_ROLES = ("SaakScopeImage", "SaakScopeDrawing")
_AS_MADE = "SaakScope.Checksum"
_SURFACE = "Closed surface"
_DOUBT_SHOWN = (0.1, 0.5)
_SOFT_TISSUE_OPACITY = 0.35
_SURFACES_UNASKED = 20_000_000
"""Voxels in the box around a result. Slicer stands still while it builds the surfaces."""
_SCORES = {
    "name": _("Structure"),
    "dice": _("Dice"),
    "iou": _("IoU"),
    "hausdorff95_mm": _("95% Hausdorff (mm)"),
    "mean_surface_distance_mm": _("Mean distance (mm)"),
    "result_ml": _("Result (ml)"),
    "reference_ml": _("Reference (ml)"),
}


def made_from(result: Any) -> tuple[Any, ...]:
    """The volume and the drawing, if any, that a result came from."""
    return tuple(map(result.GetNodeReference, _SOURCE_ROLES))


def is_from_drawing(state: SegmentState) -> bool:
    """Whether there is a result of the chosen drawing on the chosen volume."""
    sources = state.image, state.drawing
    return bool(state.result and all(sources) and made_from(state.result) == sources)


class Results:
    def __init__(self, logic: ModuleLogic[SegmentState]) -> None:
        self._logic, self._state = logic, logic.state

    @property
    def comparison_needs(self) -> str:
        if not self._state.result:
            return str(_("Segment first."))
        return "" if self._state.reference else _("Choose a reference.")

    def take(self, scan: Scan, drawing: Any, report: dict[str, Any], folder: Path) -> None:
        """Import and show what ``saakscope segment`` wrote into `folder`."""
        state, segmentation = self._state, read_segmentation(folder / RESULT_FILE)
        sources = [node if node and node.GetScene() else None for node in (scan.image, drawing)]
        updated = state.result if self._may_replace(state.result, sources) else None
        with slicer.util.RenderBlocker(), slicer.util.NodeModify(state.node):
            if state.result and not updated and state.result is not drawing:
                state.result.GetDisplayNode().SetVisibility(False)
            name = _("{scan} segmentation").format(scan=scan.image.GetName())
            result = state.result = scan.to_node(segmentation, name, updated)
            voxels = _crop(result)
            for role, source in zip(_SOURCE_ROLES, sources, strict=True):
                result.SetNodeReferenceID(role, source.GetID() if source else None)
            result.SetAttribute(_AS_MADE, _checksum(result))
            state.report = _with_world_volumes(report, result) if scan.frame else report
            self._take_uncertainty(scan, folder / UNCERTAINTY_FILE)
            result.GetDisplayNode().SetVisibility(True)
            result.GetDisplayNode().SetVisibility2D(True)
            _set_up_surfaces(result)
            if voxels <= _SURFACES_UNASKED:
                result.CreateClosedSurfaceRepresentation()
            self.show_uncertainty(state.show_uncertainty and bool(state.uncertainty))
            if not updated:
                views.frame_in_3d(result)

    @property
    def lacks_surfaces(self) -> bool:
        result = self._state.result
        return bool(result and not result.GetSegmentation().ContainsRepresentation(_SURFACE))

    def show_in_3d(self) -> None:
        """Build the surfaces of a result that was too large to get them unasked."""
        self._state.result.CreateClosedSurfaceRepresentation()
        views.frame_in_3d(self._state.result)
        self._logic.changed.emit()

    def show_uncertainty(self, shown: bool) -> None:
        """Lay the doubtful voxels over the slices; the result is then drawn in outline."""
        state = self._state
        was_shown, state.show_uncertainty = state.show_uncertainty, shown
        layers = {"background": made_from(state.result)[0]} if state.result else {}
        if shown or was_shown:
            layers |= {"foreground": state.uncertainty if shown else None, "foregroundOpacity": 0.8}
        slicer.util.setSliceViewerLayers(**layers)
        if state.result:
            state.result.GetDisplayNode().SetVisibility2DFill(not shown)

    def compare(self) -> Job:
        """Score the result against the reference, into the table node `state.comparison`."""
        if missing := self.comparison_needs:
            raise InputError(missing)
        state = self._state
        name = _("{result} against {reference}").format(
            result=state.result.GetName(), reference=state.reference.GetName()
        )

        def prepare(folder: Path) -> list[object]:
            files = {folder / RESULT_FILE: state.result, folder / "other.seg.nrrd": state.reference}
            for path, node in files.items():
                write_segmentation(path, nodes.segmentation_from_node(node))
            return ["compare", *files]

        def finish(report: dict[str, Any], folder: Path) -> None:
            rows = [[_rounded(score[key]) for key in _SCORES] for score in report["segments"]]
            state.comparison = nodes.table_to_node(list(_SCORES.values()), rows, name)
            state.report = {**state.report, "comparison_warnings": report["warnings"]}
            views.show_table(state.comparison)

        return self._logic.start_job(prepare, finish)

    def open_endoscopy(self) -> None:
        result = self._state.result
        image = made_from(result)[0] or self._state.image
        slicer.util.selectModule("VirtualEndoscopy")
        slicer.util.getModuleLogic("VirtualEndoscopy").use_scan(image, result)

    def _may_replace(self, result: Any, sources: list[Any]) -> bool:
        """Only an update replaces a result, and never one that the user has edited or relies on."""
        return bool(
            result
            and all(sources)
            and list(made_from(result)) == sources
            and result not in (self._state.reference, self._state.drawing)
            and result.GetAttribute(_AS_MADE) == _checksum(result)
        )

    def _take_uncertainty(self, scan: Scan, path: Path) -> None:
        state = self._state
        if not path.exists():
            if state.uncertainty:
                slicer.mrmlScene.RemoveNode(state.uncertainty)
            return
        # The voxels come last, or Slicer would first work out a window from their histogram.
        node = state.uncertainty or nodes.new_node("vtkMRMLScalarVolumeNode", _("Uncertainty"))
        node.CreateDefaultDisplayNodes()
        display = node.GetDisplayNode()
        with slicer.util.NodeModify(display):
            display.SetAndObserveColorNodeID("vtkMRMLColorTableNodeIron")
            display.AutoWindowLevelOff()
            display.SetWindowLevelMinMax(*_DOUBT_SHOWN)
            display.SetThreshold(_DOUBT_SHOWN[0], 1.0)
            display.ApplyThresholdOn()
        state.uncertainty = nodes.volume_to_node(read_image(path), "", node, scan.frame)


def _crop(result: Any) -> int:
    """Cut the label map down to its labels, as the editor does, and count what is left of it."""
    image, extent = result.GetSegmentation().GetLayerDataObject(0), [0] * 6
    tools = slicer.vtkOrientedImageDataResample
    if not tools.CalculateEffectiveExtent(image, extent):
        return 0
    tools.CopyImage(image, image, extent)
    return int(image.GetNumberOfPoints())


def _set_up_surfaces(result: Any) -> None:
    if skin := result.GetSegmentation().GetSegmentIdBySegmentName(SOFT_TISSUE):
        # Opaque, it would hide the bone.
        result.GetDisplayNode().SetSegmentOpacity3D(skin, _SOFT_TISSUE_OPACITY)
    # Surface nets with their own smoothing take a fraction of the default method's time.
    for parameter in ("Conversion method", "SurfaceNets smoothing"):
        result.GetSegmentation().SetConversionParameter(parameter, "1")


def _checksum(node: Any) -> str:
    """The same after saving and loading, which may crop the label map."""
    segments = nodes.describe_segments(node)
    described = [(s.name, s.value, np.round(s.colour, 3).tolist()) for s in segments]
    checksum = zlib.crc32(repr(described).encode())
    for layer in filter(None, nodes.stored_layers(node)):
        checksum = zlib.crc32(layer.voxels[bounding_box(layer.voxels != 0)].tobytes(), checksum)
    return str(checksum)


def _with_world_volumes(report: dict[str, Any], result: Any) -> dict[str, Any]:
    """Volumes measured under a warp are not yet those of the patient."""
    world: Segmentation = nodes.segmentation_from_node(result)
    volumes = {segment.value: world.mask(segment).millilitres for segment in world.segments}
    segments = [{**s, "volume_ml": volumes[s["value"]]} for s in report["segments"]]
    return {**report, "segments": segments}


def _rounded(cell: object) -> object:
    return round(cell, 3) if isinstance(cell, float) else cell
