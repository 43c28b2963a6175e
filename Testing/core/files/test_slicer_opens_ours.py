"""Slicer's own storage nodes read what we write, and write what we read."""

import importlib.metadata
import json
import subprocess
import sys

import numpy as np
import pytest

from saakscope.files.points import Points, read_points, write_curve, write_points
from saakscope.files.segmentations import read_segmentation, write_segmentation
from saakscope.scores import compare

RESAVE = """
import json, sys
from pathlib import Path
import slicer

scene, seen = slicer.vtkMRMLScene(), {}
for name, node, storage in [
    ("a.seg.nrrd", slicer.vtkMRMLSegmentationNode(), slicer.vtkMRMLSegmentationStorageNode()),
    ("a.mrk.json", slicer.vtkMRMLMarkupsFiducialNode(), slicer.vtkMRMLMarkupsJsonStorageNode()),
    ("b.mrk.json", slicer.vtkMRMLMarkupsCurveNode(), slicer.vtkMRMLMarkupsJsonStorageNode()),
    ("a.fcsv", slicer.vtkMRMLMarkupsFiducialNode(), slicer.vtkMRMLMarkupsFiducialStorageNode()),
]:
    scene.AddNode(node), scene.AddNode(storage)
    storage.SetFileName(str(Path(sys.argv[1], name)))
    assert storage.ReadData(node), name
    if node.IsA("vtkMRMLMarkupsNode"):
        seen[name] = list(node.GetNthControlPointPosition(1))
    storage.SetFileName(str(Path(sys.argv[1], "slicer-" + name)))
    assert storage.WriteData(node), name
print(json.dumps(seen))
"""


def test_a_round_trip_through_slicer(tmp_path, layered):
    if not any(
        d.name.replace("_", "-") == "slicer-core" for d in importlib.metadata.distributions()
    ):
        pytest.skip("slicer-core is not installed")
    points = Points(np.array([[1.0, 2, 3], [4, -5, 6.5]]), ("é, a", 'b "c"'))
    write_segmentation(tmp_path / "a.seg.nrrd", layered)
    write_curve(tmp_path / "b.mrk.json", points.positions)
    for name in ("a.mrk.json", "a.fcsv"):
        write_points(tmp_path / name, points)
    done = subprocess.run([sys.executable, "-c", RESAVE, tmp_path], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert list(json.loads(done.stdout).values()) == [[4, -5, 6.5]] * 3

    for name in ("slicer-a.mrk.json", "slicer-a.fcsv"):
        assert read_points(tmp_path / name).names == points.names
        np.testing.assert_allclose(read_points(tmp_path / name).positions, points.positions)
    again = read_segmentation(tmp_path / "slicer-a.seg.nrrd")
    assert [s.name for s in again.segments] == [s.name for s in layered.segments]
    np.testing.assert_allclose(again.segments[0].colour, layered.segments[0].colour, atol=1e-5)
    assert again.segments[0].tags["TerminologyEntry"] == "a~b:c"
    assert [score.dice for score in compare(again, layered)] == [1, 1, None, 1]
