"""Render the endoscope's view without a window.

Run as a module, this renders one picture and exits. VTK ends the whole process where it finds no
OpenGL, so `rendering_problem` tries it in another one first.
"""

import subprocess
import sys

import numpy as np

from saakscope.endoscopy.optics import Optics
from saakscope.endoscopy.scope import Pose
from saakscope.files.meshes import Mesh
from saakscope.volume import Array

NO_RENDERING = (
    "this machine can't render, so there is no film and no endoscope pictures; on Debian or Ubuntu "
    "install libegl1 and libgl1-mesa-dri (or libosmesa6), elsewhere a driver with OpenGL 3.2"
)
_TRIAL_SECONDS = 120


def rendering_problem() -> str | None:
    """None if this machine can render, otherwise what to tell the user."""
    try:
        trial = subprocess.run(
            [sys.executable, "-m", __name__],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_TRIAL_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        return NO_RENDERING
    return None if b"rendered" in trial.stdout else NO_RENDERING


class Camera:
    """Takes square pictures of one wall from inside. Use it in a `with` block."""

    def __init__(self, wall: Mesh, size: int) -> None:
        from vtkmodules.vtkCommonCore import vtkLogger
        from vtkmodules.vtkRenderingCore import vtkRenderer, vtkRenderWindow

        from saakscope.endoscopy.look import Eyepiece, wall_actor

        # VTK warns of each kind of window that it tries before one works.
        vtkLogger.SetStderrVerbosity(vtkLogger.VERBOSITY_OFF)
        self.size = size
        renderer = vtkRenderer()
        actor = wall_actor(wall.to_polydata())
        # The camera is always in air, where no back of a wall shows, and this saves a third.
        actor.GetProperty().BackfaceCullingOn()
        renderer.AddActor(actor)
        self._window = vtkRenderWindow()
        self._window.SetOffScreenRendering(True)
        self._window.SetMultiSamples(0)
        self._window.SetSize(size, size)
        self._window.AddRenderer(renderer)
        self._eyepiece = Eyepiece(renderer)

    def __enter__(self) -> "Camera":
        return self

    def __exit__(self, *_: object) -> None:
        self._window.Finalize()

    def picture(self, shaft: Pose, optics: Optics) -> Array:
        """RGB bytes, shape (size, size, 3), top row first."""
        from vtkmodules.util.numpy_support import vtk_to_numpy
        from vtkmodules.vtkCommonCore import vtkUnsignedCharArray

        self._eyepiece.show(shaft, optics)
        self._window.Render()
        pixels = vtkUnsignedCharArray()
        self._window.GetPixelData(0, 0, self.size - 1, self.size - 1, 1, pixels, 0)
        return np.array(vtk_to_numpy(pixels).reshape(self.size, self.size, 3)[::-1])


if __name__ == "__main__":
    corners = np.array([[-9, 5, -9], [9, 5, -9], [0, 5, 9]], np.float32)
    triangle = Mesh(corners, np.array([[0, 1, 2]]), np.array([[0, -1, 0]] * 3, np.float32))
    with Camera(triangle, 64) as camera:
        if camera.picture(Pose.upright(np.zeros(3), np.array([0.0, 1, 0])), Optics())[32, 32].any():
            print("rendered", flush=True)
