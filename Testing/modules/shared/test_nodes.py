"""The node adapter, held against formulas and against Slicer's own readers and exporters."""

import numpy as np
import pytest
import slicer
import vtk
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from host.transforms import gantry_tilt, put_under_linear, put_under_warp, rigid_matrix
from saakscope.errors import InputError
from saakscope.files.images import read_image, write_image
from saakscope.files.segmentations import read_segmentation
from saakscope.segmentation import Segment, Segmentation
from saakscope.volume import Volume, transform_points
from SaakScopeLib import nodes

pytestmark = pytest.mark.usefixtures("app")

SLOPE = np.array([1.0, 2.0, 3.0])


def ramp(affine, shape=(12, 14, 16)):
    """Each voxel's value tells where it is."""
    grid = Volume(np.zeros(shape), affine)
    return grid.with_voxels(grid.to_world(np.moveaxis(np.indices(shape), 0, -1)) @ SLOPE)


def two_boxes(spacing=1.0):
    """Overlapping segments that share a label value, and an empty one."""
    first, second = np.zeros((2, 20, 20, 20), np.uint8)
    first[2:10, 4:12, 6:14] = second[6:16, 8:12, 6:10] = 7
    terms = {"TerminologyEntry": "list~SCT^85756007^Tissue~SCT^272673000^Bone~^^~codes~^^~^^"}
    return Segmentation(
        tuple(Volume.from_spacing(voxels, spacing) for voxels in (first, second)),
        (
            Segment(7, "bône", (1.0, 0.5, 0.0), 0, terms),
            Segment(7, "other", (0.0, 0.25, 1.0), 1),
            Segment(200, "empty", (0.0, 1.0, 0.0), 0),
        ),
    )


def centre_of(mask):
    return mask.to_world(np.argwhere(mask.voxels)).mean(axis=0)


@settings(max_examples=10, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    angles=st.tuples(*[st.integers(-180, 180)] * 3),
    spacing=st.tuples(*[st.sampled_from([-2.0, -0.4, 0.5, 1.0, 3.0])] * 3),
)
def test_oblique_flipped_and_anisotropic_volumes_lie_where_slicer_puts_them(angles, spacing):
    volume = ramp(rigid_matrix(angles, (5, -8, 30)) @ np.diag([*spacing, 1]))
    node = nodes.volume_to_node(volume, "ramp")
    to_ras = vtk.vtkMatrix4x4()
    node.GetIJKToRASMatrix(to_ras)
    value = node.GetImageData().GetScalarComponentAsDouble(3, 7, 11, 0)
    assert value == pytest.approx(SLOPE @ to_ras.MultiplyPoint((3, 7, 11, 1))[:3], abs=1e-6)
    assert nodes.volume_from_node(node).same_grid(volume)


def test_a_file_read_by_slicer_equals_the_same_file_read_by_us(app, tmp_path):
    path = tmp_path / "oblique.nii.gz"
    write_image(path, ramp(rigid_matrix((20, -35, 50), (1, 2, 3)) @ np.diag([2, -0.5, 1, 1])))
    ours, slicers = read_image(path), nodes.volume_from_node(app.load_volume(path))
    slicers = slicers.oriented_like(ours)
    assert slicers.same_grid(ours)
    np.testing.assert_allclose(slicers.voxels, ours.voxels)


def test_a_chain_of_linear_parents_moves_a_volume_without_resampling_it():
    volume, inner, outer = ramp(np.eye(4)), rigid_matrix((0, 30, 0), 5), rigid_matrix((9, 0, 70), 2)
    node = nodes.volume_to_node(volume, "ramp")
    put_under_linear(outer, put_under_linear(inner, node))
    moved = nodes.volume_from_node(node)
    np.testing.assert_array_equal(moved.voxels, volume.voxels)
    np.testing.assert_allclose(moved.corners(), transform_points(outer @ inner, volume.corners()))


def test_a_volume_under_a_grid_transform_is_straightened_into_world_space():
    volume = ramp(Volume.from_spacing(np.zeros(1), (2, 1, 1)).affine)
    node = nodes.volume_to_node(volume, "tilted")
    put_under_warp(gantry_tilt, node)
    world = nodes.volume_from_node(node)
    inside = np.array([[8.0, 6.0, 4.0], [3.0, 9.0, 18.0]])
    np.testing.assert_allclose(
        world.sample(inside + gantry_tilt(inside)), inside @ SLOPE, atol=0.05
    )
    assert world.contains(volume.corners() + gantry_tilt(volume.corners())).all()
    assert nodes.grid_from_node(node).same_grid(world)


def test_values_names_colours_terms_overlaps_and_empty_segments_survive_saving(tmp_path):
    made = two_boxes()
    node = nodes.segmentation_to_node(made, "boxes")
    assert [segment.value for segment in nodes.describe_segments(node)] == [7, 7, 200]
    path = tmp_path / "boxes.seg.nrrd"
    assert slicer.util.saveNode(node, str(path), {})
    for found in (nodes.segmentation_from_node(node), read_segmentation(path)):
        assert [(s.name, s.colour) for s in found.segments] == [
            (s.name, s.colour) for s in made.segments
        ]
        assert made.segments[0].tags.items() <= found.segments[0].tags.items()
        for ours, theirs in zip(made.segments, found.segments, strict=True):
            mask = found.resampled(made.layers[0]).mask(theirs)
            np.testing.assert_array_equal(mask.voxels, made.mask(ours).voxels)


