import pytest
import slicer

from saakscope.endoscopy.plan import FINDINGS, NOT_REVIEWED
from saakscope.files.points import read_points
from SaakScopeLib.nodes import volume_to_node
from VirtualEndoscopyLib.sections.export import ExportSection
from VirtualEndoscopyLib.sections.notes import BookmarkSection, ChecklistSection
from VirtualEndoscopyLib.sections.settings import OpticsSection


def test_a_bookmark_is_named_noted_revisited_and_removed(app, flown):
    ui, scope = flown.section(BookmarkSection).ui, flown.logic.scope
    scope.seek(25)
    app.choose(flown.section(OpticsSection).ui.lensBox, "30°")
    view = scope.view
    app.click(ui.addBookmarkButton)
    app.enter(ui.nameEdit, "Middle meatus")
    app.enter(ui.noteEdit, "narrow")
    scope.seek(60)
    app.view("Endoscope").press("B")
    assert app.rows(ui.bookmarkList) == [["Middle meatus"], ["View 2"]]
    assert ui.noteEdit.text == ""

    app.click_row(ui.bookmarkList, 0)
    assert ui.noteEdit.text == "narrow"
    assert scope.view.matrix == pytest.approx(view.matrix)
    app.click(ui.removeBookmarkButton)
    assert [mark.name for mark in flown.logic.notes.plan.bookmarks] == ["View 2"]


def test_notes_stay_with_their_own_scan(app, flown, head):
    logic, first = flown.logic, flown.logic.state.image
    finding, _ = flown.section(ChecklistSection).rows["left", "Onodi cell"]
    assert finding.currentText == NOT_REVIEWED
    app.choose(finding, FINDINGS[2])
    logic.notes.add_bookmark("kept")
    points = logic.points.ends

    app.choose(flown.ui.imageSelector, volume_to_node(head.image, "another patient"))
    assert logic.anatomy is logic.route is logic.models.soft_tissue is None
    assert finding.currentText == NOT_REVIEWED
    assert not app.rows(flown.section(BookmarkSection).ui.bookmarkList)
    assert not points.GetDisplayVisibility()
    assert not flown.ui.planButton.enabled

    app.choose(flown.ui.imageSelector, first)
    assert finding.currentText == FINDINGS[2]
    assert app.rows(flown.section(BookmarkSection).ui.bookmarkList) == [["kept"]]
    assert points.GetDisplayVisibility()
    assert flown.ui.planButton.enabled


def test_a_damaged_plan_is_reported_and_kept(app, flown):
    notes, ui = flown.logic.notes, flown.section(BookmarkSection).ui
    notes.add_bookmark("valve")
    damaged = notes.node.GetText()[:-20]
    notes.node.SetText(damaged)
    flown.logic.changed.emit()
    assert "not a whole SaakScope plan" in flown.ui.warningLabel.text

    app.click(ui.addBookmarkButton)
    assert app.rows(ui.bookmarkList) == [["View 1"]]
    kept = slicer.util.getNode("Unreadable endoscopy plan")
    assert kept.GetText() == damaged
    assert kept.GetName() in flown.ui.warningLabel.text
    slicer.mrmlScene.RemoveNode(kept)
    assert "plan" not in flown.ui.warningLabel.text


def test_the_export_holds_the_plan_and_replaces_nothing_unasked(app, flown, tmp_path):
    logic, ui, folder = flown.logic, flown.section(ExportSection).ui, tmp_path / "plän 1"
    folder.mkdir()
    logic.state.image.SetName("Placeholder^Patient")
    logic.set_points(logic.route.at([10, 16]))
    logic.state.speed = 30.0
    app.click(flown.ui.planButton)
    logic.notes.add_bookmark("<i>valve</i>")
    logic.scope.steer(logic.scope.pose.turned(0, -80).at(logic.scope.pose.position - (0, 0, 20)))
    logic.rehearsal.bite()
    logic.rehearsal.lift()
    finding, note = flown.section(ChecklistSection).rows["right", "Lamina papyracea"]
    app.choose(finding, FINDINGS[2])
    app.enter(note, "bulges medially")
    app.enter(ui.labelEdit, "case 7")
    app.choose(ui.formatBox, "OBJ")
    app.answer(folder)
    app.click(ui.exportButton)
    app.wait_for_job(flown)

    assert {path.name for path in folder.iterdir()} >= set(
        logic.export.names(logic.export.possible())
    )
    page = (folder / "plan.html").read_text(encoding="utf-8")
    for text in ("case 7", "&lt;i&gt;valve", "bulges medially", FINDINGS[2], NOT_REVIEWED):
        assert text in page
    assert "removed in a rehearsal" in page
    assert not any(b"Placeholder" in path.read_bytes() for path in folder.iterdir())
    assert read_points(folder / "route.mrk.json").positions == pytest.approx(
        logic.route.points, abs=1e-3
    )
    app.click(ui.openButton)
    assert "plan.html" in str(app.opened_urls[-1])

    app.answer(folder)
    app.answer(False)
    app.click(ui.exportButton)
    assert not logic.busy
