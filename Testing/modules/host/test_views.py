"""The host's views are Slicer's own, and take a user's mouse and keys."""

import numpy as np
import qt
import slicer
from PIL import Image

from saakscope.volume import Volume
from SaakScopeLib import nodes, views
from SaakScopeLib.events import Observers

LAYOUT = """<layout type="horizontal">
<item><view class="vtkMRMLViewNode" singletontag="Probe"/></item>
<item><layout type="vertical">
<item><view class="vtkMRMLSliceNode" singletontag="Red"/></item>
<item><view class="vtkMRMLPlotViewNode" singletontag="ProbePlot"/></item>
</layout></item></layout>"""


def show_cube():
    voxels = np.zeros((30, 30, 30), np.int16)
    voxels[10:20, 5:10, 20:25] = 100
    views.show_volume(nodes.volume_to_node(Volume.from_spacing(voxels), "cube"))
    return np.array([22.0, 7.0, 15.0])


def test_a_slice_shows_the_volume_and_a_click_places_a_point_there(app):
    centre = show_cube()
    points = nodes.points_to_node([], "points")
    views.jump_to(centre)
    red = app.view("Red")
    x, y = red.pixel_of(centre)
    assert red.image()[y, x].min() > 200
    assert red.image()[y, red.size[0] - x].max() < 50
    views.place_points(points)
    red.click(centre)
    np.testing.assert_allclose(nodes.points_from_node(points), [centre], atol=0.3)


def test_a_custom_layout_survives_saving_and_is_in_the_screenshot(app, tmp_path):
    show_cube()
    views.use_layout(7401, LAYOUT)
    series = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLPlotSeriesNode", "square")
    table = nodes.table_to_node(["x", "y"], [(x, x * x) for x in range(5)], "table")
    series.SetAndObserveTableNodeID(table.GetID())
    series.SetYColumnName("y")
    series.SetColor(0, 1, 0)
    chart = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLPlotChartNode")
    chart.AddAndObservePlotSeriesNodeID(series.GetID())
    app.view("ProbePlot").node.SetPlotChartNodeID(chart.GetID())
    app.save_and_reopen(tmp_path)
    assert slicer.app.layoutManager().layout == 7401
    app.screenshot(tmp_path / "window.png", size=(900, 500))
    colours = np.asarray(Image.open(tmp_path / "window.png").convert("RGB")).reshape(-1, 3)
    assert (colours == (0, 255, 0)).all(axis=1).any()
    assert (colours == app.view("Probe").image()[5, 5]).all(axis=1).any()


def test_a_table_is_shown_in_a_table_view(app):
    views.show_table(nodes.table_to_node(["name", "n"], [("a", 1.5), ("b", None)], "table"))
    view = slicer.app.layoutManager().tableWidget(0).tableView()
    assert app.rows(view)[0] == ["a", "1.5"]


def test_keys_reach_shortcuts_then_filters_then_the_interactor(app):
    got = []

    class Filter(qt.QObject):
        def eventFilter(self, watched, event):
            if event.type() == qt.QEvent.KeyPress and event.key() == qt.Qt.Key_F:
                got.append("filter")
                return True
            return False

    view = slicer.app.layoutManager().threeDWidget(0).threeDView()
    watcher, observers = Filter(), Observers()
    view.VTKWidget().installEventFilter(watcher)
    shortcut = qt.QShortcut(qt.QKeySequence("Ctrl+K"), slicer.util.mainWindow())
    shortcut.connect("activated()", lambda: got.append("shortcut"))
    observers.add(view.interactor(), "KeyPressEvent", lambda i, _: got.append(i.GetKeySym()))
    for keys in ("Ctrl+K", "f", "j", "PgUp"):
        app.view("1").press(keys)
    observers.clear()
    shortcut.deleteLater()
    view.VTKWidget().removeEventFilter(watcher)
    assert [key for key in got if key != "Control"] == ["shortcut", "filter", "j", "Prior"]


def test_dragging_turns_the_camera_unless_an_observer_swallows_the_press(app):
    view = slicer.app.layoutManager().threeDWidget(0).threeDView()
    observers = Observers()
    start = view.cameraNode().GetPosition()
    observers.add(view.interactor(), "LeftButtonPressEvent", lambda *event: True, priority=1.0)
    app.view("1").drag((50, 50), (120, 50))
    assert view.cameraNode().GetPosition() == start
    observers.clear()
    app.view("1").drag((50, 50), (120, 50))
    assert view.cameraNode().GetPosition() != start


def test_the_wheel_scrolls_a_slice(app):
    show_cube()
    red = app.view("Red")
    before = red.node.GetSliceOffset()
    red.wheel(3)
    assert abs(red.node.GetSliceOffset() - before) == 3
