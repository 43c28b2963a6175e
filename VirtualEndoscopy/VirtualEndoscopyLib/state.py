"""What the module saves with the scene."""

from typing import Any

from saakscope.endoscopy.optics import ANGLES
from saakscope.endoscopy.proximity import DEFAULT_MARGIN_MM
from saakscope.endoscopy.shaver import DIAMETER_MM
from SaakScopeLib.state import Choice, NodeRef, State, Value

RIDE, IN_HAND = "ride", "in hand"


class EndoscopyState(State):
    image = NodeRef()
    segmentation = NodeRef()
    curve = NodeRef()
    """A hand-drawn curve to follow instead of the picked points."""
    cross = Value(False)

    risk_segmentation = NodeRef()
    """Where the segments at risk are, if not in `segmentation`."""
    risk_choices: Value[dict[str, bool]] = Value({})
    """The user's ticks, by segment name. Other segments are judged by their names."""
    margin = Value(DEFAULT_MARGIN_MM)

    speed = Value(5.0)
    """Millimetres a second."""
    backwards = Value(False)
    tracker = NodeRef()
    """A transform that drives the scope."""

    lens = Choice(ANGLES)
    """Degrees off the shaft."""
    rotation = Value(0.0)
    field_of_view = Value(90.0)
    round_image = Value(True)
    brightness = Value(1.0)

    scope_soft_tissue = Value(True)
    scope_bone = Value(False)
    overview_soft_tissue = Value(True)
    overview_bone = Value(False)
    show_trace = Value(True)

    wall_format = Choice(("stl", "obj", "gltf", "glb"))
    export_face = Value(False)

    # Made by the module.
    pose = NodeRef()
    soft_tissue_model = NodeRef()
    bone_model = NodeRef()
    route_model = NodeRef()
    stretch_model = NodeRef()
    trace_model = NodeRef()
    scope_model = NodeRef()
    chart = NodeRef()
    profile_table = NodeRef()
    marker_table = NodeRef()

    headset_mode = Choice((RIDE, IN_HAND))
    left_handed = Value(False)
    shaver_diameter = Value(DIAMETER_MM)
    shaving: Value[dict[str, Any]] = Value({})
    """The shaver's "strokes" and "attempts"."""
    targets = NodeRef()
    """The points of the practice task."""
