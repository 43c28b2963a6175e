"""The base of the objects that the module's logic is made of."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import slicer

from SaakScopeLib.nodes import new_node

if TYPE_CHECKING:
    from VirtualEndoscopyLib.logic import VirtualEndoscopyLogic


class Part:
    """Parts reach each other through `logic`, and hang their work on its events."""

    def __init__(self, logic: VirtualEndoscopyLogic) -> None:
        self.logic = logic
        self.state = logic.state

    def own_node(self, field: str, class_name: str, name: str) -> Any:
        """The node that a field of the state names; made anew if the user has deleted it."""
        if getattr(self.state, field) is None:
            setattr(self.state, field, new_node(class_name, name))
        return getattr(self.state, field)

    def remove_nodes(self, *fields: str) -> None:
        for field in fields:
            if node := getattr(self.state, field):
                slicer.mrmlScene.RemoveNode(node)
