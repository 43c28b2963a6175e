"""The host refuses what PythonQt on Qt 5.15 refuses."""

import functools

import ctk
import pytest
import qt
import slicer
import vtk

from host import faults

pytestmark = pytest.mark.usefixtures("app")


def test_a_property_hides_its_getter_but_not_its_setter():
    button = qt.QPushButton("before")
    button.setText("after")
    assert button.text == "after"
    assert button.isEnabled()
    with pytest.raises(TypeError):
        button.text()
    assert qt.QTableWidgetItem("cell").text() == "cell"


def test_a_cpp_object_takes_no_new_attribute_but_a_subclass_does():
    class Counter(qt.QLabel):
        pass

    with pytest.raises(AttributeError):
        qt.QLabel().count = 1
    counter = Counter()
    counter.count, counter.text = 1, "one"
    assert (counter.count, counter.property("text")) == (1, "one")


def test_wrapper_classes_are_flat():
    assert not isinstance(qt.QPushButton(), qt.QWidget)
    assert qt.QPushButton().inherits("QWidget")


def test_keyword_arguments_are_refused():
    with pytest.raises(TypeError):
        qt.QLabel(text="a")
    with pytest.raises(TypeError):
        qt.QVBoxLayout().addWidget(qt.QLabel(), stretch=1)


def test_enums_are_ints_and_flags_combine():
    assert qt.Qt.Checked == 2
    item = qt.QListWidgetItem()
    item.setFlags((item.flags() | qt.Qt.ItemIsEditable) & ~qt.Qt.ItemIsEnabled)
    assert item.flags() & qt.Qt.ItemIsEditable
    assert not item.flags() & qt.Qt.ItemIsEnabled
    label = qt.QLabel()
    label.alignment = qt.Qt.AlignRight | qt.Qt.AlignTop
    assert label.alignment == 0x22


@pytest.mark.parametrize(
    "name",
    [
        "qt.Qt.CheckState",
        "qt.QFormLayout().setRowVisible",
        "qt.QCheckBox().checkStateChanged",
        "qt.QProcess().startCommand",
        "qt.QHeaderView(qt.Qt.Horizontal).sortIndicatorClearable",
        "qt.QKeyCombination",
        "slicer.getNode",
        "slicer.vtkITKMorphologicalContourInterpolator",
        "slicer.packaging",
        "slicer.qMRMLNodeComboBox()._nodes",
    ],
)
def test_names_that_slicer_lacks_are_absent(name):
    with pytest.raises(AttributeError):
        eval(name)


def test_slots_get_as_many_arguments_as_they_declare_defaults_included():
    button, got = qt.QPushButton(), []
    button.clicked.connect(lambda: got.append("none"))
    button.clicked.connect(lambda item="default": got.append(item))
    button.clicked.connect(functools.partial(lambda *all: got.append(all), "bound"))
    button.click()
    assert got == ["none", False, ("bound", False)]


def test_a_disconnected_slot_is_not_called():
    slider, got = ctk.ctkSliderWidget(), []
    slider.connect("valueChanged(double)", got.append)
    slider.value = 3
    assert slider.disconnect("valueChanged(double)", got.append)
    slider.value = 4
    assert got == [3.0]


def test_a_wrong_signature_is_a_fault():
    with pytest.raises(AttributeError):
        qt.QSpinBox().connect("valueChanged(double)", print)
    assert "no signal" in faults.take()[0]


def test_an_exception_in_a_slot_or_an_observer_and_a_vtk_error_are_faults():
    button, subject = qt.QPushButton(), vtk.vtkObject()
    button.connect("clicked()", lambda: 1 / 0)
    subject.AddObserver("ModifiedEvent", lambda *event: [][0])
    button.click()
    subject.Modified()
    slicer.vtkSegmentation().AddSegment(None)
    slot, observer, error = faults.take()
    assert "ZeroDivisionError" in slot
    assert "IndexError" in observer
    assert "AddSegment" in error


def test_a_timer_without_a_parent_dies_with_its_last_reference(app):
    fired = []
    for name in ("dropped", "kept"):
        timer = qt.QTimer()
        timer.setSingleShot(True)
        timer.connect("timeout()", functools.partial(fired.append, name))
        timer.start(0)
    qt.QTimer.singleShot(0, lambda: fired.append("once"))
    app.wait(0.02)
    assert sorted(fired) == ["kept", "once"]


def test_a_dialog_that_nobody_answers_is_a_fault(app):
    app.answer(True)
    assert slicer.util.confirmOkCancelDisplay("First?")
    assert not slicer.util.confirmYesNoDisplay("Second?")
    assert "Second?" in faults.take()[0]


@pytest.mark.parametrize(
    ("inside", "complaint"),
    [
        ('<property name="textFormat"><enum>Qt::TextFormat::RichText</enum></property>', "scoped"),
        ('<property name="accessibleIdentifier"><string>a</string></property>', "no property"),
        ('<widget class="qMRMLSegmentsTableView" name="b"/>', "neither"),
    ],
)
def test_ui_files_must_suit_qt_5(tmp_path, inside, complaint):
    path = tmp_path / "form.ui"
    path.write_text(f'<ui version="4.0"><widget class="QLabel" name="a">{inside}</widget></ui>')
    with pytest.raises(ValueError, match=complaint):
        slicer.util.loadUI(str(path))


def test_a_shortcut_that_slicer_has_taken_is_a_fault(app):
    app.open("SaakSegment").shortcut("Ctrl+Right", print)
    with pytest.raises(AssertionError, match="taken already"):
        app.press("Ctrl+Right")
