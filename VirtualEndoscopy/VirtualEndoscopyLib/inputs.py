"""The scene's nodes as the inputs of a preparing job."""

from pathlib import Path
from typing import Any

import numpy as np
import vtk

from saakscope.files.images import write_image
from saakscope.files.points import write_curve
from saakscope.files.segmentations import write_segmentation
from saakscope.volume import Array
from SaakScopeLib.nodes import (
    drawn_on,
    grid_from_node,
    segment_ids,
    segmentation_from_node,
    volume_from_node,
)

_RISE_MM = 40.0


def write_scan(folder: Path, image: Any, segmentation: Any) -> list[object]:
    """Write a volume node, a segmentation node or both, and name them as ``fly`` wants them."""
    image_path, labels_path = folder / "scan.nrrd", folder / "labels.seg.nrrd"
    arguments: list[object] = [image_path if image else labels_path]
    if image:
        write_image(image_path, volume_from_node(image))
    if segmentation and (not image or segment_ids(segmentation)):
        write_segmentation(labels_path, segmentation_from_node(segmentation))
        arguments += ["--segmentation", labels_path]
    return arguments


def write_way(folder: Path, points: Array, drawn: bool) -> list[object]:
    """The arguments for a drawn curve, or for a start, waypoints and a target."""
    if drawn:
        write_curve(folder / "curve.mrk.json", points)
        return ["--curve", folder / "curve.mrk.json"]
    flags = ["--from", *["--via"] * (len(points) - 2), "--to"]
    return _point_arguments(flags, points)


def room_for_further_routes(image: Any, points: Array) -> list[object]:
    """The arguments that take in the frontal sinuses too, which lie far above a nostril."""
    grid = grid_from_node(image)
    above = grid.to_index(points[points[:, 1].argmax()] + np.array([0, 0, _RISE_MM]))
    in_scan = grid.to_world(np.clip(above, 0, np.array(grid.shape) - 1))
    return _point_arguments(["--around"], in_scan[None])


def _point_arguments(flags: list[str], points: Array) -> list[object]:
    return [
        word
        for flag, point in zip(flags, points, strict=True)
        for word in (flag, *(f"{value:.4f}" for value in point))
    ]


def left_behind(segmentation: Any, last_scan: Any, image: Any) -> bool:
    """Whether a segmentation went with the last CT, and so must not overrule the new one."""
    if segmentation is None or segmentation is last_scan:
        return False
    return drawn_on(segmentation) is not image


def fingerprint(*nodes: Any) -> tuple[object, ...]:
    """A value that changes when the content or place of these nodes does, but not their display."""
    return tuple(node and (node.GetID(), _content(node), _parents(node)) for node in nodes)


def _content(node: Any) -> object:
    if node.IsA("vtkMRMLSegmentationNode"):
        source = node.GetSegmentation()
        kind = source.GetSourceRepresentationName()
        segments = map(source.GetSegment, segment_ids(node))
        return [(each.GetName(), _age(each.GetRepresentation(kind))) for each in segments]
    matrix = vtk.vtkMatrix4x4()
    node.GetIJKToRASMatrix(matrix)
    return _age(node.GetImageData()), [matrix.GetElement(*divmod(i, 4)) for i in range(12)]


def _parents(node: Any) -> object:
    parent = node.GetParentTransformNode()
    return parent and (parent.GetID(), parent.GetTransformToWorldMTime())


def _age(data: Any) -> int:
    return 0 if data is None else int(data.GetMTime())
