import csv
from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage
from scipy.interpolate import RBFInterpolator
from scipy.optimize import minimize
from sklearn.decomposition import PCA, KernelPCA
from sklearn.metrics.pairwise import rbf_kernel

from saakscope.errors import InputError
from saakscope.geometry import voxel_centres
from saakscope.segment.shape.correspondence import corresponding, mean_organ, solid
from saakscope.segment.shape.evaluation import AZIMUTHS, POLAR_ANGLES, distance_map
from saakscope.segment.shape.organ import _spline, filled
from saakscope.segment.shape.shapes import Variant
from saakscope.segment.shape.space import ShapeSpace
from saakscope.segmentation import Segmentation
from saakscope.volume import Volume

GRID = Volume.from_spacing(np.zeros((44, 44, 44)), 1.0, origin=-21.5)


def ellipsoid(radii, centre=0):
    return GRID.with_voxels(np.linalg.norm((voxel_centres(GRID) - centre) / radii, axis=-1) < 1)


def bent_bars(angles):
    """Bars bent into arcs: a family of one parameter that no straight line follows."""
    along = np.linspace(0, 1, 50) * np.asarray(angles)[:, None]
    radius = 40 / np.asarray(angles)[:, None]
    return np.stack([radius * np.sin(along), radius * (1 - np.cos(along)), 0 * along], axis=-1)


@pytest.mark.parametrize("linear", [False, True])
def test_modes_agree_with_scikit_learn(linear):
    shapes = np.random.default_rng(0).normal(size=(14, 30, 3))
    space = ShapeSpace(shapes[:12], modes=4, width=3, linear=linear)
    peer = PCA(4) if linear else KernelPCA(4, kernel="rbf", gamma=1 / (2 * 3**2 * 30))
    scale = peer.fit_transform(shapes[:12].reshape(12, -1)).std(axis=0)
    expected = peer.transform(shapes[12:].reshape(2, -1)) / scale
    assert np.allclose(np.abs(space.coordinates(shapes[12:])), np.abs(expected))


@pytest.mark.parametrize("linear", [False, True])
def test_with_all_modes_a_training_shape_is_its_own_pre_image(linear):
    shapes = np.random.default_rng(1).normal(size=(8, 30, 3))
    space = ShapeSpace(shapes, linear=linear)
    assert np.allclose(space.pre_images(space.coordinates(shapes)), shapes, atol=1e-6)


def test_a_pre_image_is_the_nearest_shape_in_feature_space():
    shapes = bent_bars(np.linspace(-4, 4, 12))
    flat, space = shapes.reshape(12, -1), ShapeSpace(shapes, modes=2, width=15)
    gamma = 1 / (2 * 15**2 * 50)
    peer = KernelPCA(2, kernel="rbf", gamma=gamma).fit(flat)
    blend = 1 / 12 + peer.eigenvectors_ @ peer.eigenvectors_[2]
    best = minimize(lambda x: -1e4 * blend @ rbf_kernel(flat, [x], gamma)[:, 0], flat[2]).x
    found = space.pre_images(space.coordinates(shapes[2:3])).ravel()
    assert np.abs(found - best).max() < 0.05 < 1 < np.abs(found - blend @ flat).max()


@pytest.mark.parametrize("smoothing", [0, 0.3])
def test_the_spline_is_scipys(smoothing):
    knots, values, points = np.random.default_rng(0).normal(300, 20, (3, 600, 3))
    peer = RBFInterpolator(knots, values, kernel="linear", degree=1, smoothing=smoothing)
    assert np.allclose(_spline(knots, values, smoothing)(points), peer(points))


def test_400_points_lie_on_each_surface_and_correspond():
    radii = np.array([(16, 10, 8), (12, 13, 9), (18, 9, 12)])
    masks = [ellipsoid(own, centre=(1, 2, -3)) for own in radii]
    solids = [solid(mask, hull=False) for mask in masks]
    organ, poses = mean_organ(solids, hull=False)
    shapes = np.array([corresponding(organ, *pair) for pair in zip(solids, poses, strict=True)])
    on_sphere = (shapes - (1, 2, -3)) / radii[:, None]
    assert shapes.shape == (3, 400, 3)
    assert np.abs(np.linalg.norm(on_sphere, axis=-1) - 1).max() < 0.07
    assert np.linalg.norm(on_sphere - on_sphere.mean(axis=0), axis=-1).max() < 0.1
    assert np.mean(filled((organ,), shapes[2:], np.eye(4), GRID) != masks[2].voxels) < 0.004


def test_a_speck_is_refused_as_an_organ():
    speck = Volume.from_spacing(np.ones((1, 1, 1), bool), (3, 1, 1))
    with pytest.raises(InputError, match="too small"):
        mean_organ([solid(speck, hull=False)], hull=False)


