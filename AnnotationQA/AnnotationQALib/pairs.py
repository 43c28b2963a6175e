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
from AnnotationQALib.frames import Frame
from AnnotationQALib.rows import LOWER, UPPER
from saakscope.annotation.fits import fit_rigid, fit_shift
from saakscope.annotation.landmarks import LandmarkRevision, Landmarks
from saakscope.annotation.registration import Registration, refuse_misplaced
from saakscope.annotation.warp import Warp
from saakscope.errors import InputError
from saakscope.volume import Array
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
        self.unreadable = ""
        """Why the case's own landmarks could not be taken up."""
        self.proposal: Array | None = None
        """The world point at which the awaited partner is expected."""

    @property
    def landmarks(self) -> Landmarks:
        return Landmarks(**self._state.landmarks)

    @property
    def outdated(self) -> bool:
        return self._store.history.newest_number() != self.base.number

    def open(self, from_scene: bool = False) -> None:
        """Take up the landmarks of the case just opened, or those of a loaded scene."""
        study, task = self._logic.require_study(), self._logic.require_case().task
        self._store = study.landmarks(task)
        try:
            number = self._state.landmark_revision if from_scene else None
            self.base = self._store.latest() if number is None else self._store.read(number)
        except (InputError, OSError) as error:
            self.unreadable = str(error)
        self._state.landmark_revision = self.base.number
        self._show(self.landmarks if from_scene else self.base.landmarks)
        self.problem = self.unreadable or self.problem
        for side in SIDES:
            node = self._node(side)
            for event in (
                node.PointModifiedEvent,
                node.PointRemovedEvent,
                node.TransformModifiedEvent,
            ):
                self._logic.observers.add(node, event, self.look_at_views)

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
        """Add a world point to "mr" or "ultrasound". A second one moves that side's unpaired."""
        frame = self._frame(side)
        frame.refuse_if_changed()
        if self._settle.isActive():
            self._take_from_views()
        landmarks, placed = self.landmarks, as_point(frame.from_world(point))
        other = landmarks.mr if side == "ultrasound" else landmarks.ultrasound
        changes: dict[str, Any] = {side: [*getattr(landmarks, side)[: len(other)], placed]}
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
                self._logic.rows.jump(row, self._frame(side).to_world(point))

    def to_mr(self) -> Array:
        """The rigid map by which the MR's views follow the ultrasound's."""
        mr, ultrasound = self.landmarks.pairs
        mr = self._frame("mr").to_world(mr)
        ultrasound = self._frame("ultrasound").to_world(ultrasound)
        if self.registration:
            return fit_rigid(ultrasound[self.registration.used], mr[self.registration.used]).matrix
        return fit_shift(ultrasound, mr).matrix if len(mr) else np.eye(4)

    def guide(self) -> Warp | None:
        """The fit by which the MR is shown: this scan's, or else that of another of the case."""
        if self.registration:
            return self.registration.warp
        if self.unreadable:
            return None
        study, task = self._logic.require_study(), self._logic.require_case().task
        for other in (t for t in study.tasks if t.case == task.case and t.scan != task.scan):
            try:
                return study.landmarks(other).latest().landmarks.fit()
            except (InputError, OSError):
                continue
        return None

    def look_at_views(self, *event: Any) -> None:
        """Once a drag or a transform has settled, take up where the points lie on their scans."""
        if not self._drawing:
            self._settle.start()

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
        with slicer.util.NodeModify(self._state.node):
            self._state.landmarks = asdict(landmarks)
            self._drawing = True
            try:
                self._draw(landmarks)
            finally:
                self._drawing = False
            self._draw_proposal(landmarks)

    def _draw(self, landmarks: Landmarks) -> None:
        for side, row in SIDES.items():
            points = getattr(landmarks, side)
            labels = [str(number) for number in range(1, len(points) + 1)]
            name, frame = f"{side} landmarks", self._frame(side)
            node = marks.show_marks(self._node(side), name, frame, points, labels, marks.LANDMARK)
            setattr(self._state, f"{side}_points", node)
            self._logic.rows.restrict(node, row)
            for index in range(len(points)):
                node.SetNthControlPointSelected(index, index not in landmarks.excluded)

    def _draw_proposal(self, landmarks: Landmarks) -> None:
        side, partner = self.awaited_side or "mr", landmarks.propose_partner()
        frame, proposed = self._frame(side), [] if partner is None else [partner]
        self.proposal = None if partner is None else frame.to_world(partner)
        labels = [_("here?")] * len(proposed)
        self._state.proposal = marks.show_marks(
            self._state.proposal, "proposal", frame, proposed, labels, marks.PROPOSAL, locked=True
        )
        self._logic.rows.restrict(self._state.proposal, SIDES[side])

    def _take_from_views(self) -> None:
        """Follow drags, and deletions through Slicer's own menu, which take the partner too."""
        self._settle.stop()
        case, landmarks = self._logic.case, self.landmarks
        if not (case and case.intact and all(map(self._node, SIDES))):
            return
        moved: dict[str, Any] = {}
        deleted = set()
        for side in SIDES:
            node, stored = self._node(side), getattr(landmarks, side)
            shown = marks.places_of(node, self._frame(side))
            if len(shown) < len(stored):
                labels = marks.labels_of(node)
                deleted |= {index for index in range(len(stored)) if str(index + 1) not in labels}
                continue
            for index, point in enumerate(stored):
                if np.allclose(shown[index], point, 0, marks.SAME_PLACE_MM):
                    shown[index] = point
            moved[side] = shown
        landmarks = replace(landmarks, **moved)
        for index in sorted(deleted, reverse=True):
            landmarks = landmarks.without(index)
        if landmarks == self.landmarks:
            self._draw_proposal(landmarks)  # A transform may have moved its scan.
        elif problem := self._frame("ultrasound").problem or self._frame("mr").problem:
            self._logic.notice = f"{problem}."
            self._change(self.landmarks)
        else:
            self._change(landmarks)

    def _refuse_misplaced(self, landmarks: Landmarks) -> None:
        mr, ultrasound = landmarks.pairs
        refuse_misplaced(ultrasound, self._frame("ultrasound").volume, "ultrasound", mr)
        if self._state.mr:
            refuse_misplaced(mr, self._frame("mr").volume, "MR", ultrasound)

    def _node(self, side: str) -> Any:
        return getattr(self._state, f"{side}_points")

    def _frame(self, side: str) -> Frame:
        return self._logic.require_case().frames[side]
