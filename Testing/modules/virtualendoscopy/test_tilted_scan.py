"""A CT under the grid transform that Slicer makes for a tilted gantry."""

import numpy as np
import pytest
from scipy.spatial import KDTree

from host.transforms import gantry_tilt, put_under_warp
from SaakScopeLib.nodes import volume_to_node


def test_the_route_follows_the_airway_in_world_space_between_two_sided_walls(app, head, prepared):
    image, upright = volume_to_node(head.image, "head"), prepared[1].points
    put_under_warp(lambda points: gantry_tilt(points + np.array([0, 0, 30])), image)
    expected = upright + gantry_tilt(upright + np.array([0, 0, 30]))
    panel = app.open("VirtualEndoscopy")
    app.choose(panel.ui.imageSelector, image)
    panel.logic.set_points(expected[[0, -1]])
    app.click(panel.ui.planButton)
    app.wait_for_job(panel)

    route = panel.logic.route
    assert route.status == "open"
    assert route.points[[0, -1]] == pytest.approx(expected[[0, -1]], abs=0.5)
    assert KDTree(expected).query(route.points)[0].mean() < 1.5
    inside = panel.logic.models.soft_tissue.GetDisplayNode()
    assert not inside.GetBackfaceCulling()
    assert not inside.GetFrontfaceCulling()
