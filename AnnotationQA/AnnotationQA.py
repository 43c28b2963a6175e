"""Carry MR labels onto intraoperative ultrasound, and have experts grade the masks."""

from typing import Any

import slicer
from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import ScriptedLoadableModule, ScriptedLoadableModuleTest

from AnnotationQALib.logic import AnnotationQALogic
from AnnotationQALib.panel import AnnotationQAWidget
from SaakScopeLib.modules import describe

__all__ = ["AnnotationQA", "AnnotationQALogic", "AnnotationQATest", "AnnotationQAWidget"]


class AnnotationQA(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        describe(
            self,
            title=_("Annotation QA"),
            help_text=_(
                "Build a data set of ultrasound masks: register the MR by landmarks, carry its "
                "tumour label over, fill cavities from a few slices, and have raters grade each "
                "mask until it passes."
            ),
            example=_("Generated ultrasound study"),
        )


class AnnotationQATest(ScriptedLoadableModuleTest):
    def runTest(self) -> None:
        """Take a generated case from its landmarks to a passed mask, and check that mask."""
        from saakscope.phantoms.brain import Brain
        from saakscope.scores import dice

        slicer.mrmlScene.Clear()
        logic = slicer.util.getModuleLogic("AnnotationQA")
        logic.load_example()
        logic.pairs.toggle_excluded(logic.pairs.registration.worst)
        logic.drafting.carry().wait()
        assert dice(logic.case.mask.voxels, Brain(1).true_mask().voxels) > 0.95

        logic.submit()
        for rater in logic.study.settings.raters:
            logic.set_person(rater)
            for criterion in logic.sheet.form:
                logic.sheet.answer(criterion.code, 4)
            logic.sheet.save()
        assert logic.status.state == "passed"
        self.delayDisplay("Test passed")
