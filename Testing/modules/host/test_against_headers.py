"""Every name of every stand-in is one that PythonQt can reach in the real header."""

import importlib
import os
import pkgutil
import re
from pathlib import Path

import pytest
from PySide6.QtCore import Property, Signal

import host
from host.pythonqt import STAND_INS

for found in pkgutil.iter_modules(host.__path__):
    importlib.import_module(f"host.{found.name}")


def declarations(paths):
    """The headers' properties, the names that Python can call or read, and all their text."""
    folder = os.environ.get("SAAKSCOPE_SOURCES") or pytest.skip("SAAKSCOPE_SOURCES is not set")
    text = "\n".join(Path(folder, path).read_text(encoding="utf-8") for path in paths)
    text = re.sub(r"/\*.*?\*/|//[^\n]*", "", text, flags=re.DOTALL)
    properties = set(re.findall(r"Q_PROPERTY\s*\([^)]*?(\w+)\s+READ", text))
    sections = re.findall(
        r"^\s*(?:public (?:slots|Q_SLOTS)|signals|Q_SIGNALS):(.*?)(?=^\w[\w ]*:$|^};)",
        text,
        re.DOTALL | re.MULTILINE,
    )
    reachable = {
        *re.findall(r"Q_INVOKABLE[^(;]*?(\w+)\s*\(", text),
        *re.findall(r"(?:static_[A-Za-z]+_)?(\w+)\s*\(", " ".join(sections)),
        *re.findall(r"(\w+)\s*= 0x", text),
    }
    return properties, reachable - properties, text


@pytest.mark.parametrize("kind", STAND_INS, ids=lambda kind: kind.__name__)
def test_a_stand_in_offers_only_what_its_header_does(kind):
    properties, reachable, text = declarations(STAND_INS[kind])
    for name, member in vars(kind).items():
        if name.startswith("_") or hasattr(kind.__base__, name):
            continue
        if isinstance(member, Property):
            assert name in properties
        else:
            assert name in reachable, "a signal" if isinstance(member, Signal) else "a method"
    for signature in vars(kind).get("_signals", ()):
        name, argument = signature.rstrip(")").split("(")
        assert re.search(rf"{name}\({re.escape(argument)}", text)
