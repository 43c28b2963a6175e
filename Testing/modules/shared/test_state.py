"""What the modules keep in the scene, and the widgets that are bound to it."""

import numpy as np
import pytest
import slicer

from saakscope.errors import InputError
from saakscope.segmentation import Segmentation
from saakscope.volume import Volume
from SaakScopeLib import nodes, views

BLOCK = Volume.from_spacing(np.ones((4, 4, 4), np.uint8))


def stored(name):
    node = slicer.mrmlScene.GetSingletonNode(name, "vtkMRMLScriptedModuleNode")
    parameters = {key: node.GetParameter(key) for key in node.GetParameterNames()}
    return parameters, node.GetNodeReferenceID("image"), node.GetNodeReferenceID("drawing")


@pytest.mark.parametrize("opened_first", [False, True])
@pytest.mark.parametrize("name", ["SaakSegment", "VirtualEndoscopy", "AnnotationQA"])
def test_a_later_releases_scene_is_explained_and_left_as_it_is(app, tmp_path, name, opened_first):
    views.show_volume(nodes.volume_to_node(BLOCK, "shown"))
    later = slicer.vtkMRMLScriptedModuleNode()
    later.SetSingletonTag(name)
    later.SetAttribute("ModuleName", name)
    for key, text in {"StateVersion": "2", "tab": "<new>", "lens": "[", "study": "7"}.items():
        later.SetParameter(key, text)
    later.SetNodeReferenceID("image", nodes.volume_to_node(BLOCK, "chosen").GetID())
    slicer.mrmlScene.AddNode(later)
    before = stored(name)
    scene = str(tmp_path / "later.mrb")
    assert slicer.util.saveScene(scene, {})
    app.close_scene()
    if opened_first:
        app.open(name)
    slicer.util.loadScene(scene, {})
    panel = app.open(name)
    assert "later release" in panel.problem_label.text
    assert panel.problem_label.visible
    assert not panel.parent.enabled
    with pytest.raises(InputError, match="later release"):
        panel.logic.load_example()
    app.save_and_reopen(tmp_path)
    assert stored(name) == before

    app.close_scene()
    assert panel.parent.enabled
    assert not panel.problem_label.visible


def test_a_deleted_node_is_not_replaced_by_its_neighbour(app):
    panel, labels = app.open("VirtualEndoscopy"), Segmentation.from_labels(BLOCK)
    for selector, field, make in (
        (panel.ui.segmentationSelector, "segmentation", nodes.segmentation_to_node),
        (panel.ui.imageSelector, "image", lambda _, name: nodes.volume_to_node(BLOCK, name)),
    ):
        chosen, other = make(labels, "this patient"), make(labels, "another patient")
        app.choose(selector, chosen)
        slicer.mrmlScene.RemoveNode(chosen)
        assert getattr(panel.logic.state, field) is selector.currentNode() is None
        app.choose(selector, other)
        assert getattr(panel.logic.state, field) is other


def test_a_choice_is_stored_by_its_value_and_a_wrong_one_is_refused(app):
    panel = app.open("SaakSegment")
    app.choose(panel.slices.ui.presetBox, "Nasal airway")
    assert stored("SaakSegment")[0]["preset"] == '"airway"'
    panel.logic.state.preset = "own"
    assert panel.slices.ui.presetBox.currentText == "My own segments"
    with pytest.raises(ValueError, match="preset must be one of"):
        panel.logic.state.preset = 2
