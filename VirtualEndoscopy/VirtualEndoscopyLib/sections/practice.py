"""Practice runs, their metrics and their score."""

from contextlib import suppress

from slicer.i18n import tr as _

from saakscope.errors import InputError
from saakscope.files.tables import column_key
from saakscope.skill.metrics import TIME, TITLES, metrics_table
from SaakScopeLib.widgets import ask_folder, ask_open_path, fill_table, show_text
from VirtualEndoscopyLib.practice.chart import progress_chart
from VirtualEndoscopyLib.practice.logbook import Result
from VirtualEndoscopyLib.section import Section

_SCORE = "score"
_EFFECTS_SHOWN = 3


class PracticeSection(Section):
    ui_file = "VirtualEndoscopyPractice.ui"

    def build(self) -> None:
        ui, practice = self.ui, self.logic.practice
        self._drawn: object = None
        self._plotted = [_SCORE, *TITLES]
        self.bind(targets="targetSelector")
        ui.plotBox.addItems([_("Score"), *map(_, TITLES.values())])
        ui.plotBox.connect("currentIndexChanged(int)", lambda index: self.refresh())
        ui.runBox.connect("activated(int)", self.panel.guarded(self._show_earlier))
        ui.traineeEdit.connect("textEdited(QString)", self.panel.guarded(self._name_trainee))
        self.panel.on_click(ui.runButton, self._toggle_run)
        for button, action in (
            (ui.placeButton, practice.place_targets),
            (ui.folderButton, self._choose_folder),
            (ui.openButton, self._open_run),
            (ui.replayButton, self._toggle_replay),
            (ui.modelButton, self._toggle_model),
            (ui.sheetButton, self._write_sheet),
        ):
            self.panel.on_click(button, action, packages=False)
        practice.sampled.connect(self._show_clock)

    def refresh(self) -> None:
        ui, practice = self.ui, self.logic.practice
        recording = practice.recording is not None
        self.panel.require(ui.runButton, ui.runLabel, "" if recording else practice.missing())
        ui.runButton.text = _("Finish run") if recording else _("Start run")
        show_text(ui.traineeEdit, practice.trainee)
        ui.folderButton.text = practice.folder.name if practice.folder else _("Choose...")
        for widget in (ui.traineeEdit, ui.folderButton, ui.placeButton, ui.targetSelector):
            widget.enabled = not recording
        ui.replayButton.enabled = bool(practice.shown and self.logic.anatomy and not recording)
        ui.replayButton.text = _("Stop") if practice.replay.playing else _("Replay")
        ui.modelButton.text = _("Unload the model") if practice.model else _("Load a model...")
        ui.sheetButton.enabled = practice.folder is not None
        self._show_clock()
        results = (practice.shown, practice.history, practice.model, ui.plotBox.currentIndex)
        if results != self._drawn:
            self._drawn = results
            self._show_run()
            self._show_progress()

    def _show_clock(self) -> None:
        if recording := self.logic.practice.recording:
            seen = recording.task.seen
            self.ui.runLabel.text = _("{seconds:.0f} s, {seen} of {count} targets seen").format(
                seconds=recording.seconds, seen=seen.sum(), count=len(seen)
            )
            self.ui.runLabel.visible = True

    def _show_run(self) -> None:
        ui, practice = self.ui, self.logic.practice
        shown, paths = practice.shown, [result.path for result in practice.history]
        if shown and shown.path not in paths:
            paths.append(shown.path)
        ui.runBox.clear()
        ui.runBox.addItems([path.name for path in paths])
        ui.metricsTable.visible = bool(shown and shown.metrics)
        ui.scoreLabel.text = (shown.problem or self._verdict(shown)) if shown else ""
        if shown:
            ui.runBox.currentIndex = paths.index(shown.path)
            header, rows = metrics_table(shown.metrics, shown.tools)
            fill_table(ui.metricsTable, [_("Metric"), *header], rows)

    def _verdict(self, result: Result) -> str:
        practice = self.logic.practice
        try:
            score = practice.score(result)
        except InputError as error:
            return _("No score: {cause}.").format(cause=error)
        if not (score and practice.model):
            return _("No model is loaded, so there is no score.")
        lines = [
            _("Score {score:.3g} \N{PLUS-MINUS SIGN} {error:.2g} ({level})").format(
                score=score.value, error=practice.model.rmse, level=score.level
            ),
            score.note[:1].upper() + score.note[1:],
        ]
        values = {column_key(name): value for name, value in result.metrics.items()}
        for heading, sign in ((_("Raised by: {what}"), 1), (_("Lowered by: {what}"), -1)):
            effects = [
                f"{TITLES.get(name, name)} {values[column_key(name)]:.3g} ({effect:+.2g})"
                for name, effect in score.effects.items()
                if effect * sign > 0
            ]
            lines.append(heading.format(what=", ".join(effects[:_EFFECTS_SHOWN])) * bool(effects))
        return "\n".join(filter(None, [*lines, _("For teaching; it has no clinical validity.")]))

    def _show_progress(self) -> None:
        ui, practice = self.ui, self.logic.practice
        plotted = self._plotted[ui.plotBox.currentIndex]
        if plotted == _SCORE and not practice.model:
            plotted = TIME
        values = {}
        for number, result in enumerate(practice.history, 1):
            with suppress(InputError, KeyError):  # A run may lack this metric.
                score = practice.score(result) if plotted == _SCORE else None
                values[number] = score.value if score else result.metrics[plotted]
        ui.chartLabel.visible = bool(values)
        if values:
            predictive = practice.model and practice.model.predictive
            score_title = _("Score") if predictive else _("Score (not predictive)")
            ui.chartLabel.setPixmap(progress_chart(TITLES.get(plotted, score_title), values))

    def _name_trainee(self, name: str) -> None:
        self.logic.practice.choose(self.logic.practice.folder, name)

    def _choose_folder(self) -> None:
        if folder := ask_folder(_("Folder for this task's runs")):
            self.logic.practice.choose(folder, self.logic.practice.trainee)

    def _toggle_run(self) -> None:
        practice = self.logic.practice
        practice.finish() if practice.recording else practice.start()

    def _show_earlier(self, index: int) -> None:
        practice = self.logic.practice
        if index < len(practice.history):
            practice.show(practice.history[index].path)

    def _open_run(self) -> None:
        if path := ask_open_path(_("Open a run"), _("Runs (*.csv)")):
            self.logic.practice.show(path)

    def _toggle_replay(self) -> None:
        practice = self.logic.practice
        if practice.replay.playing:
            practice.replay.stop()
        elif practice.shown:
            practice.replay.start(practice.shown.path)

    def _toggle_model(self) -> None:
        if self.logic.practice.model:
            self.logic.practice.use_model(None)
        elif path := ask_open_path(_("Load a score model"), _("All files (*)")):
            self.logic.practice.use_model(path)

    def _write_sheet(self) -> None:
        sheet = self.logic.practice.write_score_sheet()
        self.ui.sheetLabel.text = _(
            "Wrote {name}. Fill in the scores, then give it to 'saakscope skill fit'."
        ).format(name=sheet.name)
