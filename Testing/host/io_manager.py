"""Loading and saving, by the same logics that Slicer's readers and writers call."""

from pathlib import Path

import slicer
from PySide6 import QtCore

from host.pythonqt import stand_in, stored_property, wrap

_CORE = "Slicer/Base/QTCore"


@stand_in(
    f"{_CORE}/qSlicerScriptedFileReader.h", f"{_CORE}/qSlicerFileReader.h", f"{_CORE}/qSlicerIO.h"
)
class qSlicerScriptedFileReader(QtCore.QObject):
    loadedNodes = stored_property("QStringList", "loadedNodes", [])

    def __init__(self, python_class):
        super().__init__()
        self._messages = slicer.vtkMRMLMessageCollection()
        self._python = python_class(wrap(self))

    def userMessages(self):
        return self._messages


@stand_in(f"{_CORE}/qSlicerCoreIOManager.h")
class qSlicerCoreIOManager(QtCore.QObject):
    def __init__(self):
        super().__init__()
        self._readers = {}

    def fileType(self, path):
        readers = self._readers.items()
        suited = (kind for kind, reader in readers if reader._python.canLoadFileConfidence(path))
        return next(suited, "NoFile")

    def loadNodes(self, file_type, properties, loaded, messages):
        path = properties["fileName"]
        if file_type == "SceneFile":
            return slicer.mrmlScene.ReadFromMRB(path, properties.get("clear", False), messages)
        if reader := self._readers.get(file_type):
            reader._messages = messages
            reader.setProperty("loadedNodes", [])
            reader._python.load(properties)
            nodes = [slicer.mrmlScene.GetNodeByID(node_id) for node_id in reader.loadedNodes]
        else:
            name = properties.get("name", Path(path).name.split(".")[0])
            nodes = [_READERS[file_type](path, name, properties)]
        for node in filter(None, nodes):
            loaded.AddItem(node)
        return any(nodes)

    def fileWriterFileType(self, node):
        return "NodeFile"

    def saveNodes(self, file_type, properties, messages):
        path = properties["fileName"]
        if file_type == "SceneFile":
            return slicer.mrmlScene.WriteToMRB(path, None, messages)
        node = slicer.mrmlScene.GetNodeByID(properties["nodeID"])
        node.AddDefaultStorageNode(path)
        node.GetStorageNode().SetFileName(path)
        return bool(node.GetStorageNode().WriteData(node))

    def _register(self, python_class):
        reader = qSlicerScriptedFileReader(python_class)
        self._readers[reader._python.fileType()] = reader


def _read_volume(path, name, properties):
    is_labels = bool(properties.get("labelmap"))
    node = slicer.modules.volumes.logic().AddArchetypeVolume(path, name, int(is_labels))
    if node and properties.get("show", True) and not is_labels:
        slicer.util.setSliceViewerLayers(background=node, fit=True)
    return node


_READERS = {
    "VolumeFile": _read_volume,
    "SegmentationFile": lambda path, name, _: (
        slicer.modules.segmentations.logic().LoadSegmentationFromFile(path, True, name)
    ),
    "MarkupsFile": lambda path, name, _: slicer.mrmlScene.GetNodeByID(
        slicer.modules.markups.logic().LoadMarkups(path, name)
    ),
    "ModelFile": lambda path, name, _: slicer.modules.models.logic().AddModel(path),
    "TableFile": lambda path, name, _: slicer.modules.tables.logic().AddTable(path, name),
    "TransformFile": lambda path, name, _: slicer.modules.transforms.logic().AddTransform(
        path, slicer.mrmlScene
    ),
}
