import numpy as np
import pytest
from scipy.spatial import cKDTree
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkIOGeometry import vtkGLTFReader, vtkOBJReader, vtkSTLReader

from saakscope.endoscopy.planner import plan_route
from saakscope.endoscopy.preparation import prepare
from saakscope.endoscopy.walls import bone_wall, contour, soft_tissue_wall
from saakscope.files.meshes import write_mesh
from saakscope.phantoms.head import generate_head


def open_edges(mesh):
    edges = np.sort(mesh.triangles[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2), axis=1)
    _, counts = np.unique(edges @ [2**32, 1], return_counts=True)
    return np.count_nonzero(counts % 2)


@pytest.fixture(scope="module")
def cave(block):
    """A closed ball of air, 5 mm in radius, that is off centre on every axis."""
    scan = block()
    away = np.sqrt((scan.r - 3) ** 2 + (scan.a - 7) ** 2 + (scan.s + 2) ** 2)
    return prepare(scan.fill(5 - away, -1000).image()).field


@pytest.mark.parametrize("step", [1, -1])
def test_a_wall_lies_between_voxels_and_faces_the_air(cave, step):
    wall = contour(cave.crop((slice(None, None, step), slice(None), slice(None))), -500)
    inwards = [3, 7, -2] - wall.points
    first, second, third = wall.points[wall.triangles.T]
    faces = np.cross(second - first, third - first)
    assert np.linalg.norm(inwards, axis=1) == pytest.approx(5, abs=0.12)
    assert np.all(np.sum(wall.normals * inwards, axis=1) > 4.7)
    assert np.all(np.sum(faces * inwards[wall.triangles[:, 0]], axis=1) >= 0)


def test_over_budget_a_wall_keeps_full_detail_by_the_route_and_gets_no_cracks(block):
    scan = block()
    for r, s in [(0, 0), *((r, s) for r in (-10, 10) for s in (-10, 10))]:
        scan.fill(np.minimum(3 - scan.from_axis(r, s), 21 - np.abs(scan.a)), -1000)
    anatomy = prepare(scan.image())
    route = plan_route(anatomy, [[0, 18, 0], [0, -5, 0]])
    full = soft_tissue_wall(anatomy, route)
    budget = len(full.triangles) // 2
    reduced = soft_tissue_wall(anatomy, route, budget=budget)
    near = cKDTree(route.points).query(full.points)[0] < 6
    error = cKDTree(reduced.points).query(full.points)[0]
    assert len(reduced.triangles) <= budget
    assert error[near].max() == 0
    assert error.max() < 2
    assert open_edges(reduced) == open_edges(full) == 0


def test_a_crossed_plug_gets_a_channel_for_the_camera_but_the_field_does_not(block, ends):
    anatomy = prepare(block().tube(3).plug(3).image())
    route = plan_route(anatomy, ends, cross=5)
    wall = soft_tissue_wall(anatomy, route)
    assert cKDTree(wall.points).query(route.points)[0].min() > 0.3
    assert not anatomy.in_air(route.points).all()


def test_the_face_is_left_out_unless_asked_for():
    head = generate_head(2)
    anatomy = prepare(head.image, around=head.points["right nostril"])

    def in_sight_from_the_front(mesh):
        # Down the middle one can see through the nostrils.
        rays = mesh.points[np.abs(mesh.points[:, 0]) > 15][::20, None] + np.arange(1.5, 60, 1)[
            :, None
        ] * [0, 1, 0]
        return np.count_nonzero(anatomy.field.sample(rays).max(axis=1) < -500)

    with_face = in_sight_from_the_front(soft_tissue_wall(anatomy, face=True))
    assert with_face > 1000
    assert in_sight_from_the_front(soft_tissue_wall(anatomy)) < with_face / 100


@pytest.mark.parametrize("suffix", [".stl", ".OBJ", ".gltf", ".glb"])
def test_another_reader_finds_the_wall_in_the_stated_frame(cave, tmp_path, suffix):
    wall = contour(cave, -500)
    write_mesh(path := tmp_path / f"wall{suffix}", wall)
    reader = {".stl": vtkSTLReader, ".OBJ": vtkOBJReader}.get(suffix, vtkGLTFReader)()
    reader.SetFileName(str(path))
    reader.Update()
    surface = reader.GetOutput()
    if suffix.startswith(".gl"):
        leaves = surface.NewIterator()
        leaves.InitTraversal()
        surface, centre, radius = leaves.GetCurrentDataObject(), [-0.003, -0.002, 0.007], 0.005
    else:
        centre, radius = [-3, -7, -2], 5
        assert b"SPACE=LPS" in path.read_bytes()[:80]
    points = vtk_to_numpy(surface.GetPoints().GetData())
    assert np.linalg.norm(points - centre, axis=1) == pytest.approx(radius, rel=0.03)
    assert surface.GetNumberOfCells() == pytest.approx(len(wall.triangles), abs=20)


def test_a_case_without_bone_gives_an_empty_mesh_file(block, tmp_path):
    write_mesh(path := tmp_path / "bone.stl", bone_wall(prepare(block().tube(3).image())))
    assert path.read_bytes()[80:] == bytes(4)


def test_a_thin_wall_beside_a_blanked_region_keeps_its_inner_side(block):
    scan = block().tube(3)
    image = scan.image(noise=15)
    image.voxels[scan.r > 4] = -1024
    anatomy = prepare(image)
    wall = soft_tissue_wall(anatomy).points
    side = wall[(np.abs(wall[:, 2]) < 0.5) & (wall[:, 0] > 0)]
    assert anatomy.blanked.voxels.any()
    assert np.histogram(side[:, 1], 20, (-20, 20))[0].all()
    assert side[:, 0].max() < 3.5
