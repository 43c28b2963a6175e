"""PythonQt's rules over PySide6. Product code only ever sees the proxies made here.

See PythonQtClassInfo.cpp, PythonQtInstanceWrapper.cpp and PythonQtSignalReceiver.cpp.
"""

import enum
import json
import operator
import weakref
from functools import cache
from pathlib import Path
from types import SimpleNamespace

from PySide6 import QtCore, QtWidgets
from shiboken6 import Shiboken

from host import faults, signals

ONLY_IN_QT6 = {
    name: frozenset(names.split())
    for name, names in json.loads(Path(__file__).with_name("qt6_names.json").read_text()).items()
}
"""For each Qt class that PythonQt wraps, the names that PySide6 has and Slicer doesn't."""

STAND_INS = {}
"""Each stand-in class, with the headers that declare its names."""

REPLACED = {}
"""Functions that take the place of Qt's own, by (class name, method name)."""

_proxies = weakref.WeakValueDictionary()
_kept = []


def stand_in(*headers):
    """Mark a class as standing in for the one of its name in these headers."""

    def register(kind):
        STAND_INS[kind] = headers
        return kind

    return register


def stored_property(kind, name, default):
    """A Q_PROPERTY of a stand-in. Setting it calls the stand-in's `_on_<name>`, if any."""

    def write(self, value):
        if value != vars(self).get(f"_{name}", default):
            vars(self)[f"_{name}"] = value
            getattr(self, f"_on_{name}", lambda: None)()

    return QtCore.Property(kind, lambda self: vars(self).get(f"_{name}", default), write)


class EnumValue(int):
    """An int, as in PythonQt, that remembers which enum PySide6 wants back."""

    def __new__(cls, member):
        value = super().__new__(cls, member.value)
        value.member = member
        return value

    def _combined(self, other, combine):
        number = combine(int(self), int(other))
        flags = isinstance(self.member, enum.Flag) and isinstance(other, int)
        return EnumValue(type(self.member)(number)) if flags else number

    def __or__(self, other):
        return self._combined(other, operator.or_)

    def __and__(self, other):
        return self._combined(other, operator.and_)


def unwrap(value):
    if isinstance(value, Proxy):
        return value._q
    if isinstance(value, EnumValue):
        return value.member
    if isinstance(value, Wrapper):
        return value._qt
    return [unwrap(item) for item in value] if type(value) in (list, tuple) else value


def wrap(value):
    """What PythonQt would hand to Python for a PySide6 value."""
    if isinstance(value, enum.Enum):
        return EnumValue(value)
    if type(value) in (list, tuple):
        return tuple(map(wrap, value))
    if not isinstance(value, Shiboken.Object):
        return value
    if (proxy := _proxies.get(id(value))) is None:
        proxy = object.__new__(wrapper_of(type(value)))
        proxy._adopt(value)
    return proxy


def check_name(kind, name):
    """Raise AttributeError unless Slicer's class has the name that PySide6's has."""
    for base in kind.__mro__:
        if name.startswith("_") or name in ONLY_IN_QT6.get(base.__name__, ()):
            raise AttributeError(f"{kind.__name__} has no attribute named '{name}' in PythonQt")
        if name in vars(base):
            return


def find_property(target, name):
    if not isinstance(target, QtCore.QObject):
        return None
    meta, kind = target.metaObject(), type(target)
    index = meta.indexOfProperty("objectName" if name == "name" else name)
    if index < 0 or (kind, name) == (QtCore.QTimer, "singleShot"):
        return None
    if any(f".{name}" in ONLY_IN_QT6.get(base.__name__, ()) for base in kind.__mro__):
        return None
    return meta.property(index)


