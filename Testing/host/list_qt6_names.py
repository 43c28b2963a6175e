"""Write qt6_names.json: what PySide6 offers that PythonQt on Qt 5.15 doesn't.

Each class that both have lists the names (properties: with a leading dot) that only PySide6 has.
Run it after upgrading PySide6, with PyQt5 importable for Qt 5.15's meta-objects:

    python Testing/host/list_qt6_names.py PYTHONQT_SOURCE_FOLDER
"""

import enum
import json
import re
import subprocess
import sys
from pathlib import Path

_KITS = ("QtCore", "QtGui", "QtWidgets")
_UNUSED = re.compile("Q(Accessible|Cbor|Graphics|Json|OpenGL|StyleOption|Text[A-CF-Z]|Xml)")
# PythonQtStdDecorators.h, PythonQtInstanceWrapper.cpp and PythonQtClassWrapper.cpp
_EVERY_OBJECT = (
    "children className connect disconnect findChild findChildren inherits metaObject parent "
    "property setParent setProperty tr"
)


def classes_of(binding):
    modules = [__import__(f"{binding}.{kit}", fromlist=[kit]) for kit in _KITS]
    found = {name: getattr(module, name) for module in modules for name in dir(module)}
    return {name: kind for name, kind in found.items() if isinstance(kind, type)}


def meta_names(meta):
    """Properties, then all else that Qt's meta-object system shows of a class."""
    enums = [meta.enumerator(i) for i in range(meta.enumeratorCount())]
    methods = [bytes(meta.method(i).name()).decode() for i in range(meta.methodCount())]
    keys = [found.key(i) for found in enums for i in range(found.keyCount())]
    return [meta.property(i).name() for i in range(meta.propertyCount())], methods + keys


def wrapped_names(source):
    """The methods and constants in each of PythonQt's generated wrappers."""
    names = {}
    for header in Path(source, "generated_cpp_515").glob("*/*.h"):
        pattern = r"^class PythonQtWrapper_(\w+) : (.*?)^};"
        for name, body in re.findall(pattern, header.read_text(), re.DOTALL | re.MULTILINE):
            methods = re.findall(rf"\b(?:static_{name}_|py_q_)?(\w+)\(", body)
            names[name] = {*methods, *re.findall(r"(\w+) = \w+::", body)}
    names["QObject"] |= set(_EVERY_OBJECT.split())
    return names


def own_names(kind):
    names = set(vars(kind))
    for member in (getattr(kind, name, None) for name in dir(kind)):
        if isinstance(member, enum.EnumType):
            names.discard(member.__name__)
            if member.__qualname__.startswith(f"{kind.__name__}."):
                names |= set(member.__members__)
    return {name for name in names if not name.startswith("_")} - {"staticMetaObject"}


def main(source):
    # Two versions of Qt can't share a process.
    qt5 = json.loads(subprocess.check_output([sys.executable, __file__, "--qt5"]))
    wrapped = wrapped_names(source)
    lines = []
    for name, kind in sorted(classes_of("PySide6").items()):
        if name not in wrapped or _UNUSED.match(name):
            continue
        properties, others = qt5.get(name, ([], []))
        known = set(others).union(*(wrapped.get(base.__name__, ()) for base in kind.__mro__))
        # Qt 6 moved names into bases of its own, such as QSinglePointEvent.
        new_bases = [base for base in kind.__mro__[:-2] if base.__name__ not in wrapped]
        offered = own_names(kind).union(*map(own_names, new_bases))
        known |= {*properties, *(f"{found}_" for found in known)}  # exec_ finds exec
        absent = sorted(offered - known)
        if meta := getattr(kind, "staticMetaObject", None):
            own = meta_names(meta)[0][meta.propertyOffset() :]
            absent += sorted(f".{found}" for found in set(own) - set(properties))
        lines.append(f' "{name}": "{" ".join(absent)}"')
    Path(__file__).with_name("qt6_names.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    if sys.argv[1] == "--qt5":
        metas = {n: getattr(k, "staticMetaObject", None) for n, k in classes_of("PyQt5").items()}
        print(json.dumps({name: meta_names(meta) for name, meta in metas.items() if meta}))
    else:
        main(sys.argv[1])
