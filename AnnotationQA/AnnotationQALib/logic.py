"""AnnotationQA's logic: the open study, who is working, and the opening and saving of masks."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import qt
import slicer
from slicer.i18n import tr as _

from AnnotationQALib.case import OpenCase, Scans
from AnnotationQALib.display import Display
from AnnotationQALib.drafting import Drafting
from AnnotationQALib.leftovers import remove_case, set_aside
from AnnotationQALib.pairs import PairEditor
from AnnotationQALib.reporting import Reporting
from AnnotationQALib.rows import SliceRows
from AnnotationQALib.sheet import GradeSheet
from AnnotationQALib.state import AnnotationState, Queue, Tab
from AnnotationQALib.worklist import Worklist
from saakscope.annotation.study import Status, Study
from saakscope.errors import InputError
from saakscope.files.paths import PathLike
from SaakScopeLib.install import ensure_packages
from SaakScopeLib.logic import ModuleLogic
from SaakScopeLib.widgets import showing_errors

_PAUSE_BEFORE_SAVING_MILLISECONDS = 5000


class AnnotationQALogic(ModuleLogic[AnnotationState]):
    """Work on the open mask goes through `pairs`, `drafting` and `sheet`; `reporting` sums up."""

    state_class = AnnotationState

    def __init__(self) -> None:
        super().__init__()
        self.study: Study | None = None
        self.case: OpenCase | None = None
        self.notice = ""
        """What the last action has to say."""
        self.worklist = Worklist(self)
        self.rows = SliceRows()
        self.pairs = PairEditor(self)
        self.drafting = Drafting(self)
        self.sheet = GradeSheet(self)
        self.reporting = Reporting(self)
        self.display = Display(self)
        self.autosave = qt.QTimer()
        self.autosave.setSingleShot(True)
        self.autosave.setInterval(_PAUSE_BEFORE_SAVING_MILLISECONDS)
        self.autosave.connect("timeout()", self._save_unasked)
        self.scene_loaded()

    @property
    def status(self) -> Status | None:
        """That of the open mask."""
        return self.worklist.statuses.get(self.case.task.name) if self.case else None

    @property
    def has_case(self) -> bool:
        return self.case is not None and self.case.intact

    def require_study(self) -> Study:
        if not self.study:
            raise InputError(_("Open a study first."))
        return self.study

    def require_case(self) -> OpenCase:
        if not (self.case and self.case.intact):
            raise InputError(_("Open a mask from the list first."))
        return self.case

    def open_study(self, path: PathLike, mask: str = "") -> None:
        """Open a RESECT folder or a CSV of cases, at `mask` or else where the person left off."""
        ensure_packages()
        study = Study(path)
        volumes = (file for t in study.tasks for file in (t.ultrasound, t.mr, t.mr_labels, t.mask))
        if any(".mnc" in file.name.lower() for file in volumes if file):
            ensure_packages("minc")
        self._close_case()
        self.reporting.remove_tables()
        self.state.study, self.notice = str(Path(path).absolute()), ""
        self._take_up(study)
        self._resume(mask)

    def load_example(self) -> None:
        """Write a generated study of three cases to a temporary folder, and open it."""
        from saakscope.phantoms.brain import write_cases

        ensure_packages()
        folder = tempfile.mkdtemp(prefix="generated-study-", dir=slicer.app.temporaryPath)
        write_cases(folder)
        Study(folder).configure(raters=["rater-a", "rater-b"])
        self._close_case()
        self.state.person, self.state.queue, self.state.tab = "annotator", Queue.ALL, Tab.LANDMARKS
        self.open_study(folder)

    def configure(self, **changes: Any) -> None:
        """Change the study's raters, the number of them that a mask needs, or its criteria."""
        try:
            self.require_study().configure(**changes)
        finally:
            self._list_again()

    def set_person(self, name: str) -> None:
        """Say who is working. Their predecessor's draft is saved, and form and report cleared."""
        if name.strip() == self.state.person:
            return
        self.save()
        self._cancel_job()
        self.state.person, self.notice = name.strip(), ""
        self.reporting.remove_tables()
        if self.study:
            self._list_again()
            if self.has_case:
                self.sheet.clear()
            else:
                self._resume()

    def open_task(self, name: str) -> None:
        """Save the open draft, then open a mask by name, such as "Case1-US-before-tumor"."""
        study = self.require_study()
        if not self.state.person:
            raise InputError(_("Say who you are first."))
        task = study.task(name)
        self.save()
        self.worklist.here = task
        scans = Scans(study, task)
        with slicer.util.RenderBlocker(), slicer.util.NodeModify(self.state.node):
            self._close_case()
            self.case = OpenCase.show(study, task, scans, self.state)
            self.notice = scans.problem
            self._attach(from_scene=False)
            self.notice = self.pairs.unreadable or self.notice
            self.sheet.clear()
            self.rows.turn_to(scans.ultrasound, self.case.centre(scans.mask))
        try:
            study.remember(self.state.person, task)
        except InputError as error:
            self.notice = _("Nothing can be saved in this study. {cause}").format(cause=error)
        self.changed.emit()

    def save_grade_and_go_on(self) -> None:
        self.sheet.save()
        saved = self.notice
        self.worklist.step()
        self.notice = f"{saved} {self.notice}".strip()
        self.changed.emit()

    def reload(self) -> None:
        """Read the study again. A mask that can't be saved stays in the scene as a copy."""
        self.require_study()
        notice, name = "", self.state.task
        try:
            self.save()
        except (InputError, OSError) as error:
            notice = _("{}. What you changed is kept in the scene, marked as unsaved.").format(
                error
            )
            if self.case and self.case.unsaved:
                set_aside(self.state, "mask")
            if self.pairs.landmarks != self.pairs.base.landmarks:
                set_aside(self.state, "mr_points", "ultrasound_points")
            self.case = None
        self.open_study(self.state.study, name)
        self.notice = notice or self.notice
        self.changed.emit()

    def save(self) -> None:
        """Save the draft and the landmarks, if they have changed."""
        self.autosave.stop()
        if self.case:
            self._write()
            self.update_status()

    def submit(self, empty: bool = False) -> None:
        """Hand the mask in for grading; with `empty`, declare that there is nothing to outline."""
        case = self.require_case()
        if empty:
            case.replace_mask(np.zeros(case.ultrasound.shape, bool), "declared empty")
        elif not case.mask.voxels.any():
            raise InputError(_('The mask is empty. If that is right, choose "Nothing to outline".'))
        earlier = {entry["hash"] for entry in case.base.submissions}
        case.save(submit=True)
        self.notice = (
            _("This very mask was submitted before, so the grades that it has still count.")
            if case.base.hash in earlier
            else _("Submitted as revision {number}.").format(number=case.base.number)
        )
        self.save()

    def update_status(self) -> None:
        if self.case and self.case.intact:
            self.worklist.update(self.case.task)
            self.sheet.show_raters_pins()
        self.changed.emit()

    def landmarks_changed(self) -> None:
        self.display.overlay_is_stale = True
        self.autosave.start()
        self.display.show_layers()

    def come_back(self) -> None:
        """Take the views back from another module, and save what was drawn there."""
        self.display.show_tab(self.state.tab)
        if self.case and self.case.edited:
            self.save()

    def scene_loaded(self) -> None:
        state = self.state
        if not state.study or (self.case and self.case.intact):
            return
        self._drop_study()
        try:
            self._take_up(study := Study(state.study))
            if state.task and state.ultrasound and state.mask:
                self.case = OpenCase(study, study.task(state.task), state)
                self.worklist.here = self.case.task
                self._attach(from_scene=True)
                if self.case.outdated or self.pairs.outdated:
                    self.reload()
        except (InputError, OSError) as error:
            self.notice = _("The scene's study can't be opened. {cause}").format(cause=error)
        self.changed.emit()

    def forget(self) -> None:
        with showing_errors():
            self._write()  # Unlike `save`, this touches no view: they may be gone by now.
        self._drop_study()

    def _drop_study(self) -> None:
        self._detach()
        self.worklist.forget()
        self.study, self.notice = None, ""

    def _write(self) -> None:
        if self.case:
            try:
                self.case.save()
            finally:
                self.pairs.save()

    def _attach(self, from_scene: bool) -> None:
        self.rows.arrange()
        self.pairs.open(from_scene)
        self.display.overlay_is_stale = not (from_scene and self.state.registered_mr)
        self.display.show_layers()
        segmentation, events = self.state.mask.GetSegmentation(), slicer.vtkSegmentation
        for event in (
            events.SourceRepresentationModified,
            events.SegmentAdded,
            events.SegmentRemoved,
        ):
            self.observers.add(segmentation, event, lambda *event: self.autosave.start())
        for scan in filter(None, (self.state.ultrasound, self.state.mr)):
            self.observers.add(scan, scan.TransformModifiedEvent, self.display.follow_transforms)
        self.observers.add(slicer.mrmlScene, slicer.mrmlScene.StartSaveEvent, self._save_unasked)
        self.update_status()

    def _detach(self) -> None:
        self.case = None
        self.autosave.stop()
        self.observers.clear()
        self.rows.release()
        self.pairs.forget()

    def _close_case(self) -> None:
        self.save()
        self._cancel_job()
        self._detach()
        remove_case(self.state)

    def _cancel_job(self) -> None:
        if self.job:
            self.job.cancel()

    def _take_up(self, study: Study) -> None:
        self.study = study
        self.worklist.forget()
        self.worklist.start()

    def _resume(self, mask: str = "") -> None:
        if self.state.person:
            self.worklist.resume(mask)
        self.changed.emit()

    def _list_again(self) -> None:
        self.worklist.start()
        self.update_status()

    def _save_unasked(self, *event: Any) -> None:
        with showing_errors():
            self.save()
