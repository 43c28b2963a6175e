"""A stand-in for the Slicer application, at least as strict as the real one.

The scene, logics and views are Slicer's own, from `slicer-core`; the widgets are Qt's own, seen
through PythonQt's rules. docs/testing.md says what this can and can't show.
"""

from pathlib import Path

ROOT = Path(__file__).parents[2]
