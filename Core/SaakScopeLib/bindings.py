"""Keep a panel's widgets and the fields of its logic's state equal."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import slicer

from SaakScopeLib.events import Observers
from SaakScopeLib.state import Choice, State

NODE_SELECTOR = "qMRMLNodeComboBox"

_BOUND_PROPERTIES = {
    "ctkPathLineEdit": ("currentPath", "currentPathChanged(QString)"),
    "ctkSliderWidget": ("value", "valueChanged(double)"),
    "QAbstractButton": ("checked", "toggled(bool)"),
    "QAbstractSlider": ("value", "valueChanged(int)"),
    "QComboBox": ("currentIndex", "currentIndexChanged(int)"),
    "QDoubleSpinBox": ("value", "valueChanged(double)"),
    "QLineEdit": ("text", "textChanged(QString)"),
    "QSpinBox": ("value", "valueChanged(int)"),
    "QTabWidget": ("currentIndex", "currentChanged(int)"),
}


class Bindings:
    def __init__(self, state: State) -> None:
        self.showing = False
        self._state = state
        self._shows: list[Callable[[], None]] = []
        self._removals = 0
        self._observers = Observers()
        scene = slicer.mrmlScene
        self._observers.add(scene, scene.NodeAboutToBeRemovedEvent, lambda *_: self._count(1))
        self._observers.add(scene, scene.NodeRemovedEvent, lambda *_: self._count(-1))

    def add(self, widget: Any, field: str, chosen: Callable[[Any], object] | None = None) -> None:
        """Bind a widget. For a node selector, `chosen` hears of each node that the user picks."""
        if widget.inherits(NODE_SELECTOR):
            self._add_selector(widget, field, chosen)
            return
        name, signal = next(
            bound for kind, bound in _BOUND_PROPERTIES.items() if widget.inherits(kind)
        )
        declared = inspect.getattr_static(self._state, field)
        items = declared.items if isinstance(declared, Choice) else ()

        def show() -> None:
            value = getattr(self._state, field)
            shown = items.index(value) if items else value
            # Rewriting an equal text would move the cursor of someone typing.
            if getattr(widget, name) != shown:
                setattr(widget, name, shown)

        widget.connect(signal, lambda shown: self._store(field, items[shown] if items else shown))
        if widget.inherits("ctkPathLineEdit"):  # It doesn't report an emptied path as a change.
            widget.connect(
                "validInputChanged(bool)", lambda: self._store(field, widget.currentPath)
            )
        self._shows.append(show)

    @contextmanager
    def shown(self) -> Iterator[None]:
        """Update the widgets. Until the block ends, none of them writes back."""
        self.showing = True
        try:
            for show in self._shows:
                show()
            yield
        finally:
            self.showing = False

    def close(self) -> None:
        self._observers.clear()

    @property
    def _by_user(self) -> bool:
        # Selectors move by themselves while a scene closes or loads, and from a node that is
        # being deleted to its neighbour. They report `setCurrentNode` as a pick, too.
        automatic = self.showing or self._removals or slicer.mrmlScene.IsBatchProcessing()
        return not (automatic or self._state.problem)

    def _add_selector(
        self, selector: Any, field: str, chosen: Callable[[Any], object] | None
    ) -> None:
        def show() -> None:
            if selector.currentNode() is not (node := getattr(self._state, field)):
                selector.setCurrentNode(node)

        if getattr(self._state, field) is None:
            self._store(field, selector.currentNode())
        selector.connect("currentNodeChanged(vtkMRMLNode*)", lambda node: self._store(field, node))
        if chosen:
            selector.connect(
                "nodeActivated(vtkMRMLNode*)", lambda node: self._by_user and chosen(node)
            )
        self._shows.append(show)

    def _store(self, field: str, value: Any) -> None:
        if self._by_user:
            setattr(self._state, field, value)

    def _count(self, removals: int) -> None:
        self._removals += removals
