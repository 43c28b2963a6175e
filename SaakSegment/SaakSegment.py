"""SaakSegment: segment a whole scan from a few drawn slices, or from labelled scans."""

from typing import Any

import slicer
from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import ScriptedLoadableModule, ScriptedLoadableModuleTest

from SaakScopeLib.modules import describe
from SaakSegmentLib.logic import SaakSegmentLogic
from SaakSegmentLib.panel import SaakSegmentWidget

__all__ = ["SaakSegment", "SaakSegmentLogic", "SaakSegmentTest", "SaakSegmentWidget"]

_LEAST_EXAMPLE_DICE = 0.8


class SaakSegment(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        describe(
            self,
            title=_("SaakSegment"),
            help_text=_(
                "Draw every structure on a few slices, and <b>Segment</b> labels the rest of the "
                "scan. Then correct the slice that it is least sure of, and update. If you have "
                "five or more labelled scans, an atlas or a shape model needs no drawing at all. "
                "Results go to a new segmentation; your drawing is never changed."
            ),
            example=_("Generated sinus CT with drawn slices"),
        )


class SaakSegmentTest(ScriptedLoadableModuleTest):
    """Segments the generated head, and scores the result against its known labels."""

    def runTest(self) -> None:
        slicer.mrmlScene.Clear(0)
        logic = slicer.util.getModuleLogic("SaakSegment")
        logic.load_example()
        self.delayDisplay("Segmenting the generated head")
        logic.segment().wait()
        logic.results.compare().wait()
        dice = slicer.util.arrayFromTableColumn(logic.state.comparison, _("Dice"))
        assert dice.mean() > _LEAST_EXAMPLE_DICE, f"the mean Dice is only {dice.mean():.2f}"
        self.delayDisplay(f"Passed with a mean Dice of {dice.mean():.2f}")
