"""Notifications: our own, and those of VTK objects."""

from collections.abc import Callable
from functools import wraps
from typing import Any


class Event:
    """Calls its listeners in the order in which they were connected."""

    def __init__(self) -> None:
        self._listeners: list[Callable[..., object]] = []

    def connect(self, listener: Callable[..., object]) -> None:
        self._listeners.append(listener)

    def disconnect(self, listener: Callable[..., object]) -> None:
        self._listeners = [other for other in self._listeners if other != listener]

    def emit(self, *arguments: Any) -> None:
        for listener in tuple(self._listeners):
            listener(*arguments)


class Observers:
    """VTK observers that are removed together."""

    def __init__(self) -> None:
        self._tags: list[tuple[Any, int]] = []

    def add(
        self, subject: Any, event: int | str, callback: Callable[..., object], priority: float = 0.0
    ) -> None:
        """Call `callback(caller, event)`.

        With a `priority` above 0, returning True keeps the event from later observers.
        """

        @wraps(callback)  # Keeps what vtk.calldata_type has noted on the callback.
        def observe(*arguments: Any) -> None:
            if (
                callback(*arguments) is True
                and priority > 0
                and (command := subject.GetCommand(tag))
            ):
                command.AbortFlagOn()

        tag = subject.AddObserver(event, observe, priority)
        self._tags.append((subject, tag))

    def remove(self, subject: Any) -> None:
        """Stop observing one object."""
        for observed, tag in self._tags:
            if observed is subject:
                subject.RemoveObserver(tag)
        self._tags = [entry for entry in self._tags if entry[0] is not subject]

    def clear(self) -> None:
        while self._tags:
            subject, tag = self._tags.pop()
            subject.RemoveObserver(tag)
