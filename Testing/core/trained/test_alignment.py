import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial.transform import Rotation

from saakscope.files.images import read_image
from saakscope.files.segmentations import read_segmentation
from saakscope.geometry import voxel_centres
from saakscope.progress import silent
from saakscope.segment.alignment.averaging import (
    Average,
    Member,
    average_by_structures,
    template_grid,
)
from saakscope.segment.alignment.deformable import Channel, Flow, find_flow
from saakscope.segment.alignment.sampling import measured_part, shrunk
from saakscope.segment.alignment.template import Template
from saakscope.segment.examples import Survey
from saakscope.segment.validation import Validation
from saakscope.volume import Volume, transform_points


def texture(shape, seed=0):
    values = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), 2.5)
    return (values / values.std()).astype(np.float32)


@pytest.fixture(scope="module")
def world():
    """A random scan, and a template cut from its middle."""
    scan = Volume.from_spacing(texture((48, 48, 48)), 2.0, origin=-47)
    mean = scan.crop((slice(10, 38),) * 3)
    return scan, Template(mean, mean.with_voxels(np.ones(mean.shape, np.float32)), False)


@settings(max_examples=6)
@given(st.floats(-35, 35), st.floats(-12, 12), st.floats(-300, 300), st.floats(0.01, 100))
def test_a_known_pose_is_found_whatever_the_place_gain_and_shading(world, nod, turn, shift, gain):
    scan, template = world
    pose = np.eye(4)
    pose[:3, :3] = Rotation.from_rotvec((nod, 0, turn), degrees=True).as_matrix() * 1.05
    pose[:3, 3] = shift, -shift, 40
    values = gain * (scan.voxels + np.linspace(5, 8, 48, dtype=np.float32))
    match = template.align(Volume(values, pose @ scan.affine).crop((slice(14, None),) * 3))
    corners = template.mean.corners()
    assert np.abs(transform_points(match.pose - pose, corners)).max() < 1.5
    assert match.correlation > 0.9


def test_real_scans_without_a_jaw_fail_and_one_full_of_metal_does_not(real_data, new_pelvis):
    paths = sorted((real_data / "mandible").glob("*-image.*"))
    cases = [
        (read_image(path), read_segmentation(path.with_name(path.name.replace("image", "labels"))))
        for path in paths[:5]
    ]
    survey = Survey.of(cases, silent)
    examples, grid = survey.examples(cases, survey.spacing, silent), template_grid(survey, 0.25)
    average = average_by_structures(examples, grid, survey.padded, silent)
    template = average.sharpened(range(5), silent).template()

    def correlation(image):
        return template.align(shrunk(measured_part(image, True), survey.spacing)).correlation

    usual, metal = read_image(paths[22]), read_image(paths[26])
    record = Validation(("vote",), np.ones((1, 1, 1)), np.array([correlation(usual)]))
    upside_down = Volume(usual.voxels, np.diag([-1, 1, -1, 1]) @ usual.affine)
    assert record.failure(correlation(metal)) is None
    for image in (new_pelvis[0], upside_down, read_image(real_data / "glioma/pat1-image.nii.gz")):
        assert record.failure(correlation(image))


def test_calibration_undoes_gain_and_shading(world):
    _, template = world
    x, y, _ = np.moveaxis(points := voxel_centres(template.mean), -1, 0)
    view = (40 * template.mean.voxels + 900 + x + 0.05 * y**2).astype(np.float32)
    restored = template.calibration(view).apply(view, points)
    assert np.abs(restored - template.mean.voxels).mean() < 0.03


def test_a_smooth_deformation_is_recovered_and_can_be_undone():
    moving = texture((31, 31, 31))
    still = Flow.still(moving.shape)
    true = Flow(
        np.stack([texture(still.knots.shape[1:], seed) for seed in (1, 2, 3)]), moving.shape
    )
    fixed = true.pull(moving)
    found = find_flow([Channel(fixed, moving, np.ones_like(moving))])
    inner = (slice(None), *[slice(2, -2)] * 3)
    assert np.abs(found.knots - true.knots)[inner].mean() < 0.2 * np.abs(true.knots).mean()
    assert np.nanmean(np.abs(true.inverse().pull(fixed) - moving)) < 0.08


@given(st.lists(st.floats(0.3, 4), min_size=3, max_size=3), st.floats(0.5, 9))
def test_shrinking_keeps_values_at_their_places(spacing, wanted):
    grid = Volume.from_spacing(np.zeros((9, 10, 11)), spacing, origin=(5, -3, 8))
    small = shrunk(grid.with_voxels(voxel_centres(grid) @ (1, 2, 3)), wanted)
    assert np.allclose(small.voxels, voxel_centres(small) @ (1, 2, 3), atol=1e-3)


def test_blank_padding_is_missing_and_not_dark(world):
    padded = Volume.from_spacing(np.pad(world[0].voxels, 9, constant_values=-1024))
    assert np.isfinite(measured_part(padded, True).voxels).sum() == 48**3
    assert np.isfinite(measured_part(padded, False).voxels).all()


def members(count):
    shares = np.zeros((1, 16, 16, 16), np.float32)
    shares[:, 5:11, 5:11, 5:11] = 1
    return [
        Member(np.eye(4), texture((16, 16, 16), n), np.roll(shares, n % 2, 1)) for n in range(count)
    ]


def test_the_template_is_blank_where_fewer_than_five_scans_reach():
    scans = members(6)
    scans[0].view[:4] = scans[1].view[:2] = np.nan
    mean = Average(Volume.from_spacing(scans[0].view), scans, False).template().mean.voxels
    assert np.isnan(mean[:2]).all()
    assert np.allclose(mean[2:], np.nanmean([scan.view for scan in scans], axis=0)[2:], atol=1e-5)


def test_a_held_out_scan_has_no_part_in_the_prior():
    scans, grid = members(5), Volume.from_spacing(np.zeros((16, 16, 16)))
    other = Member(np.eye(4), -scans[4].view, 1 - scans[4].shares)
    first, second = (
        Average(grid, [*scans[:4], last], False).sharpened(range(4), silent)
        for last in (scans[4], other)
    )
    assert np.array_equal(first.votes(), second.votes())
    assert np.array_equal(first.template().mean.voxels, second.template().mean.voxels, True)
