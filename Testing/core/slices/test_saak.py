import numpy as np
import pytest
from scipy import ndimage
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier

from saakscope.errors import InputError
from saakscope.segment.forest import Forest
from saakscope.segment.saak import Saak
from saakscope.segment.slices.appearance import map_features
from saakscope.volume import Volume


@pytest.fixture(scope="module")
def image():
    noise = np.random.default_rng(0).normal(size=(14, 16, 18))
    return Volume.from_spacing(ndimage.gaussian_filter(noise, (0.7, 1.2, 2)), (2, 1, 1))


def every_voxel(image):
    return np.indices(image.shape).reshape(3, -1).T


def test_with_all_kernels_kept_the_transform_is_invertible(image):
    saak = Saak.learn([image], reaches=(1, 2), kept=None)
    last = len(saak.stages[-1].kernels)
    assert last == 7 * (1 + 2 * 26)
    responses = saak.field(image).at(every_voxel(image))[:, -last:]
    np.testing.assert_allclose(saak.invert(responses), image.voxels.ravel(), atol=1e-5)


def test_kernels_are_a_dc_kernel_and_principal_components(image):
    kernels = Saak.learn([image]).stages[0].kernels
    np.testing.assert_allclose(kernels[0], 27**-0.5, rtol=1e-6)
    patches = Saak.learn([image]).field(image)
    patches = patches.patches(0, patches.places(every_voxel(image)))
    components = PCA(3).fit(patches - patches.mean(axis=1, keepdims=True)).components_
    assert (np.abs((kernels[1:4] * components).sum(axis=1)) > 0.99).all()


def test_first_dc_response_is_the_local_mean(image):
    features = Saak.learn([image]).field(image).at(every_voxel(image))
    mean = ndimage.uniform_filter(image.voxels, 3, mode="nearest")
    np.testing.assert_allclose(features[:, 1], mean.ravel() * 27**0.5, atol=1e-5)


def test_later_stages_are_not_linear(image):
    saak = Saak.learn([image])
    plain, negated = (
        saak.field(image.with_voxels(sign * image.voxels)).at(every_voxel(image))
        for sign in (1, -1)
    )
    first = 1 + len(saak.stages[0].kernels)
    np.testing.assert_allclose(plain[:, :first], -negated[:, :first], atol=1e-6)
    assert np.abs(plain[:, first] + negated[:, first]).mean() > 0.05 * plain[:, first].std()


def test_reaches_are_physical(image):
    saak = Saak.learn([image], reaches=(1, 4))
    assert saak.offsets(image.spacing)[1].max(axis=0).tolist() == [2, 4, 4]
    assert saak.offsets(image.spacing / 2)[1].max(axis=0).tolist() == [4, 8, 8]


def test_features_of_scattered_voxels_equal_the_dense_ones():
    image = Volume.from_spacing(np.random.default_rng(1).random((60, 12, 140)))
    saak = Saak.learn([image])
    indices = np.random.default_rng(2).integers(image.shape, size=(200, 3))
    indices[:, 0] = np.where(indices[:, 0] < 30, 3, 55)
    dense = saak.field(image).at(indices)
    np.testing.assert_allclose(map_features(saak, image, indices), dense, atol=1e-5)


@pytest.fixture(scope="module")
def rows():
    features = np.random.default_rng(0).normal(size=(1500, 4)).astype(np.float32)
    return features, np.digitize(features[:, 0] + features[:, 1], (-1, 1))


def test_forest_votes_as_scikit_learn_does_also_when_rebuilt(rows):
    options = {"bootstrap": False, "min_samples_leaf": 5}
    expected = (
        RandomForestClassifier(9, random_state=0, **options).fit(*rows).predict_proba(rows[0])
    )
    forest = Forest.fit(*rows, trees=9, **options)
    for each in (forest, Forest.from_arrays(forest.to_arrays())):
        np.testing.assert_allclose(each.probabilities(rows[0], settled=1), expected, atol=1e-6)
    assert np.mean(forest.probabilities(rows[0]).argmax(1) == expected.argmax(1)) > 0.995


@pytest.mark.parametrize(("column", "value"), [(0, 0), (0, 10**6), (1, -5), (2, 4), (2, -1)])
def test_a_tree_that_would_loop_or_read_astray_is_refused(rows, column, value):
    arrays = Forest.fit(*rows, trees=2).to_arrays()
    arrays["forest_splits"][0, column] = value
    with pytest.raises(InputError, match="damaged"):
        Forest.from_arrays(arrays)
