"""The Segment Editor module without its effects: tests paint through its real logic."""

import slicer
from PySide6 import QtWidgets

from host.mrml_widgets import qMRMLWidget
from host.pythonqt import stand_in, unwrap, wrap
from host.scripted import ScriptedLoadableModuleWidget


@stand_in("Slicer/Modules/Loadable/Segmentations/Widgets/qMRMLSegmentEditorWidget.h")
class qMRMLSegmentEditorWidget(qMRMLWidget):
    def __init__(self):
        super().__init__()
        self._effect = ""
        self._logic = slicer.vtkSlicerSegmentEditorLogic()
        self._logic.SetMRMLApplicationLogic(slicer.app.applicationLogic())
        self._logic.SetMRMLScene(slicer.mrmlScene)
        self._logic.SetSegmentationHistory(slicer.vtkSegmentationHistory())

    def mrmlSegmentEditorNode(self):
        node = slicer.mrmlScene.GetSingletonNode("SegmentEditor", "vtkMRMLSegmentEditorNode")
        if node is None:
            node = slicer.vtkMRMLSegmentEditorNode()
            node.SetSingletonTag("SegmentEditor")
            slicer.mrmlScene.AddNode(node)
        self._logic.SetSegmentEditorNode(node)
        return node

    def segmentationNode(self):
        return self.mrmlSegmentEditorNode().GetSegmentationNode()

    def sourceVolumeNode(self):
        return self.mrmlSegmentEditorNode().GetSourceVolumeNode()

    def currentSegmentID(self):
        return self.mrmlSegmentEditorNode().GetSelectedSegmentID() or ""

    def setSegmentationNode(self, node):
        self.mrmlSegmentEditorNode()
        if node is not self.segmentationNode():
            self._effect = ""
        self._logic.SetSegmentationNode(node)

    def setSourceVolumeNode(self, node):
        self._logic.SetSourceVolumeNode(node)

    def setCurrentSegmentID(self, segment_id):
        self._logic.SetCurrentSegmentID(segment_id)

    def setActiveEffectByName(self, name):
        self._effect = name

    def _paint(self, segment_id, labelmap, erase):
        """Apply a brush stroke as the Paint and Erase effects do."""
        logic = self._logic
        logic.SetCurrentSegmentID(segment_id)
        assert logic.ResetModifierLabelmapToDefault(), "the Segment Editor can't paint here"
        stroke = slicer.vtkOrientedImageData()
        slicer.vtkOrientedImageDataResample.ResampleOrientedImageToReferenceOrientedImage(
            labelmap, logic.GetModifierLabelmap(), stroke
        )
        mode = logic.ModificationModeRemove if erase else logic.ModificationModeAdd
        logic.ModifySegmentByLabelmap(
            self.segmentationNode(), segment_id, stroke, mode, False, False
        )


class SegmentEditorWidget(ScriptedLoadableModuleWidget):
    """See Slicer/Modules/Scripted/SegmentEditor/SegmentEditor.py."""

    def setup(self):
        self.editor = wrap(qMRMLSegmentEditorWidget())
        unwrap(self.layout).addWidget(QtWidgets.QLabel("Slicer's Segment Editor"))
        unwrap(self.layout).addStretch()

    def enter(self):
        # The real one makes a segmentation when the scene has none.
        if not self.editor.segmentationNode():
            kind, scene = "vtkMRMLSegmentationNode", slicer.mrmlScene
            node = scene.GetFirstNodeByClass(kind) or scene.AddNewNodeByClass(kind)
            self.editor.setSegmentationNode(node)

    def exit(self):
        self.editor.setActiveEffectByName("")

    def cleanup(self):
        logic = unwrap(self.editor)._logic
        logic.SetSegmentEditorNode(None)
        logic.SetMRMLScene(None)
