"""Measures in the panel, on a tube that narrows from 4 to 1.7 mm in radius, in a sleeve of bone."""

import re

import numpy as np
import pytest
import qt
import slicer

from saakscope.endoscopy.planner import plan_route
from saakscope.endoscopy.preparation import prepare
from saakscope.phantoms.shapes import coverage
from saakscope.segmentation import Segment, Segmentation
from saakscope.volume import Volume
from SaakScopeLib.nodes import segmentation_to_node, volume_to_node
from VirtualEndoscopyLib.sections.flight import FlightSection
from VirtualEndoscopyLib.sections.settings import RiskSection

ENDS = [(0, 20, 0), (0, -20, 0)]
BONE_MM, ORBIT_MM = 7.0, 9.25


@pytest.fixture(scope="module")
def tube():
    z, y, x = np.ogrid[-14:14.1:0.5, -28:28.1:0.5, -14:14.1:0.5]
    radius, across = 4 - 2.3 * np.exp(-((y / 6) ** 2)), np.hypot(x, z)
    air = coverage(np.maximum(across - radius, np.abs(y) - 25), 0.5)
    values = -1000 * air + 500 * coverage(BONE_MM - across, 0.5)
    image = Volume.from_spacing(values.astype(np.float32), 0.5, (-14, -28, -14))
    labels = np.broadcast_to((x > ORBIT_MM) + 2 * (x < -12), image.shape).astype(np.uint8)
    names = ["Right orbit", "<b>cyst</b>", "carotid"]
    segments = [Segment(value, name, (1, 1, 0)) for value, name in enumerate(names, 1)]
    anatomy = prepare(image, around=ENDS)
    structures = Segmentation.from_labels(image.with_voxels(labels), segments)
    return image, structures, anatomy, plan_route(anatomy, ENDS)


@pytest.fixture
def panel(app, tube):
    image, _, anatomy, route = tube
    panel = app.open("VirtualEndoscopy")
    panel.logic.use_scan(volume_to_node(image, "tube"))
    panel.logic.show_case(anatomy, route)
    return panel


def numbers(label):
    return [float(number) for number in re.findall(r"\d+\.?\d*", label.text)]


def reds(model):
    colours = slicer.util.arrayFromModelPointData(model, "Colours").astype(int)
    return np.mean(colours[:, 0] > 4 * colours[:, 1])


def test_clearance_area_and_reach_match_the_tube(app, panel):
    ui = panel.section(FlightSection).ui

    def at_rest():
        app.wait_until(lambda: "cross-section" in ui.clearanceLabel.text, 10)
        return numbers(ui.clearanceLabel)

    app.enter(ui.positionSlider, 2.0)
    assert at_rest() == [pytest.approx(4, abs=0.2), pytest.approx(np.pi * 16, rel=0.05)]
    assert ui.reachLabel.text == "2.7 mm reaches, 4 mm reaches"
    app.click(ui.narrowestButton)
    assert panel.logic.scope.pose.position == pytest.approx([0, 0, 0], abs=1)
    assert at_rest() == [pytest.approx(1.7, abs=0.2), pytest.approx(np.pi * 1.7**2, abs=1)]
    app.enter(ui.positionSlider, 35.0)
    at_rest()
    assert ui.reachLabel.text == "2.7 mm reaches, 4 mm doesn't"


def test_the_plot_shows_clearance_with_its_range_and_narrowest_point(app, panel):
    view = slicer.mrmlScene.GetSingletonNode("Clearance", "vtkMRMLPlotViewNode")
    chart = view.GetPlotChartNode()
    low, high, middle, narrowest, scope = (
        slicer.util.arrayFromTableColumn(series.GetTableNode(), series.GetYColumnName())
        for series in map(chart.GetNthPlotSeriesNode, range(5))
    )
    assert (low < middle).all()
    assert (middle < high).all()
    assert narrowest == pytest.approx(1.7, abs=0.2)
    assert scope.max() > 4
    assert chart.GetTitle() == "Narrowest: 1.7 mm, 20 mm along"


def test_without_segments_at_risk_nothing_is_called_clear(panel):
    label = panel.section(FlightSection).ui.proximityLabel
    assert label.text.endswith("at risk: not assessed")
    assert numbers(label) == [pytest.approx(BONE_MM, abs=0.2)]
    assert "distance to bone" in panel.section(RiskSection).ui.legendLabel.text


def test_ticked_segments_are_measured_warned_of_and_colour_the_route(app, panel, tube):
    label, ui = panel.section(FlightSection).ui.proximityLabel, panel.section(RiskSection).ui
    node = segmentation_to_node(tube[1], "structures")
    node.GetDisplayNode().SetAllSegmentsVisibility(False)
    app.choose(ui.riskSelector, node)
    assert numbers(label) == pytest.approx([BONE_MM, ORBIT_MM], abs=0.2)
    assert "Empty, so not assessed: carotid" in ui.legendLabel.text
    panel.logic.scope.seek(1)
    assert reds(panel.logic.models.route) == reds(panel.logic.trace.node) == 0
    assert not label.styleSheet

    app.enter(ui.marginBox, 10.0)
    assert "Right orbit" in label.text
    assert "within the 10 mm margin" in label.text
    assert label.styleSheet
    assert reds(panel.logic.models.route) == reds(panel.logic.trace.node) == 1

    for row in (0, 1):
        ui.riskList.item(row).setCheckState(qt.Qt.Checked if row else qt.Qt.Unchecked)
    assert "<b>cyst</b> 12." in label.text
    assert label.textFormat == qt.Qt.PlainText
    slicer.mrmlScene.RemoveNode(node)
    assert label.text.endswith("not assessed")
