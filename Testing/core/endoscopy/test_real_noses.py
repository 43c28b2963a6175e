"""Routes whose class was judged by looking at the slices of two real scans."""

import numpy as np
import pytest

from saakscope.endoscopy.planner import plan_route
from saakscope.endoscopy.preparation import prepare
from saakscope.endoscopy.profile import measure_route
from saakscope.endoscopy.route import evenly_spaced
from saakscope.endoscopy.walls import build_walls
from saakscope.files.images import read_image

NOSTRIL, NASOPHARYNX = [118.2, 315.7, -550], [101.2, 247.2, -527]
RIGHT_SINUS, LEFT_SINUS = [129.8, 277.9, -529.5], [78.2, 283.1, -527.1]


@pytest.fixture(scope="module")
def nasal(real_data):
    image, labels = (read_image(real_data / f"nasal/P001-{k}.nrrd") for k in ("image", "labels"))
    return prepare(image), image, labels


@pytest.mark.parametrize(
    ("target", "visited"),
    [(NASOPHARYNX, [3, 5]), (RIGHT_SINUS, [3, 1]), (LEFT_SINUS, [3, 5, 4, 2])],
)
def test_nasal_routes_are_open_and_pass_the_labelled_spaces_in_turn(nasal, target, visited):
    anatomy, image, labels = nasal
    route = plan_route(anatomy, [NOSTRIL, target])
    passed = labels.sample(route.points, order=0)
    assert route.status == "open"
    assert image.sample(evenly_spaced(route.points, 0.1)).max() < -650
    assert list(dict.fromkeys(passed[passed > 0].tolist())) == visited


def test_the_blanked_eyes_are_found_and_no_labelled_airway_is(nasal):
    anatomy, _, labels = nasal
    assert anatomy.blanked.sample([[136, 302, -504], [74, 302, -504]], order=0).all()
    airway = labels.to_world(np.argwhere(np.isin(labels.voxels, (2, 3, 4, 5))))
    assert not anatomy.blanked.sample(airway, order=0).any()


def test_the_narrow_nose_is_uncertain_and_flown_on_its_own_side(real_data):
    stops = [[-4.5, 283.8, 703], [-4.5, 214.5, 720]]
    anatomy = prepare(read_image(real_data / "head-ct/dicom"), around=stops)
    route = plan_route(anatomy, stops)
    profile = measure_route(anatomy, route)
    assert route.status == "uncertain"
    assert -650 < max(stretch.peak for stretch in route.stretches) < -550
    assert route.points[:, 0].min() > -7  # The septum lies at about -8.
    assert profile.clearance.min() == pytest.approx(0.5, abs=0.15)
    assert all(
        len(wall.triangles) <= 500_000 for wall in vars(build_walls(anatomy, route)).values()
    )
