"""Signals as PythonQt connects them: by signature, trimming arguments to the slot's count."""

import inspect

from PySide6.QtCore import SIGNAL, QMetaMethod, QMetaObject, QObject

from host import faults


def signatures(sender):
    """Each signal's C++ signature, with the one under which PySide6 knows it.

    A stand-in lists those with VTK arguments in `_signals`, beside the name of its own Signal.
    """
    meta = sender.metaObject()
    methods = [meta.method(i) for i in range(meta.methodCount())]
    own = [
        bytes(method.methodSignature()).decode()
        for method in methods
        if method.methodType() == QMetaMethod.MethodType.Signal
    ]
    found = {signature: signature for signature in own if not signature.startswith("_")}
    for signature, name in getattr(sender, "_signals", {}).items():
        found[signature] = next(other for other in own if other.startswith(f"{name}("))
    return found


def normalized(signature):
    return bytes(QMetaObject.normalizedSignature(signature.removeprefix("2")).data()).decode()


def connect(sender, signature, slot, wrap):
    count = _argument_count(slot)

    def call(*arguments):
        try:
            slot(*map(wrap, arguments[:count]))
        except Exception as error:
            faults.report(error)

    connection = QObject.connect(sender, SIGNAL(signatures(sender)[signature]), call)
    vars(sender).setdefault("_connections", []).append((signature, slot, connection))
    return True


def disconnect(sender, signature, slot):
    connections = vars(sender).get("_connections", [])
    matches = [entry for entry in connections if entry[0] == signature and slot in (None, entry[1])]
    for entry in matches:
        QObject.disconnect(entry[2])
        connections.remove(entry)
    return bool(matches)


def _argument_count(slot):
    """Defaults count, and only plain functions and methods are trimmed at all."""
    function = getattr(slot, "__func__", slot)
    if not inspect.isfunction(function) or function.__code__.co_flags & inspect.CO_VARARGS:
        return None
    return function.__code__.co_argcount - inspect.ismethod(slot)
