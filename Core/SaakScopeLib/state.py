"""A module's settings, kept in its parameter node so that they are saved with the scene."""

import json
from collections.abc import Callable, Iterable
from typing import Any, Generic, TypeVar

import slicer
from slicer.i18n import tr as _

from saakscope.errors import InputError

Stored = TypeVar("Stored")

_VERSION_KEY, _VERSION = "StateVersion", "1"


class State:
    """Subclasses declare their fields as `Value`, `Choice` and `NodeRef` class attributes."""

    def __init__(self, find_node: Callable[[], Any]) -> None:
        self._find_node = find_node

    @property
    def node(self) -> Any:
        """The vtkMRMLScriptedModuleNode behind the fields."""
        return self._find_node()

    @property
    def problem(self) -> str:
        """Why the scene's settings can't be used. The fields then keep their defaults."""
        if _is_readable(self.node):
            return ""
        return str(
            _(
                "This scene was saved by a later release of SaakScope, so this module leaves it as "
                "it is. Update SaakScope to go on with it, or close the scene."
            )
        )


def _is_readable(node: Any) -> bool:
    return node.GetParameter(_VERSION_KEY) in (_VERSION, "")


class _Field:
    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __set__(self, state: State, value: Any) -> None:
        node = state.node
        if _is_readable(node):
            with slicer.util.NodeModify(node):
                node.SetParameter(_VERSION_KEY, _VERSION)
                self._write(node, value)
        elif value != getattr(state, self.name):
            raise InputError(state.problem)

    def _write(self, node: Any, value: Any) -> None:
        raise NotImplementedError


class Value(_Field, Generic[Stored]):
    """Anything that JSON can hold. Reading gives a copy, so assign to change it."""

    def __init__(self, default: Stored) -> None:
        self._default = json.dumps(default)

    def __get__(self, state: State, owner: type | None = None) -> Stored:
        node = state.node
        text = node.GetParameter(self.name)
        value: Stored = json.loads(text if text and _is_readable(node) else self._default)
        return value

    def _write(self, node: Any, value: Stored) -> None:
        node.SetParameter(self.name, json.dumps(value))


class Choice(Value[Stored]):
    """One of a widget's items; by default the first. The value is stored, so items may move."""

    def __init__(self, items: Iterable[Stored]) -> None:
        self.items = tuple(items)
        super().__init__(self.items[0])

    def __set__(self, state: State, value: Any) -> None:
        if value not in self.items:
            raise ValueError(f"{self.name} must be one of {self.items}, not {value!r}")
        super().__set__(state, value)


class NodeRef(_Field):
    """A node of the scene, or None. It becomes None when that node is deleted."""

    def __get__(self, state: State, owner: type | None = None) -> Any:
        node = state.node
        return node.GetNodeReference(self.name) if _is_readable(node) else None

    def _write(self, node: Any, value: Any) -> None:
        node.SetNodeReferenceID(self.name, value.GetID() if value else None)
