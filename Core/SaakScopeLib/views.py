"""Steer Slicer's views, and hand over to its own modules."""

from typing import Any

import numpy as np
import slicer
from numpy.typing import ArrayLike

from SaakScopeLib.grids import as_point


def add_layout(layout_id: int, description: str) -> None:
    """Register a layout's XML, unless it is known or there is no main window yet."""
    manager = slicer.app.layoutManager()
    node = manager and manager.layoutLogic().GetLayoutNode()
    if node and not node.IsLayoutDescription(layout_id):
        node.AddLayoutDescription(layout_id, description)


def use_layout(layout_id: int, description: str) -> None:
    """Switch to a layout of our own."""
    add_layout(layout_id, description)
    slicer.app.layoutManager().setLayout(layout_id)


def show_volume(node: Any, foreground: Any = None, opacity: float = 0.5) -> None:
    """Fill the slice views with a volume, turned to its own planes."""
    slicer.util.setSliceViewerLayers(
        background=node,
        foreground=foreground,
        foregroundOpacity=opacity,
        fit=True,
        rotateToVolumePlane=True,
    )


def turn_slices_to(node: Any) -> None:
    """Turn each slice view to the nearest of a volume's own planes, keeping its zoom."""
    manager = slicer.app.layoutManager()
    for name in manager.sliceViewNames():
        widget = manager.sliceWidget(name)
        widget.mrmlSliceNode().RotateToVolumePlane(node)
        widget.sliceLogic().SnapSliceOffsetToIJK()


def jump_to(point: ArrayLike) -> None:
    """Move all slices through a RAS point, without panning them."""
    slicer.modules.markups.logic().JumpSlicesToLocation(*as_point(point), False)


def frame_in_3d(node: Any) -> None:
    """Fit a node into the first 3D view, seen from the same side as before."""
    bounds = [0.0] * 6
    node.GetRASBounds(bounds)
    low, high = np.reshape(bounds, (3, 2)).T
    widget = slicer.app.layoutManager().threeDWidget(0)
    if not widget or (high < low).any():
        return
    camera, centre = widget.threeDView().cameraNode(), (low + high) / 2
    away = np.subtract(camera.GetPosition(), camera.GetFocalPoint())
    reach = np.linalg.norm(high - low) / 2 / np.tan(np.radians(camera.GetViewAngle() / 2))
    with slicer.util.NodeModify(camera):
        camera.SetFocalPoint(as_point(centre))
        camera.SetPosition(as_point(centre + away / np.linalg.norm(away) * reach))
    widget.threeDView().resetFocalPoint()  # Moves the box and the clipping range along.


def shown_volume() -> Any:
    """The scalar volume behind the first slice view, or None."""
    layers = slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLSliceCompositeNode")
    node = layers and slicer.mrmlScene.GetNodeByID(layers.GetBackgroundVolumeID() or "")
    return node if node and node.GetClassName() == "vtkMRMLScalarVolumeNode" else None


def open_segment_editor(segmentation: Any, volume: Any, segment_id: str | None = None) -> None:
    """Open the Segment Editor with these nodes selected and, given a segment, the brush."""
    slicer.util.selectModule("SegmentEditor")
    editor = slicer.util.getModuleWidget("SegmentEditor").editor
    editor.setSegmentationNode(segmentation)
    editor.setSourceVolumeNode(volume)
    if segment_id:
        editor.setCurrentSegmentID(segment_id)
        editor.setActiveEffectByName("Paint")


def show_table(table: Any) -> None:
    """Show a table node, adding a table view to the layout if it has none."""
    manager = slicer.app.layoutManager()
    manager.setLayout(slicer.modules.tables.logic().GetLayoutWithTable(manager.layout))
    application = slicer.app.applicationLogic()
    application.GetSelectionNode().SetActiveTableID(table.GetID())
    application.PropagateTableSelection()


def place_points(markups: Any, persistent: bool = False) -> None:
    """Let the next click in a view, or every click if `persistent`, add a point to a node."""
    application = slicer.app.applicationLogic()
    selection = application.GetSelectionNode()
    selection.SetReferenceActivePlaceNodeClassName(markups.GetClassName())
    selection.SetActivePlaceNodeID(markups.GetID())
    interaction = application.GetInteractionNode()
    interaction.SetPlaceModePersistence(int(persistent))
    interaction.SetCurrentInteractionMode(interaction.Place)
