import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from saakscope.endoscopy.anatomy import Anatomy
from saakscope.endoscopy.plan import Bookmark, Plan
from saakscope.endoscopy.planner import plan_route
from saakscope.endoscopy.walls import Walls
from saakscope.errors import InputError

SAMPLES = Path(__file__).parents[2] / "samples"


def test_the_first_version_of_a_plan_opens():
    plan = Plan.load(SAMPLES / "plan-1.json")
    assert (plan.label, plan.bookmarks[0].name) == ("generated tube", "before the plug")
    assert plan.route.obstruction.length == pytest.approx(2, abs=0.5)
    assert plan.checklist["left"]["Onodi cell"].finding == "can't be judged"
    assert plan.checklist["right"]["Onodi cell"].finding == "not reviewed"


def test_the_first_version_of_a_prepared_case_opens():
    anatomy = Anatomy.load(SAMPLES / "anatomy-1.npz")
    assert plan_route(anatomy, [[0, 4, 0], [0, -4, 0]]).status == "blocked"
    wall = Walls.load(SAMPLES / "walls-1.npz").soft_tissue
    assert anatomy.field.sample(wall.points) == pytest.approx(-500, abs=1)


@given(st.text(), st.text())
def test_any_text_survives_saving(label, note):
    mark = Bookmark(label, note, np.array([1.0, 2, 3]), (0, -1, 0), (0, 0, 1))
    again = Plan.from_json(Plan(None, label, [mark]).to_json())
    assert (again.label, again.bookmarks[0].note) == (label, note)
    assert again.bookmarks[0].position == (1, 2, 3)


@given(st.data())
def test_a_damaged_plan_opens_or_is_refused(data):
    stored = parent = json.loads((SAMPLES / "plan-1.json").read_text())
    while True:
        key = data.draw(st.sampled_from(list(parent) if isinstance(parent, dict) else [0, -1]))
        if not isinstance(parent[key], dict | list) or data.draw(st.booleans()):
            break
        parent = parent[key]
    parent[key] = data.draw(st.sampled_from([None, "x", [], {}, float("nan"), 1e99, [[1]], -1]))
    try:
        plan = Plan.from_json(json.dumps(stored))
    except InputError:
        return
    assert plan.route is None or plan.route.summary


def test_a_newer_plan_says_so():
    with pytest.raises(InputError, match="newer"):
        Plan.from_json('{"format": "saakscope-plan", "version": 2}')
