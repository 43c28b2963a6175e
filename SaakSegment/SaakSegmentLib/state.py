"""What SaakSegment keeps in the saved scene."""

from typing import Any

from SaakScopeLib.state import Choice, NodeRef, State, Value
from SaakSegmentLib.presets import PRESETS


class SegmentState(State):
    tab = Choice(("slices", "atlas", "shape"))
    """The kind of model."""
    image = NodeRef()

    drawing = NodeRef()
    roi = NodeRef()
    preset = Choice(PRESETS)
    plane = Value(1)
    """The world axis (0 R, 1 A, 2 S) across which slices are proposed."""
    slice_count = Value(6)
    slices_model = Value("")

    atlas_cases = Value("")
    atlas_model = Value("")
    atlas_stages = Value(3)
    shape_cases = Value("")
    shape_model = Value("")
    shape_hulls = Value("")
    """Names of the organs to model by their convex hull, separated by commas."""
    shape_separate = Value(False)
    start = NodeRef()
    training_warnings = Value[dict[str, list[str]]]({})
    """By the path of the model."""

    result = NodeRef()
    report = Value[dict[str, Any]]({})
    """What the command line said about `result`."""
    result_hidden = Value(False)
    """Whether the result was taken out of the slices to make way for drawing."""
    uncertainty = NodeRef()
    show_uncertainty = Value(False)
    reference = NodeRef()
    comparison = NodeRef()
