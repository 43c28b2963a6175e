"""What becomes of a case's nodes when it is closed."""

import slicer

from AnnotationQALib.state import CASE_NODES, AnnotationState


def remove_case(state: AnnotationState) -> None:
    """Remove the nodes with their display and storage nodes, which would pile up case by case."""
    state.task = ""
    for node in filter(None, [getattr(state, field) for field in CASE_NODES]):
        displays = [node.GetNthDisplayNode(i) for i in range(node.GetNumberOfDisplayNodes())]
        for doomed in (node, node.GetStorageNode(), *displays):
            if doomed and doomed.GetScene():
                slicer.mrmlScene.RemoveNode(doomed)


def set_aside(state: AnnotationState, *fields: str) -> None:
    """Leave work that could not be saved in the scene, as ordinary hidden nodes."""
    for field in fields:
        if node := getattr(state, field):
            setattr(state, field, None)
            node.SetName(slicer.mrmlScene.GenerateUniqueName(f"{node.GetName()} (unsaved)"))
            node.GetDisplayNode().SetVisibility(False)
