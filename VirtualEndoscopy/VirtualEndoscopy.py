"""Plan a sinus operation from inside the patient's own CT."""

from typing import Any

import qt
import slicer
from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import ScriptedLoadableModule, ScriptedLoadableModuleTest

from SaakScopeLib.modules import describe
from VirtualEndoscopyLib.layout import register_layout
from VirtualEndoscopyLib.logic import VirtualEndoscopyLogic
from VirtualEndoscopyLib.panel import VirtualEndoscopyWidget

__all__ = [
    "VirtualEndoscopy",
    "VirtualEndoscopyLogic",
    "VirtualEndoscopyTest",
    "VirtualEndoscopyWidget",
]


class VirtualEndoscopy(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        describe(
            self,
            title=_("Virtual Endoscopy"),
            help_text=_(
                "Choose a sinus CT, click a start and a target in the slices, and fly an endoscope "
                "along the route between them. Not for navigation."
            ),
            example=_("Generated sinus CT with a route"),
        )
        # A saved scene may ask for the layout before the module has been opened. The timer is
        # for a module that is added once Slicer is running.
        qt.QTimer.singleShot(0, register_layout)
        slicer.app.connect("startupCompleted()", register_layout)


class VirtualEndoscopyTest(ScriptedLoadableModuleTest):
    def runTest(self) -> None:
        slicer.mrmlScene.Clear()
        logic = slicer.util.getModuleLogic("VirtualEndoscopy")
        self.delayDisplay(_("Planning a route through a generated head"))
        logic.load_example(spacing=1.5).wait()
        assert logic.route.status == "open"
        assert logic.anatomy.in_air(logic.route.points).all()
        assert logic.models.soft_tissue.GetPolyData().GetNumberOfPolys() > 10_000

        logic.scope.seek(logic.route.length)
        tip = logic.scope.pose.position
        assert abs(tip - logic.route.target).max() < 1
        camera = logic.views.endoscope.cameraNode()
        assert abs(tip - camera.GetPosition()).max() < 1e-6

        assert logic.scope.steer(logic.scope.pose.at(tip + 40 * logic.scope.pose.right))
        assert logic.anatomy.in_air(logic.scope.pose.position)
        self.delayDisplay(_("Test passed"))
