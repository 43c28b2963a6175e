"""MRML nodes to and from the plain types of `saakscope`, in world RAS millimetres.

Given a transform node as `frame`, a function works in the coordinates of its children instead.
"""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
import slicer
import vtk
from numpy.typing import ArrayLike
from slicer.i18n import tr as _

from saakscope.errors import InputError
from saakscope.segmentation import Segment, Segmentation
from saakscope.volume import Array, Volume
from SaakScopeLib import grids

_LABEL_MAP = "Binary labelmap"
_REFERENCE_GEOMETRY = "Reference image geometry"
_TERMINOLOGY = "TerminologyEntry"


def new_node(class_name: str, name: str) -> Any:
    """Add a node under a name that no other has."""
    return slicer.mrmlScene.AddNewNodeByClass(class_name, slicer.mrmlScene.GenerateUniqueName(name))


def volume_from_node(node: Any, frame: Any = None) -> Volume:
    """A scalar volume's voxels. They may be the node's own memory, and so are read-only."""
    return grids.placed(_local_volume(node), node, order=1, frame=frame)


def grid_from_node(node: Any, frame: Any = None) -> Volume:
    """The geometry that `volume_from_node` gives, without the cost of its voxels."""
    return grids.placed_grid(_local_volume(node), node, frame)


def volume_to_node(volume: Volume, name: str, node: Any = None, frame: Any = None) -> Any:
    """Copy a volume into a new scalar volume node, or into `node`."""
    node = node or new_node("vtkMRMLScalarVolumeNode", name)
    with slicer.util.NodeModify(node):
        node.SetAndObserveTransformNodeID(frame.GetID() if frame else None)
        node.SetIJKToRASMatrix(grids.ijk_to_ras_matrix(volume))
        node.SetAndObserveImageData(grids.fill_image(vtk.vtkImageData(), volume.voxels))
    node.CreateDefaultDisplayNodes()
    return node


def segment_ids(node: Any) -> list[str]:
    return list(node.GetSegmentation().GetSegmentIDs())


def drawn_on(node: Any) -> Any:
    """The volume node that a segmentation node was made for, if it knows one."""
    return node.GetNodeReference(node.GetReferenceImageGeometryReferenceRole())


def describe_segments(node: Any) -> list[Segment]:
    """Names, colours and terminology, without the cost of the voxels."""
    return [_describe(node.GetSegmentation(), segment_id) for segment_id in segment_ids(node)]


def segmentation_from_node(
    node: Any, onto: Volume | None = None, frame: Any = None
) -> Segmentation:
    """A copy of all segments, hidden and empty ones too, on their own grid or that of `onto`."""
    source = _with_label_maps(node)
    stored = _layers(source)
    if onto is None:
        onto = grids.placed_grid(_own_grid(source, stored), node, frame)
    layers = []
    for layer in stored or [None]:
        if layer is None:
            voxels = np.zeros(onto.shape, np.uint8)
        else:
            voxels = grids.placed(layer, node, 0, onto, frame).voxels
        layers.append(onto.with_voxels(voxels if voxels.flags.writeable else voxels.copy()))
    segments = [_describe(source, segment_id) for segment_id in source.GetSegmentIDs()]
    return Segmentation(tuple(layers), tuple(segments))


def stored_layers(node: Any) -> list[Volume | None]:
    """Read-only views of the label maps as Slicer holds them: cropped, and None if empty."""
    return _layers(_with_label_maps(node))


def segmentation_to_node(
    segmentation: Segmentation,
    name: str,
    reference: Any = None,
    node: Any = None,
    frame: Any = None,
) -> Any:
    """Copy segments into a new segmentation node, or in place of those of `node`.

    `reference` is the volume node on whose grid they will be edited and saved.
    """
    node = node or new_node("vtkMRMLSegmentationNode", name)
    node.CreateDefaultDisplayNodes()
    images = [_oriented_image(layer) for layer in segmentation.layers]
    target = node.GetSegmentation()
    with slicer.util.NodeModify(node), slicer.util.NodeModify(node.GetDisplayNode()):
        node.SetAndObserveTransformNodeID(frame.GetID() if frame else None)
        target.RemoveAllSegments()
        target.SetSourceRepresentationName(_LABEL_MAP)
        if reference:
            node.SetReferenceImageGeometryParameterFromVolumeNode(reference)
        else:
            geometry = slicer.vtkSegmentationConverter.SerializeImageGeometry(images[0])
            target.SetConversionParameter(_REFERENCE_GEOMETRY, geometry)
        for number, segment in enumerate(segmentation.segments, 1):
            target.AddSegment(_vtk_segment(segment, images[segment.layer]), f"Segment_{number}")
    return node


def set_segment(node: Any, segment_id: str, mask: Volume) -> None:
    """Replace one segment's voxels by a mask in the node's own coordinates."""
    logic = slicer.vtkSlicerSegmentationsModuleLogic
    logic.SetBinaryLabelmapToSegment(_oriented_image(mask), node, segment_id, logic.MODE_REPLACE)


def points_from_node(node: Any) -> Array:
    """The positions of a markups node's placed points, shape (n, 3)."""
    positions = [
        list(node.GetNthControlPointPositionWorld(index))
        for index in range(node.GetNumberOfControlPoints())
        if node.GetNthControlPointPositionStatus(index) == node.PositionDefined
    ]
    return np.array(positions, float).reshape(-1, 3)


