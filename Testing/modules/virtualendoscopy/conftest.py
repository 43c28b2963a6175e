import pytest

from saakscope.endoscopy.planner import plan_route
from saakscope.endoscopy.preparation import prepare
from saakscope.endoscopy.walls import build_walls
from saakscope.phantoms.head import generate_head
from SaakScopeLib.nodes import volume_to_node


@pytest.fixture(scope="session")
def head():
    return generate_head(1.5)


@pytest.fixture(scope="session")
def prepared(head):
    """What the preparing job would make of `head`."""
    ends = [head.points["right nostril"], head.points["nasopharynx"]]
    anatomy = prepare(head.image, around=ends)
    route = plan_route(anatomy, ends)
    return anatomy, route, build_walls(anatomy, route)


@pytest.fixture
def flown(app, head, prepared):
    """The open panel, with a route from the right nostril to the nasopharynx of `head`."""
    panel = app.open("VirtualEndoscopy")
    panel.logic.use_scan(volume_to_node(head.image, "head"))
    panel.logic.set_points([head.points["right nostril"], head.points["nasopharynx"]])
    panel.logic.show_case(*prepared)
    return panel
