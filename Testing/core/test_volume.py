import itertools

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from saakscope.errors import InputError
from saakscope.files.itk import to_itk
from saakscope.segmentation import Segment, Segmentation
from saakscope.volume import Volume, bounding_box

seeds = st.integers(0, 2**32 - 1)


def random_volume(seed):
    random = np.random.default_rng(seed)
    affine = np.eye(4)
    steps = random.uniform(0.4, 2, 3) * random.choice([-1, 1], 3)
    affine[:3, :3] = Rotation.random(random_state=seed).as_matrix() * steps
    affine[:3, 3] = random.uniform(-2, 2, 3)
    return Volume(random.random(random.integers(3, 9, 3)).astype(np.float32), affine)


def centres(volume):
    return volume.to_world(np.indices(volume.shape).reshape(3, -1).T)


@given(seeds)
def test_views_leave_every_voxel_where_it_was(seed):
    volume = random_volume(seed)
    for view in (volume.canonical(), volume.crop(np.s_[1:, ::-1, ::2])):
        assert np.array_equal(volume.sample(centres(view), order=0), view.voxels.ravel())


@given(seeds, st.permutations(range(3)), st.tuples(*[st.sampled_from([1, -1])] * 3))
def test_every_storage_order_has_one_canonical_view(seed, order, flips):
    volume = random_volume(seed)
    stored = Volume(volume.voxels.transpose(order), volume.affine[:, [*order, 3]])
    stored = stored.crop(tuple(slice(None, None, flip) for flip in flips))
    assert np.array_equal(stored.canonical().voxels, volume.canonical().voxels)
    assert np.array_equal(stored.oriented_like(volume).voxels, volume.voxels)
    assert np.array_equal(stored.resampled(volume, order=0).voxels, volume.voxels)


@given(seeds, st.sampled_from([0, 1]))
def test_resampling_agrees_with_itk(seed, order):
    source, target = random_volume(seed), random_volume(seed // 2 + 1)
    interpolator = (sitk.sitkNearestNeighbor, sitk.sitkLinear)[order]
    expected = sitk.Resample(to_itk(source), to_itk(target), sitk.Transform(), interpolator, -1.0)
    found = source.resampled(target, order, fill=-1).voxels
    np.testing.assert_allclose(found, sitk.GetArrayFromImage(expected), atol=1e-4)


def test_a_cropped_grid_is_filled_out():
    volume = random_volume(3)
    expected = np.zeros_like(volume.voxels)
    expected[1:, :2] = volume.voxels[1:, :2]
    assert np.array_equal(volume.crop(np.s_[1:, :2, :]).resampled(volume).voxels, expected)


def test_bounding_box_stays_inside_the_array():
    mask = np.zeros((5, 6, 7), bool)
    assert mask[bounding_box(mask)].size == 0
    mask[0, 2:4, 6] = True
    assert bounding_box(mask, 1) == np.s_[0:2, 1:5, 5:7]


def layered(first, second):
    layers = tuple(Volume.from_spacing(np.array([[row]], np.uint8)) for row in (first, second))
    names = zip(("liver", "lesion"), itertools.count())
    return Segmentation(layers, tuple(Segment(1, name, (1, 0, 0), n) for name, n in names))


def test_layers_that_reuse_a_value_flatten_to_distinct_ones():
    flat = layered([1, 0, 0], [0, 0, 1]).flattened()
    assert flat.labels.voxels.ravel().tolist() == [1, 0, 2]
    assert [(s.name, s.value) for s in flat.segments] == [("liver", 1), ("lesion", 2)]


def test_overlapping_segments_are_named():
    with pytest.raises(InputError, match='"liver" and "lesion" overlap in 2 voxels'):
        layered([1, 1, 0], [1, 1, 1]).flattened()