def points_to_node(
    positions: ArrayLike,
    name: str,
    names: Sequence[str] = (),
    node: Any = None,
    class_name: str = "vtkMRMLMarkupsFiducialNode",
) -> Any:
    """Put points into a new markups node, or in place of those of `node`."""
    node = node or new_node(class_name, name)
    node.CreateDefaultDisplayNodes()
    with slicer.util.NodeModify(node):
        node.RemoveAllControlPoints()
        for position in np.reshape(positions, (-1, 3)):
            node.AddControlPointWorld(vtk.vtkVector3d(*position))
        for index, label in enumerate(names):
            node.SetNthControlPointLabel(index, label)
    return node


def table_to_node(
    header: Sequence[str], rows: Sequence[Sequence[object]], name: str, node: Any = None
) -> Any:
    """Put rows into a new table node, or in place of those of `node`.

    A column of numbers is stored as numbers, with None as NaN.
    """
    node = node or new_node("vtkMRMLTableNode", name)
    table = vtk.vtkTable()
    for index, title in enumerate(header):
        cells = [row[index] for row in rows]
        if all(cell is None or isinstance(cell, Real) for cell in cells):
            column, values = vtk.vtkDoubleArray(), np.array(cells, float).tolist()
        else:
            column, values = vtk.vtkStringArray(), ["" if c is None else str(c) for c in cells]
        column.SetName(title)
        for value in values:
            column.InsertNextValue(value)
        table.AddColumn(column)
    node.SetAndObserveTable(table)
    node.SetUseColumnTitleAsColumnHeader(True)
    return node


def _local_volume(node: Any) -> Volume:
    image = node.GetImageData()
    if not image or not image.GetNumberOfPoints() or not image.GetPointData().GetScalars():
        raise InputError(_('"{name}" holds no image').format(name=node.GetName()))
    if image.GetNumberOfScalarComponents() > 1:
        raise InputError(
            _('"{name}" is a colour or vector image; convert it to a scalar volume').format(
                name=node.GetName()
            )
        )
    matrix = vtk.vtkMatrix4x4()
    node.GetIJKToRASMatrix(matrix)
    return grids.from_image(image, matrix)


def _with_label_maps(node: Any) -> Any:
    """A node's vtkSegmentation; a converted copy of it if it was made from surfaces."""
    source = node.GetSegmentation()
    if source.GetSourceRepresentationName() == _LABEL_MAP or not source.GetNumberOfSegments():
        return source
    copy = slicer.vtkSegmentation()
    copy.DeepCopy(source)
    if not copy.CreateRepresentation(_LABEL_MAP):
        raise InputError(_('"{name}" can\'t be turned into voxels').format(name=node.GetName()))
    copy.SetSourceRepresentationName(_LABEL_MAP)
    return copy


def _layers(source: Any) -> list[Volume | None]:
    return [_label_map(source.GetLayerDataObject(i)) for i in range(source.GetNumberOfLayers())]


def _label_map(image: Any) -> Volume | None:
    if image is None or image.IsEmpty() or not image.GetPointData().GetScalars():
        return None
    matrix = vtk.vtkMatrix4x4()
    image.GetImageToWorldMatrix(matrix)
    return grids.from_image(image, matrix)


def _own_grid(source: Any, stored: Sequence[Volume | None]) -> Volume:
    """A grid that holds the reference geometry and all layers, which Slicer keeps cropped."""
    parts = [layer for layer in stored if layer is not None]
    matrix, extent = vtk.vtkMatrix4x4(), [0] * 6
    geometry = source.GetConversionParameter(_REFERENCE_GEOMETRY)
    if geometry:
        slicer.vtkSegmentationConverter.DeserializeImageGeometry(geometry, matrix, extent)
    if geometry or not parts:
        parts.append(grids.empty_grid(tuple(extent), matrix))
    return grids.covering(parts[0], np.concatenate([part.corners() for part in parts]))


def _describe(source: Any, segment_id: str) -> Segment:
    segment = source.GetSegment(segment_id)
    terminology = vtk.reference("")
    tags = {_TERMINOLOGY: str(terminology)} if segment.GetTag(_TERMINOLOGY, terminology) else {}
    return Segment(
        segment.GetLabelValue(),
        segment.GetName() or segment_id,
        segment.GetColor(),
        source.GetLayerIndex(segment_id),
        tags,
    )


def _oriented_image(layer: Volume) -> Any:
    image = grids.fill_image(slicer.vtkOrientedImageData(), layer.voxels)
    image.SetImageToWorldMatrix(grids.ijk_to_ras_matrix(layer))
    return image


def _vtk_segment(segment: Segment, image: Any) -> Any:
    made = slicer.vtkSegment()
    made.SetName(segment.name)
    made.SetColor(*segment.colour)
    # Otherwise Slicer feels free to replace them.
    made.SetNameAutoGenerated(False)
    made.SetColorAutoGenerated(False)
    made.SetLabelValue(segment.value)
    for tag, text in segment.tags.items():
        made.SetTag(tag, text)
    made.AddRepresentation(_LABEL_MAP, image)
    return made
