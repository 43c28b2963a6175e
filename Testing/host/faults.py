"""What Slicer would only write to its log, collected so that it fails the test."""

import re
import sys
import traceback
from contextlib import contextmanager

import vtk

# Slicer logs this on loading any scene with an oblique slice view, and restores the view even so.
_SLICERS_OWN = "invalid orientation preset name: Reformat"

_found = []
_vtk_output = vtk.vtkStringOutputWindow()
_vtk_read = 0


def report(fault):
    """Note an exception or a sentence."""
    _found.append(fault if isinstance(fault, str) else "".join(traceback.format_exception(fault)))


def take():
    """All faults since the last call, VTK's errors among them."""
    global _vtk_read
    output = _vtk_output.GetOutput()
    errors = re.findall(r"^ERROR: .*?(?=^\w+: In |\Z)", output[_vtk_read:], re.DOTALL | re.M)
    _vtk_read = len(output)
    taken = [*_found, *(error for error in errors if _SLICERS_OWN not in error)]
    _found.clear()
    return taken


def raise_any():
    __tracebackhide__ = True
    if taken := take():
        raise AssertionError("Slicer would have logged:\n" + "\n".join(taken[:5]))


@contextmanager
def collecting():
    """Catch VTK's errors, and exceptions in observers, which reach `sys.excepthook`."""
    hook, window = sys.excepthook, vtk.vtkOutputWindow.GetInstance()
    sys.excepthook = lambda kind, error, trace: report(error)
    vtk.vtkOutputWindow.SetInstance(_vtk_output)
    try:
        yield
    finally:
        sys.excepthook = hook
        vtk.vtkOutputWindow.SetInstance(window)
