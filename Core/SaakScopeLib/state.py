"""A module's settings, kept in its parameter node so that they are saved with the scene."""

import json
from collections.abc import Callable
from typing import Any, Generic, TypeVar

import slicer

Stored = TypeVar("Stored")

STATE_VERSION = 1


class State:
    """Subclasses declare their fields as `Value` and `NodeRef` class attributes."""

    def __init__(self, find_node: Callable[[], Any]) -> None:
        self._find_node = find_node

    @property
    def node(self) -> Any:
        """The vtkMRMLScriptedModuleNode behind the fields."""
        return self._find_node()


class _Field:
    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __set__(self, state: State, value: Any) -> None:
        node = state.node
        with slicer.util.NodeModify(node):
            node.SetParameter("StateVersion", str(STATE_VERSION))
            self._write(node, value)

    def _write(self, node: Any, value: Any) -> None:
        raise NotImplementedError


class Value(_Field, Generic[Stored]):
    """Anything that JSON can hold. Reading gives a copy, so assign to change it."""

    def __init__(self, default: Stored) -> None:
        self._default = json.dumps(default)

    def __get__(self, state: State, owner: type | None = None) -> Stored:
        value: Stored = json.loads(state.node.GetParameter(self.name) or self._default)
        return value

    def _write(self, node: Any, value: Stored) -> None:
        node.SetParameter(self.name, json.dumps(value))


class NodeRef(_Field):
    """A node of the scene, or None. It becomes None when that node is deleted."""

    def __get__(self, state: State, owner: type | None = None) -> Any:
        return state.node.GetNodeReference(self.name)

    def _write(self, node: Any, value: Any) -> None:
        node.SetNodeReferenceID(self.name, value.GetID() if value else None)
