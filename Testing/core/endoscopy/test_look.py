import numpy as np
import pytest
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkFiltersSources import vtkCylinderSource, vtkSphereSource
from vtkmodules.vtkRenderingCore import vtkRenderer, vtkRenderWindow, vtkWindowToImageFilter

from saakscope.endoscopy.look import Eyepiece, wall_actor
from saakscope.endoscopy.optics import Optics
from saakscope.endoscopy.scope import Pose

WIDTH, HEIGHT = 120, 160
AHEAD = Pose.upright((0, 0, 0), (0, -1, 0))


@pytest.fixture(scope="module")
def window():
    window = vtkRenderWindow()
    window.SetOffScreenRendering(True)
    window.SetMultiSamples(0)
    window.SetSize(WIDTH, HEIGHT)
    yield window
    window.Finalize()


@pytest.fixture
def renderer(window):
    renderer = vtkRenderer()
    window.AddRenderer(renderer)
    yield renderer
    window.RemoveRenderer(renderer)


def picture(renderer, source, optics):
    source.Update()
    renderer.RemoveAllViewProps()
    renderer.AddActor(wall_actor(source.GetOutput()))
    eyepiece = Eyepiece(renderer)
    eyepiece.show(AHEAD, optics)
    renderer.ResetCameraClippingRange()  # As Slicer does behind our back.
    grab = vtkWindowToImageFilter(input=renderer.GetRenderWindow(), read_front_buffer=False)
    grab.Update()
    eyepiece.remove()
    pixels = vtk_to_numpy(grab.GetOutput().GetPointData().GetScalars())
    return pixels.reshape(HEIGHT, WIDTH, 3).mean(axis=2)


def tube(radius):
    return vtkCylinderSource(radius=radius, height=200, resolution=64, capping=False)


def ball(radius, centre=(0, 0, 0)):
    return vtkSphereSource(radius=radius, center=centre, theta_resolution=48, phi_resolution=48)


def test_the_wall_of_a_one_millimetre_passage_is_neither_clipped_nor_black(renderer):
    row = picture(renderer, tube(0.5), Optics())[HEIGHT // 2 + 15, 15:-15]
    assert row.min() > 40


def test_the_light_falls_off_and_can_be_turned_up(renderer):
    def level(radius, brightness=1.0):
        return np.median(picture(renderer, ball(radius), Optics(brightness=brightness))[50:110])

    assert level(12) > 1.5 * level(40)
    assert level(40, brightness=2) > 1.4 * level(40)


def test_a_wall_that_faces_the_light_glints(renderer):
    pixels = picture(renderer, ball(3, (0, -8, 0)), Optics())[60:100, 40:80]
    assert pixels.max() > np.median(pixels) + 60


def test_the_image_is_round_on_request(renderer):
    y, x = np.indices((HEIGHT, WIDTH)) + 0.5
    beyond = np.hypot(x - WIDTH / 2, y - HEIGHT / 2) > WIDTH / 2 + 2
    assert not picture(renderer, ball(10), Optics())[beyond].any()
    assert picture(renderer, ball(10), Optics(round_image=False))[beyond].min() > 40


@pytest.mark.parametrize("field", [60, 100])
def test_the_field_of_view_spans_the_shorter_side(renderer, field):
    column = picture(renderer, ball(5, (0, -20, 0)), Optics(field_of_view=field))[:, WIDTH // 2]
    expected = WIDTH * np.tan(np.arcsin(5 / 20)) / np.tan(np.radians(field / 2))
    assert np.count_nonzero(column) == pytest.approx(expected, abs=2)


def test_rendering_again_leaves_the_camera_alone(renderer, window):
    """In Slicer a changed camera asks for another render, which would never end."""
    Eyepiece(renderer).show(AHEAD, Optics())
    window.Render()
    changes = []
    renderer.GetActiveCamera().AddObserver("ModifiedEvent", lambda *_: changes.append(1))
    window.Render()
    assert not changes


def test_removing_the_eyepiece_gives_the_renderer_back(renderer):
    renderer.CreateLight()
    lights = list(renderer.GetLights())
    Eyepiece(renderer).remove()
    assert list(renderer.GetLights()) == lights
    assert not renderer.GetViewProps().GetNumberOfItems()
