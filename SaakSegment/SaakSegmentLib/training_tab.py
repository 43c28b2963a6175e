"""The tabs that learn from labelled scans."""

from slicer.i18n import tr as _

from saakscope.errors import InputError
from SaakScopeLib.panel import Panel
from SaakScopeLib.widgets import ask_save_path, fill_table, fit_to_rows, sentence, show_lines
from SaakSegmentLib.slices_tab import MODEL_FILES


class TrainingTab:
    kind: str
    title: str
    about: str

    def __init__(self, panel: Panel) -> None:
        self._panel, self._logic = panel, panel.logic
        self.widget, self.ui = panel.load_ui("SaakSegmentTraining.ui")
        ui = self.ui
        ui.about.text = self.about
        ui.atlasOptions.visible = self.kind == "atlas"
        ui.shapeOptions.visible = ui.startOptions.visible = self.kind == "shape"
        panel.bind(ui.casesPath, f"{self.kind}_cases")
        panel.bind(ui.modelPath, f"{self.kind}_model")
        panel.on_click(ui.trainButton, self._train)
        panel.on_click(ui.applyButton, lambda: self._logic.apply_model(self.kind))

    def refresh(self) -> None:
        ui, logic = self.ui, self._logic
        self._panel.require(ui.trainButton, ui.trainNeeds, logic.training_needs(self.kind))
        self._panel.require(ui.applyButton, ui.applyNeeds, logic.applying_needs(self.kind))
        try:
            summary = logic.model_summary(self.kind)
        except InputError:
            summary = None  # Said beside the button.
        ui.validationTable.visible = bool(summary and summary.stages)
        lines = []
        if summary and summary.stages:
            rows = [[stage, *(f"{dice:.2f}" for dice in row)] for stage, row in summary.stages]
            fill_table(ui.validationTable, [_("After"), *summary.segments], rows)
            fit_to_rows(ui.validationTable)
            lines = [
                _("Cross-validated Dice {dice:.2f} on {count} scans.").format(
                    dice=summary.dice, count=summary.cases
                ),
                *map(sentence, logic.training_warnings(self.kind)),
            ]
        show_lines(ui.validationSummary, lines)

    def _train(self) -> None:
        if path := ask_save_path(_("Save the model"), MODEL_FILES, f"{self.kind}.saak"):
            self._logic.train(self.kind, path)


class AtlasTab(TrainingTab):
    kind, title = "atlas", _("Atlas")
    about = _(
        "For structures that lie in the same place in every patient, such as the jaws. "
        "Labelled scans vote, and forests refine the vote."
    )

    def __init__(self, panel: Panel) -> None:
        super().__init__(panel)
        panel.bind(self.ui.stagesBox, "atlas_stages")


class ShapeTab(TrainingTab):
    kind, title = "shape", _("Shape model")
    about = _(
        "For rounded organs with faint edges, such as the prostate and the bladder. "
        "Train on one patient's scans, or on many patients."
    )

    def __init__(self, panel: Panel) -> None:
        super().__init__(panel)
        panel.bind(self.ui.hullsEdit, "shape_hulls")
        panel.bind(self.ui.separateBox, "shape_separate")
        panel.on_click(self.ui.placeButton, self._logic.start.place, packages=False)
        panel.on_click(self.ui.automaticButton, self._logic.start.clear, packages=False)

    def refresh(self) -> None:
        super().refresh()
        corrected = self._logic.start.corrected is not None
        self.ui.startLabel.text = _("Start: your point") if corrected else _("Start: automatic")
        self.ui.automaticButton.enabled = corrected
