"""What AnnotationQA saves with the scene. Masks, landmarks and grades live in the study folder."""

from enum import IntEnum
from typing import Any

from SaakScopeLib.state import NodeRef, State, Value


class Tab(IntEnum):
    STUDY = 0
    LANDMARKS = 1
    MASK = 2
    GRADE = 3
    REPORT = 4


class Queue(IntEnum):
    """Which masks the list shows, and Next and Previous step through."""

    ALL = 0
    TO_ANNOTATE = 1
    TO_GRADE = 2
    TO_REVISE = 3
    DISPUTED = 4


CASE_NODES = (
    "ultrasound",
    "mr",
    "registered_mr",
    "mask",
    "ultrasound_points",
    "mr_points",
    "proposal",
    "pins",
    "raters_pins",
)


class AnnotationState(State):
    study = Value("")
    person = Value("")
    task = Value("")
    tab = Value(int(Tab.STUDY))
    queue = Value(int(Queue.ALL))

    affines: Value[dict[str, list[list[float]]]] = Value({})
    """Those of the scans' files, by side. The ultrasound's is the geometry of every saved mask."""
    mask_revision = Value(0)
    landmark_revision = Value(0)
    """The revisions on which the scene's mask and landmarks are based."""
    landmarks: Value[dict[str, Any]] = Value({})
    answers: Value[dict[str, int | None]] = Value({})
    comment = Value("")

    linked = Value(True)
    smooth = Value(True)
    trim = Value(True)
    overlay_opacity = Value(30)
    only_passed = Value(True)

    ultrasound = NodeRef()
    mr = NodeRef()
    registered_mr = NodeRef()
    mask = NodeRef()
    ultrasound_points = NodeRef()
    mr_points = NodeRef()
    proposal = NodeRef()
    pins = NodeRef()
    raters_pins = NodeRef()
