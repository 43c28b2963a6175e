import numpy as np
import pytest
from scipy import ndimage

from saakscope.phantoms.head import generate_head
from saakscope.phantoms.shapes import Field, cone, coverage, ellipsoid
from saakscope.scores import dice


def named(segmentation, name):
    return segmentation.mask(next(s for s in segmentation.segments if s.name == name))


def air_spaces(head):
    """Which connected body of sure air, inside the head, each named point lies in."""
    air = (head.image.voxels < -700) & (head.airway.labels.voxels > 0)
    spaces = head.image.with_voxels(ndimage.label(air)[0])
    return {name: int(spaces.sample(point, order=0)) for name, point in head.points.items()}


@pytest.mark.parametrize("seed", range(4))
def test_every_sinus_opens_into_the_nose(seed):
    spaces = air_spaces(generate_head(1.5, seed))
    assert set(spaces.values()) == {spaces["nasopharynx"]} != {0}


@pytest.mark.parametrize("side", ["right", "left"])
def test_a_blocked_side_cuts_off_that_nostril_alone(side):
    spaces = air_spaces(generate_head(1.5, blocked=side))
    assert [name for name in spaces if spaces[name] != spaces["nasopharynx"]] == [f"{side} nostril"]


def test_a_seed_is_one_patient_at_any_spacing():
    first, again, other = generate_head(1.5), generate_head(1.5), generate_head(1.5, seed=1)
    finer = generate_head((2, 1, 1))
    assert np.array_equal(first.image.voxels, again.image.voxels)
    assert finer.image.spacing == pytest.approx([2, 1, 1])
    sinus = named(first.airway, "left maxillary sinus")
    same = named(finer.airway, "left maxillary sinus").resampled(sinus, order=0)
    assert dice(sinus.voxels, same.voxels) > 0.9
    assert 0.5 < dice(sinus.voxels, named(other.airway, "left maxillary sinus").voxels) < 0.9


def test_labels_agree_with_the_ct_and_right_is_right():
    head = generate_head(1.5)
    values = head.image.voxels
    assert np.median(values[named(head.tissues, "soft tissue").voxels]) == pytest.approx(45, abs=10)
    assert np.median(values[named(head.tissues, "bone").voxels]) > 600
    assert np.median(values[head.airway.labels.voxels > 0]) < -950
    assert not (head.tissues.labels.voxels * head.airway.labels.voxels).any()
    assert all(head.at_risk.mask(s).voxels.any() for s in head.at_risk.segments)
    assert head.points["right nostril"][0] > head.points["left nostril"][0]
    assert named(head.airway, "right maxillary sinus").sample(
        head.points["right maxillary sinus"], order=0
    )


@pytest.mark.parametrize(
    ("shape", "volume"),
    [
        (ellipsoid((1, 0, -1), (5, 7, 9)), 4 / 3 * np.pi * 5 * 7 * 9),
        (cone((-4, -4, -2), (4, 4, 2), 3), np.pi * 9 * 12 + 4 / 3 * np.pi * 27),
    ],
)
def test_shapes_have_their_analytic_volume(shape, volume):
    field = Field([np.arange(-12, 12, 0.5)] * 3, shape)
    assert coverage(field.distance, 0.5).sum() * 0.5**3 == pytest.approx(volume, rel=0.01)
