"""The base of every module's logic: saved state, one job at a time, and the scene's life cycle."""

from collections.abc import Collection, Sequence
from typing import Any, Generic, TypeVar

import slicer
import vtk
from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic

from saakscope.errors import InputError
from SaakScopeLib.events import Event, Observers
from SaakScopeLib.install import ensure_packages
from SaakScopeLib.jobs import Finish, Job, Prepare
from SaakScopeLib.processes import Launcher
from SaakScopeLib.state import State

ModuleState = TypeVar("ModuleState", bound=State)


class ModuleLogic(ScriptedLoadableModuleLogic, Generic[ModuleState]):
    """Subclasses are named ``<Module>Logic`` and set `state_class`."""

    state_class: type[ModuleState]

    def __init__(self) -> None:
        super().__init__()
        self.changed = Event()
        """Emitted whenever a panel may have something else to show."""
        self.job_started = Event()
        self.job: Job | None = None
        self.launcher = Launcher()
        self.observers = Observers()
        """For subclasses; cleared when the scene closes."""
        self.state = self.state_class(self._state_node)
        self._node: Any = None
        self._watched: dict[str, tuple[int, ...]] = {}
        self._watching: dict[str, tuple[Any, Observers]] = {}
        self._own_observers = Observers()
        scene = slicer.mrmlScene
        self._own_observers.add(scene, scene.StartCloseEvent, lambda *event: self._let_go())
        self._imported = False
        self._own_observers.add(scene, scene.EndImportEvent, self._note_import)
        # Slicer makes a loaded scene's views only at the end of the batch, so come after that.
        self._own_observers.add(scene, scene.EndBatchProcessEvent, self._end_batch, priority=-1.0)
        self._own_observers.add(scene, scene.NodeRemovedEvent, self._announce)

    @property
    def busy(self) -> bool:
        return self.job is not None

    def load_example(self) -> object:
        """Put generated data into the scene, ready for the module's job."""
        raise NotImplementedError

    def forget(self) -> None:
        """The scene is closing or the module unloading: stop timers, drop nodes and caches."""

    def scene_loaded(self) -> None:
        """A saved scene has been read, and `state` holds its values."""

    def close(self) -> None:
        """Stop all work and all observing."""
        self._let_go()
        self._own_observers.clear()

    def watch(self, field: str, *events: int) -> None:
        """Emit `changed` on these events of whichever node a `NodeRef` field holds."""
        self._watched[field] = events
        self._follow_watched()

    def start_job(
        self,
        prepare: Prepare,
        finish: Finish,
        allowed: Collection[int] = (0,),
        extras: Sequence[str] = (),
    ) -> Job:
        """Start the command line. `finish` runs if it exits with one of the `allowed` statuses."""
        if self.job:
            raise InputError(_("A job is still running. Wait for it, or cancel it."))
        if self.state.problem:
            raise InputError(self.state.problem)
        ensure_packages(*extras)
        job = Job(finish, allowed)
        job.ended.connect(self._on_job_ended)
        job.start(prepare, self.launcher)
        self.job = job
        self.job_started.emit(job)
        self._announce()
        return job

    def _on_job_ended(self, job: Job) -> None:
        self.job = None
        self._announce()

    def _state_node(self) -> Any:
        if self._node is None or self._node.GetScene() is None:
            self._own_observers.remove(self._node)
            self._node = self.getParameterNode()
            self._own_observers.add(self._node, vtk.vtkCommand.ModifiedEvent, self._announce)
        return self._node

    def _let_go(self) -> None:
        if self.job:
            self.job.cancel()
        self.launcher.stand_down()
        self.observers.clear()
        while self._watching:
            self._watching.popitem()[1][1].clear()
        self.forget()

    def _note_import(self, *event: Any) -> None:
        self._imported = True

    def _end_batch(self, *event: Any) -> None:
        if self._imported:
            self._imported = False
            self.scene_loaded()
        self._announce()

    def _announce(self, *event: Any) -> None:
        # Half a scene is not worth showing; the end of the batch announces again.
        if not slicer.mrmlScene.IsBatchProcessing():
            self._follow_watched()
            self.changed.emit()

    def _follow_watched(self) -> None:
        for field, events in self._watched.items():
            node = getattr(self.state, field)
            before, observers = self._watching.get(field, (None, Observers()))
            if node is not before:
                observers.clear()
                for event in events if node else ():
                    observers.add(node, event, self._announce)
                self._watching[field] = node, observers
