"""Packages are installed on first use, with consent, leaving Slicer's own as they are."""

import subprocess
import tomllib
from importlib import metadata
from pathlib import Path

import pytest
import slicer
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from host import ROOT
from SaakScopeLib import install

BUNDLED = {"numpy", "scipy", "simpleitk", "vtk", "pillow", "pydicom"}


@pytest.fixture
def pip(monkeypatch):
    """Pretend that scikit-learn is absent, and keep what pip would be given."""
    calls, version = [], metadata.version

    def lacking(name):
        if canonicalize_name(name) == "scikit-learn" and not calls:
            raise metadata.PackageNotFoundError(name)
        return version(name)

    monkeypatch.setattr(metadata, "version", lacking)
    monkeypatch.setattr(
        slicer.util, "pip_install", lambda args: calls.append((args, Path(args[1]).read_text()))
    )
    return calls


def test_the_first_click_asks_then_installs_with_all_else_held(app, pip):
    panel = app.open("SaakSegment")
    app.answer(True)
    app.click(panel.ui.exampleButton)
    assert "scikit-learn" in app.take_message()
    [(arguments, constraints)] = pip
    assert arguments[0] == "--constraint"
    assert arguments[2:] == ["--only-binary=:all:", "scikit-learn>=1.5"]
    assert {f"{name}=={metadata.version(name)}" for name in BUNDLED} <= set(constraints.split())
    assert "scikit-learn" not in constraints
    assert panel.logic.state.image


def test_declining_installs_nothing_and_says_what_is_needed(app, pip):
    panel = app.open("SaakSegment")
    app.answer(False)
    app.click(panel.ui.exampleButton)
    app.take_message()
    assert "This needs scikit-learn" in app.take_message()
    assert not pip
    assert not panel.logic.state.image


def test_a_failing_pip_is_reported(app, pip, monkeypatch):
    def fail(arguments):
        raise subprocess.CalledProcessError(1, arguments)

    monkeypatch.setattr(slicer.util, "pip_install", fail)
    app.answer(True)
    app.click(app.open("SaakSegment").ui.exampleButton)
    app.take_message()
    assert "Could not install scikit-learn" in app.take_message()


def test_a_click_while_pip_runs_starts_no_second_pip(app, pip, monkeypatch):
    panel, calls = app.open("SaakSegment"), []
    monkeypatch.setattr(
        slicer.util, "pip_install", lambda _: calls.append(app.click(panel.ui.exampleButton))
    )
    app.answer(True)
    install.ensure_packages()
    app.take_message()
    assert "still being installed" in app.take_message()
    assert len(calls) == 1


def test_the_list_equals_the_packages_dependencies_less_what_slicer_bundles():
    def parsed(lines):
        return {canonicalize_name(need.name): need.specifier for need in map(Requirement, lines)}

    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    wanted = {k: v for k, v in parsed(project["dependencies"]).items() if k not in BUNDLED}
    extras = [line for lines in install.EXTRAS.values() for line in lines]
    assert parsed([*install.REQUIRED, *extras]) == wanted
