"""Landmark pairs in the views: placing, moving, excluding and fitting them."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import qt
import slicer
from numpy.typing import ArrayLike
from slicer.i18n import tr as _

from AnnotationQALib import marks
from AnnotationQALib.rows import LOWER, UPPER
from saakscope.annotation.fits import fit_rigid, fit_shift
from saakscope.annotation.landmarks import LandmarkRevision, Landmarks
from saakscope.annotation.registration import Registration, refuse_misplaced
from saakscope.annotation.warp import Warp
from saakscope.errors import InputError
from saakscope.volume import Array
from SaakScopeLib import nodes
from SaakScopeLib.grids import as_point

if TYPE_CHECKING:
    from AnnotationQALib.logic import AnnotationQALogic

SIDES = {"ultrasound": UPPER, "mr": LOWER}
_SETTLE_MILLISECONDS = 200


class PairEditor:
    """The open case's landmarks. The state holds them; two markups nodes show them."""

    def __init__(self, logic: "AnnotationQALogic") -> None:
        self._logic = logic
        self._state = logic.state
        self._drawing = False
        self._settle = qt.QTimer()
        self._settle.setSingleShot(True)
        self._settle.setInterval(_SETTLE_MILLISECONDS)
        self._settle.connect("timeout()", self._take_from_views)
        self.forget()

    def forget(self) -> None:
        self._settle.stop()
        self.base = LandmarkRevision(0, "", "", Landmarks())
        self.registration: Registration | None = None
        self.problem = ""
        """Why there is no registration."""
        self.proposal: Array | None = None

    @property
    def landmarks(self) -> Landmarks:
        return Landmarks(**self._state.landmarks)

    def open(self, from_scene: bool = False) -> None:
        """Take up the landmarks of the case just opened, or those of a loaded scene."""
        study, task = self._logic.require_study(), self._logic.require_case().task
        self._store, unreadable = study.landmarks(task), ""
        try:
            number = self._state.landmark_revision if from_scene else None
            self.base = self._store.latest() if number is None else self._store.read(number)
        except (InputError, OSError) as error:
            unreadable = str(error)
        self._state.landmark_revision = self.base.number
        self._show(self.landmarks if from_scene else self.base.landmarks)
        self.problem = unreadable or self.problem
        for side in SIDES:
            node = self._node(side)
            for event in (node.PointModifiedEvent, node.PointRemovedEvent):
                self._logic.observers.add(node, event, self._touched)

    def save(self) -> None:
        if self._settle.isActive():
            self._take_from_views()
        self.base = self._store.save(self.landmarks, self._state.person, self.base)
        self._state.landmark_revision = self.base.number

    def load(self, path: Path, second: Path | None = None) -> None:
        """Replace the pairs by those of one file, or of the MR's file and the ultrasound's."""
        loaded = replace(Landmarks.read(path, second), method=self.landmarks.method)
        self._refuse_misplaced(loaded)
        self.save()
        self._change(loaded)

    def place(self, side: str, point: ArrayLike) -> None:
        """Add a point to "mr" or "ultrasound". Placing one side twice moves its unpaired point."""
        self._logic.require_case().refuse_moved_scans()
        landmarks = self.landmarks
        other = landmarks.mr if side == "ultrasound" else landmarks.ultrasound
        changes: dict[str, Any] = {side: [*getattr(landmarks, side)[: len(other)], as_point(point)]}
        self._change(replace(landmarks, **changes))
        self._logic.rows.jump(SIDES[side], point)
        if self.proposal is not None:
            self._logic.rows.jump(SIDES[self.awaited_side], self.proposal)

    @property
    def awaited_side(self) -> str:
        """The side that lacks the partner of the last point, or "" if all are paired."""
        ahead = len(self.landmarks.mr) - len(self.landmarks.ultrasound)
        return "" if not ahead else "ultrasound" if ahead > 0 else "mr"

    def accept_proposal(self) -> None:
        if self.proposal is None:
            raise InputError(_("There is no proposed point to accept."))
        self.place(self.awaited_side, self.proposal)

    def set_method(self, method: str) -> None:
        if method != self.landmarks.method:
            self._change(replace(self.landmarks, method=method))

    def toggle_excluded(self, index: int) -> None:
        self._change(replace(self.landmarks, excluded=list({*self.landmarks.excluded} ^ {index})))

    def remove(self, index: int) -> None:
        self._change(self.landmarks.without(index))

    def jump_to(self, index: int) -> None:
        for side, row in SIDES.items():
            for point in getattr(self.landmarks, side)[index : index + 1]:
                self._logic.rows.jump(row, point)

    def to_mr(self) -> Array:
        """The rigid map by which the MR's views follow the ultrasound's."""
        mr, ultrasound = self.landmarks.pairs
        if self.registration:
            return fit_rigid(ultrasound[self.registration.used], mr[self.registration.used]).matrix
        return fit_shift(ultrasound, mr).matrix if len(mr) else np.eye(4)

    def guide(self) -> Warp | None:
        """The fit by which the MR is shown: this scan's, or else that of another of the case."""
        if self.registration:
            return self.registration.warp
        study, task = self._logic.require_study(), self._logic.require_case().task
        for other in (t for t in study.tasks if t.case == task.case and t.scan != task.scan):
            try:
                return study.landmarks(other).latest().landmarks.fit()
            except (InputError, OSError):
                continue
        return None

    def _change(self, landmarks: Landmarks) -> None:
        self._logic.require_case()
        self._show(landmarks)
        self._logic.landmarks_changed()

    def _show(self, landmarks: Landmarks) -> None:
        self.registration, self.problem = None, ""
        try:
            self._refuse_misplaced(landmarks)
            self.registration = landmarks.register()
        except InputError as error:
            self.problem = str(error)
        self.proposal = landmarks.propose_partner()
        with slicer.util.NodeModify(self._state.node):
            self._state.landmarks = asdict(landmarks)
            self._drawing = True
            try:
                self._draw(landmarks)
            finally:
                self._drawing = False

    def _draw(self, landmarks: Landmarks) -> None:
        for side, row in SIDES.items():
            points = getattr(landmarks, side)
            labels = [str(number) for number in range(1, len(points) + 1)]
            node = self._node(side)
            if node is None or not self._shows(node, points, labels):
                node = marks.show_marks(node, f"{side} landmarks", points, labels, marks.LANDMARK)
                setattr(self._state, f"{side}_points", node)
                self._logic.rows.restrict(node, row)
            for index in range(len(points)):
                node.SetNthControlPointSelected(index, index not in landmarks.excluded)
        proposed = [] if self.proposal is None else [self.proposal]
        self._state.proposal = marks.show_marks(
            self._state.proposal,
            "proposal",
            proposed,
            [_("here?")] * len(proposed),
            marks.PROPOSAL,
            True,
        )
        self._logic.rows.restrict(self._state.proposal, SIDES.get(self.awaited_side, LOWER))

    def _shows(self, node: Any, points: ArrayLike, labels: list[str]) -> bool:
        # Redrawing a point that is being dragged would end the drag.
        shown = nodes.points_from_node(node)
        return _labels(node) == labels and np.allclose(
            shown, np.reshape(points, (-1, 3)), atol=1e-5
        )

    def _touched(self, *event: Any) -> None:
        if not self._drawing:
            self._settle.start()

    def _take_from_views(self) -> None:
        """Follow drags, and deletions through Slicer's own menu, which take the partner too."""
        self._settle.stop()
        case, landmarks = self._logic.case, self.landmarks
        if not (case and case.intact and all(map(self._node, SIDES))):
            return
        moved: dict[str, Any] = {}
        deleted = set()
        for side in SIDES:
            node, moved[side] = self._node(side), list(getattr(landmarks, side))
            shown = nodes.points_from_node(node).tolist()
            if len(shown) >= len(moved[side]):
                moved[side] = shown
            else:
                deleted |= {i for i in range(len(moved[side])) if str(i + 1) not in _labels(node)}
        landmarks = replace(landmarks, **moved)
        for index in sorted(deleted, reverse=True):
            landmarks = landmarks.without(index)
        if landmarks == self.landmarks:
            return
        try:
            case.refuse_moved_scans()
        except InputError as error:
            landmarks, self._logic.notice = self.landmarks, str(error)
        self._change(landmarks)

    def _refuse_misplaced(self, landmarks: Landmarks) -> None:
        mr, ultrasound = landmarks.pairs
        refuse_misplaced(ultrasound, self._logic.require_case().ultrasound, "ultrasound", mr)
        if self._state.mr:
            refuse_misplaced(mr, nodes.grid_from_node(self._state.mr), "MR", ultrasound)

    def _node(self, side: str) -> Any:
        return getattr(self._state, f"{side}_points")


def _labels(node: Any) -> list[str]:
    return [node.GetNthControlPointLabel(i) for i in range(node.GetNumberOfControlPoints())]