def test_twenty_segments_are_imported_as_one_label_map_in_one_change():
    labels = Volume.from_spacing((np.arange(8000) % 21).astype(np.uint8).reshape(20, 20, 20))
    node, changes = nodes.new_node("vtkMRMLSegmentationNode", "many"), []
    node.CreateDefaultDisplayNodes()
    node.AddObserver(slicer.vtkSegmentation.SegmentAdded, lambda *event: changes.append(event))
    nodes.segmentation_to_node(Segmentation.from_labels(labels), "", node=node)
    assert (len(nodes.segment_ids(node)), node.GetSegmentation().GetNumberOfLayers()) == (20, 1)
    assert len(changes) == 1


def test_hidden_segments_are_read_too():
    node = nodes.segmentation_to_node(two_boxes(), "boxes")
    node.GetDisplayNode().SetAllSegmentsVisibility(False)
    found = nodes.segmentation_from_node(node)
    assert [found.mask(s).voxels.sum() for s in found.segments] == [512, 160, 0]


def test_image_labels_and_points_may_each_have_their_own_parent():
    made, shift = two_boxes(), rigid_matrix((0, 0, 90), (25, 0, 3))
    centre = centre_of(made.mask(made.segments[0]))
    image = nodes.volume_to_node(Volume.from_spacing(np.zeros((40, 40, 40), np.int16)), "image")
    labels, points = nodes.segmentation_to_node(made, "boxes"), nodes.points_to_node(centre, "p")
    put_under_linear(rigid_matrix((0, 0, 0), (-5, -5, -5)), image)
    put_under_linear(shift, labels)
    put_under_warp(gantry_tilt, points)
    found = nodes.segmentation_from_node(labels, onto=nodes.grid_from_node(image))
    np.testing.assert_allclose(
        centre_of(found.mask(found.segments[0])), transform_points(shift, centre)
    )
    np.testing.assert_allclose(
        nodes.points_from_node(points), centre + gantry_tilt(centre[None]), atol=1e-3
    )


def test_labels_under_a_grid_transform_keep_their_volume():
    made = two_boxes()
    node, centre = nodes.segmentation_to_node(made, "boxes"), centre_of(made.mask(made.segments[1]))
    put_under_warp(gantry_tilt, node)
    found = nodes.segmentation_from_node(node)
    mask = found.mask(found.segments[1])
    assert mask.voxels.sum() == 160
    np.testing.assert_allclose(centre_of(mask), centre + gantry_tilt(centre[None])[0], atol=0.15)


def test_segments_made_from_surfaces_are_read_without_changing_the_node():
    sphere = vtk.vtkSphereSource(radius=8, theta_resolution=40, phi_resolution=40, center=(3, 4, 5))
    sphere.Update()
    node = nodes.new_node("vtkMRMLSegmentationNode", "ball")
    node.SetSourceRepresentationToClosedSurface()
    node.SetReferenceImageGeometryParameterFromVolumeNode(
        nodes.volume_to_node(ramp(np.eye(4)), "r")
    )
    node.AddSegmentFromClosedSurfaceRepresentation(sphere.GetOutput(), "ball")
    found = nodes.segmentation_from_node(node)
    assert found.labels.voxels.sum() == pytest.approx(4 / 3 * np.pi * 8**3, rel=0.03)
    assert not node.GetSegmentation().ContainsRepresentation("Binary labelmap")


@pytest.mark.parametrize("name", ["SegmentationOverlapping.seg.nrrd", "Segmentation.seg.nrrd"])
def test_real_layered_files_match_slicers_own_export(app, real_data, name):
    node = app.load_segmentation(next((real_data / "formats").rglob(name)))
    found = nodes.segmentation_from_node(node)
    for segment, segment_id in zip(found.segments, nodes.segment_ids(node), strict=True):
        theirs = slicer.vtkOrientedImageData()
        node.GetBinaryLabelmapRepresentation(segment_id, theirs)
        count = np.count_nonzero(
            vtk.util.numpy_support.vtk_to_numpy(theirs.GetPointData().GetScalars())
        )
        assert found.mask(segment).voxels.sum() == count > 0


def test_what_is_read_does_not_follow_later_edits_and_cannot_change_the_node():
    image = nodes.volume_from_node(nodes.volume_to_node(ramp(np.eye(4)), "ramp"))
    with pytest.raises(ValueError, match="read-only"):
        image.voxels[0] = 0
    node = nodes.segmentation_to_node(two_boxes(), "boxes")
    found = nodes.segmentation_from_node(node)
    node.GetSegmentation().ClearSegment(nodes.segment_ids(node)[0])
    assert found.mask(found.segments[0]).voxels.sum() == 512


def test_an_empty_or_colour_volume_is_refused_by_name():
    with pytest.raises(InputError, match='"blank" holds no image'):
        nodes.volume_from_node(nodes.new_node("vtkMRMLScalarVolumeNode", "blank"))
    photo = nodes.new_node("vtkMRMLVectorVolumeNode", "photo")
    slicer.util.updateVolumeFromArray(photo, np.zeros((2, 2, 2, 3), np.uint8))
    with pytest.raises(InputError, match="colour"):
        nodes.volume_from_node(photo)