def test_a_hull_fills_the_dent_but_gives_way_to_the_organ_in_it():
    ball, dent = ellipsoid(14), ellipsoid(7, centre=(0, 0, -12))
    dented = ball.with_voxels(ball.voxels & ~dent.voxels)
    organs, shapes = [], []
    for mask, hull in ((dented, True), (dent, False)):
        organ, (pose,) = mean_organ([solid(mask, hull)], hull)
        organs.append(organ)
        shapes.append(corresponding(organ, solid(mask, hull), pose))
    alone, both = (filled(organs[:n], shapes[:n], np.eye(4), GRID) for n in (1, 2))
    in_dent = tuple(np.rint(GRID.to_index((0, 0, -8))).astype(int))
    assert (alone[in_dent], both[in_dent]) == (1, 2)


def test_the_distance_map_ignores_a_shift_and_shows_where_shapes_differ():
    distances = distance_map(ellipsoid((10, 15, 10), centre=(4, -3, 5)), ellipsoid(12))
    equator = distances[np.abs(POLAR_ANGLES - 90) == 5].mean(axis=0)
    assert equator[AZIMUTHS % 180 == 0] == pytest.approx(-2, abs=0.5)
    assert equator[AZIMUTHS % 180 == 90] == pytest.approx(3, abs=0.5)


@pytest.mark.parametrize("variant", [Variant(), Variant(separate=True, linear=True)])
def test_another_day_is_segmented(shape, new_pelvis, dice_of, variant):
    model = replace(shape.model, shapes=replace(shape.model.shapes, variant=variant))
    prediction = model.apply(new_pelvis[0])
    assert min(dice_of(prediction, new_pelvis[1])) > 0.88
    assert not prediction.warnings
    labels = new_pelvis[1].labels
    middles = labels.to_world(ndimage.center_of_mass(labels.voxels, labels.voxels, [1, 2]))
    assert np.linalg.norm(prediction.details["start"] - middles.mean(axis=0)) < 12


def test_the_fit_improves_on_the_mean_shape(shape):
    start, fit = shape.report["stages"]
    assert fit["dice"] > max(start["dice"] + 0.03, 0.88)


def test_a_starting_place_chooses_between_two_candidates(shape, new_pelvis, dice_of):
    image, truth = new_pelvis
    twins = image.with_voxels(np.concatenate([image.voxels] * 2, axis=2))
    middle = np.array(shape.model.apply(image).details["start"])
    for side in (0, 1):
        start = middle + np.array([side * image.shape[2] * 4.0 + 6, -5, 7])
        prediction = shape.model.apply(twins, start=start)
        labels = np.concatenate([truth.labels.voxels * (side == n) for n in (0, 1)], axis=2)
        assert min(dice_of(prediction, Segmentation.from_labels(twins.with_voxels(labels)))) > 0.85
        assert prediction.details["start"] == pytest.approx(start)


def test_other_anatomy_is_refused_unless_the_user_insists(shape, new_jaw):
    image, _ = new_jaw
    with pytest.raises(InputError, match=r"alignment failed.*starting place"):
        shape.model.apply(image)
    prediction = shape.model.apply(image, start=image.corners().mean(axis=0))
    assert any("doubtful" in warning for warning in prediction.warnings)


def test_a_starting_place_in_the_wrong_frame_is_explained(shape, new_pelvis):
    image = Volume.from_spacing(new_pelvis[0].voxels, 4.0, origin=300)
    with pytest.raises(InputError, match=r"outside the scan.*LPS"):
        shape.model.apply(image, start=(-400, -400, 400))


def test_an_unknown_organ_is_named_with_the_known_ones(cli, tmp_path, shape):
    table = shape.path.with_name("cases.csv")
    message = cli("train", "shape", table, "-o", tmp_path / "m", "--organ", "Liver").refusal
    assert '"Liver"' in message
    assert '"Bladder" (2)' in message


def test_evaluation_sets_the_variants_side_by_side(cli, tmp_path, shape, new_pelvis, write_cases):
    table, test = shape.path.with_name("cases.csv"), write_cases(tmp_path, [new_pelvis])
    options = "--test", test, "--convex-hull", "bladder", "-o", tmp_path / "out", "--json"
    results = cli("evaluate", table, *options).json["results"]
    assert len({(r["organ"], r["model"], r["pca"]) for r in results}) == 8
    assert all(
        r["dice"] > 0.85 and r["overlap_ratio"] > 0.8 and r["distance_mm"] < 3 for r in results
    )
    with (tmp_path / "out" / "distances.csv").open(encoding="utf-8-sig") as file:
        assert len(list(csv.DictReader(file))) == 8 * 18 * 36
    page = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert page.count("data:image/png") == 8
    assert "patient records" not in page


def test_training_scans_are_refused_as_test_scans(cli, shape):
    table = shape.path.with_name("cases.csv")
    assert "same scan as a training case" in cli("evaluate", table, "--test", table).refusal