def _member(owner, kind, name):
    """A method, constant or nested class of a class or of its instance `owner`."""
    check_name(kind, name)
    replaced = (REPLACED.get((base.__name__, name)) for base in kind.__mro__)
    if function := next(filter(None, replaced), None):
        return lambda *arguments: wrap(function(owner, *map(unwrap, arguments)))
    member = getattr(owner, name)
    if isinstance(member, enum.EnumType):
        raise AttributeError(f"write {kind.__name__}.VALUE: PythonQt's enums are not scoped")
    if not callable(member) or isinstance(member, enum.Enum):
        return wrap(member)
    return lambda *arguments: wrap(member(*map(unwrap, arguments)))  # No keyword arguments.


class Wrapper(type):
    def __getattr__(cls, name):
        if name.startswith("_"):
            raise AttributeError(name)
        return _member(cls._qt, cls._qt, name)


class Proxy(metaclass=Wrapper):
    def __init__(self, *arguments):
        self._adopt(self._with_overrides()(*map(unwrap, arguments)))

    def _adopt(self, target):
        vars(self)["_q"] = target
        _proxies[id(target)] = self
        # Like PythonQt's, other objects without a parent die with their last reference.
        is_subclass = type(self).__bases__ != (Proxy,)
        if is_subclass or isinstance(target, QtWidgets.QWidget | QtWidgets.QLayout):
            _kept.append(self)

    def _with_overrides(self):
        """The Qt class, with the virtual methods that a Python subclass overrides."""

        def forward(name):
            return lambda _, *arguments: unwrap(getattr(self, name)(*map(wrap, arguments)))

        names = [name for name in dir(type(self)) if "event" in name.lower()]
        methods = {name: forward(name) for name in names if hasattr(self._qt, name)}
        return type(self._qt.__name__, (self._qt,), methods) if methods else self._qt

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        if found := find_property(self._q, name):  # It hides the getter of the same name.
            return wrap(self._q.property(found.name()))
        if isinstance(self._q, QtCore.QObject) and (
            name in {signature.split("(")[0] for signature in getattr(self._q, "_signals", ())}
            or isinstance(getattr(type(self._q), name, None), QtCore.Signal)
        ):
            return self._signal(name)
        return _member(self._q, type(self._q), name)

    def __setattr__(self, name, value):
        if found := find_property(self._q, name):
            if value is None or not self._q.setProperty(found.name(), unwrap(value)):
                raise AttributeError(f"Property '{name}' does not accept {value!r}")
        elif type(self).__bases__ == (Proxy,) or (name[0] != "_" and hasattr(self._q, name)):
            raise AttributeError(f"'{name}' can't be created or overwritten on a C++ object")
        else:
            vars(self)[name] = value

    def __eq__(self, other):
        return self is other or bool(self._q == unwrap(other))

    def __bool__(self):
        return Shiboken.isValid(self._q)

    def __hash__(self):
        return hash(self._q)

    def __repr__(self):
        return f"<PythonQt {self._q!r}>"

    def className(self):
        return type(self).__name__

    def connect(self, signature, slot):
        return signals.connect(self._q, self._known(signature), slot, wrap)

    def disconnect(self, signature, slot=None):
        return signals.disconnect(self._q, self._known(signature), slot)

    def _known(self, signature):
        """Slicer only prints a wrong signature; here it fails the test even if caught."""
        signature = signals.normalized(signature)
        try:
            check_name(type(self._q), signature.split("(")[0])
            signals.signatures(self._q)[signature]
        except (AttributeError, KeyError):
            faults.report(f"{self.className()} has no signal {signature}")
            raise AttributeError(f"{self.className()} has no signal {signature}") from None
        return signature

    def _signal(self, name):
        check_name(type(self._q), name)
        fullest = max((s for s in signals.signatures(self._q) if s.startswith(f"{name}(")), key=len)
        return SimpleNamespace(
            connect=lambda slot: self.connect(fullest, slot),
            disconnect=lambda slot=None: self.disconnect(fullest, slot),
        )


@cache
def wrapper_of(kind):
    """The class that product code sees. As in PythonQt, these don't inherit from each other."""
    return Wrapper(kind.__name__, (Proxy,), {"_qt": kind})
