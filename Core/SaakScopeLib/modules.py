"""How a module presents itself in Slicer's module list and in Sample Data."""

from typing import Any

import slicer
from slicer.i18n import tr as _

from SaakScopeLib.install import ensure_packages
from SaakScopeLib.widgets import showing_errors

CATEGORY = "SaakScope"
CORE_MODULE = "SaakScopeCore"


def describe(module: Any, title: str, help_text: str, example: str | None = None) -> None:
    """Fill in a ScriptedLoadableModule. Sample Data lists `example` for its ``load_example``."""
    parent = module.parent
    parent.title = title
    parent.categories = [CATEGORY]
    parent.dependencies = [] if module.moduleName == CORE_MODULE else [CORE_MODULE]
    parent.contributors = ["SaakScope contributors"]
    notice = _("For research and teaching. Not a medical device.")
    parent.helpText = f"{help_text}<p>{notice}</p>"
    parent.acknowledgementText = _(
        "The publications behind each method are credited in the manual."
    )
    window = slicer.util.mainWindow()
    if example and window and window.visible:  # A checkout dropped on the running application.
        _list_example(module, example)
    elif example:
        # Sample Data is a module too, and may load after this one.
        slicer.app.connect("startupCompleted()", lambda: _list_example(module, example))


def _list_example(module: Any, title: str) -> None:
    import SampleData

    def load(source: Any) -> None:
        slicer.util.selectModule(module.moduleName)
        with showing_errors(working=True):
            logic = slicer.util.getModuleLogic(module.moduleName)
            if not logic.state.problem:  # The panel is saying so.
                ensure_packages()
                logic.load_example()

    SampleData.SampleDataLogic.registerCustomSampleDataSource(
        category=CATEGORY,
        sampleName=title,
        uris="",  # There is nothing to download, but None is not accepted.
        customDownloader=load,
        thumbnailFileName=module.resourcePath(f"Icons/{module.moduleName}.png"),
    )
