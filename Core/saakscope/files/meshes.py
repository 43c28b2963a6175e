"""Triangle meshes, and writing them as STL, OBJ or glTF."""

import base64
import json
import struct
from dataclasses import dataclass
from typing import Any

import numpy as np

from saakscope.files.atomic import atomic_path
from saakscope.files.paths import PathLike, require_suffix
from saakscope.volume import Array

MESH_SUFFIXES = (".stl", ".obj", ".gltf", ".glb")

_TO_LPS = np.diag([-1.0, -1.0, 1.0])
# glTF is in metres, with +Y up and the front of a model facing +Z.
_TO_GLTF = np.array([[-1.0, 0, 0], [0, 0, 1], [0, 1, 0]])
# Slicer reads the frame from these words, and takes a file without them as LPS too.
_HEADER = "SaakScope wall in millimetres. SPACE=LPS"


@dataclass(frozen=True, eq=False)
class Mesh:
    """RAS points (n, 3), triangles as indices into them (m, 3), and unit normals (n, 3)."""

    points: Array
    triangles: Array
    normals: Array

    def with_triangles(self, triangles: Array) -> "Mesh":
        """Other triangles over the same points, without the points that they leave unused."""
        used = np.zeros(len(self.points), bool)
        used[triangles] = True
        renumbered = np.cumsum(used, dtype=np.int32) - 1
        return Mesh(self.points[used], renumbered[triangles], self.normals[used])

    def to_polydata(self) -> Any:
        """A `vtkPolyData` with its own copy of the arrays."""
        from vtkmodules.util.numpy_support import numpy_to_vtk, numpy_to_vtkIdTypeArray
        from vtkmodules.vtkCommonCore import vtkPoints
        from vtkmodules.vtkCommonDataModel import vtkCellArray, vtkPolyData

        points, cells, data = vtkPoints(), vtkCellArray(), vtkPolyData()
        points.SetData(numpy_to_vtk(self.points, deep=True))
        cells.SetData(
            3, numpy_to_vtkIdTypeArray(self.triangles.astype(np.int64).ravel(), deep=True)
        )
        normals = numpy_to_vtk(self.normals, deep=True)
        normals.SetName("Normals")
        data.SetPoints(points)
        data.SetPolys(cells)
        data.GetPointData().SetNormals(normals)
        return data


def write_mesh(path: PathLike, mesh: Mesh, colour: tuple[float, ...] = (0.8, 0.8, 0.8)) -> None:
    """Write the format that the extension names. Only glTF keeps the colour."""
    suffix = require_suffix(path, MESH_SUFFIXES)
    if suffix in (".gltf", ".glb"):
        content = _gltf(mesh, colour, binary=suffix == ".glb")
    else:
        lps = Mesh(mesh.points @ _TO_LPS, mesh.triangles, mesh.normals @ _TO_LPS)
        content = _stl(lps) if suffix == ".stl" else _obj(lps)
    with atomic_path(path) as scratch:
        scratch.write_bytes(content)


# VTK's writers report a full disk only in their log, and its glTF writer needs a render window.
def _stl(mesh: Mesh) -> bytes:
    facets = np.zeros(len(mesh.triangles), [("vectors", "<f4", (4, 3)), ("spare", "<u2")])
    corners = mesh.points.astype(np.float32)[mesh.triangles]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    facets["vectors"][:, 0] = normals / np.maximum(np.linalg.norm(normals, axis=1)[:, None], 1e-20)
    facets["vectors"][:, 1:] = corners
    return struct.pack("<80sI", _HEADER.encode().ljust(80), len(facets)) + facets.tobytes()


def _obj(mesh: Mesh) -> bytes:
    parts = (
        ("v %.3f %.3f %.3f\n", mesh.points),
        ("vn %.3f %.3f %.3f\n", mesh.normals),
        ("f %d//%d %d//%d %d//%d\n", np.repeat(mesh.triangles + 1, 2, axis=1)),
    )
    body = "".join(line * len(rows) % tuple(rows.ravel().tolist()) for line, rows in parts)
    return f"# {_HEADER}\n{body}".encode()


def _gltf(mesh: Mesh, colour: tuple[float, ...], binary: bool) -> bytes:
    document: dict[str, Any] = {
        "asset": {"version": "2.0", "generator": "SaakScope; metres, +X left, +Y up, +Z anterior"},
        "scene": 0,
        "scenes": [{}],
    }
    data = _add_gltf_mesh(document, mesh, colour) if len(mesh.triangles) else b""
    if data and not binary:
        encoded = base64.b64encode(data).decode()
        document["buffers"][0]["uri"] = f"data:application/octet-stream;base64,{encoded}"
    text = json.dumps(document).encode()
    if not binary:
        return text
    text += b" " * (-len(text) % 4)
    chunks = struct.pack("<I4s", len(text), b"JSON") + text
    if data:
        chunks += struct.pack("<I4s", len(data), b"BIN") + data
    return struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks


def _add_gltf_mesh(document: dict[str, Any], mesh: Mesh, colour: tuple[float, ...]) -> bytes:
    float32, uint32 = 5126, 5125
    points = (mesh.points @ _TO_GLTF.T / 1000).astype("<f4")
    arrays = [points, (mesh.normals @ _TO_GLTF.T).astype("<f4"), mesh.triangles.astype("<u4")]
    offsets = np.cumsum([0, *(array.nbytes for array in arrays)]).tolist()
    vectors = {"componentType": float32, "count": len(points), "type": "VEC3"}
    surface = {"baseColorFactor": [*(part**2.2 for part in colour), 1.0], "metallicFactor": 0.0}
    primitive = {"attributes": {"POSITION": 0, "NORMAL": 1}, "indices": 2, "material": 0}
    document.update(
        scenes=[{"nodes": [0]}],
        nodes=[{"mesh": 0}],
        meshes=[{"primitives": [primitive]}],
        materials=[{"pbrMetallicRoughness": surface, "doubleSided": True}],
        buffers=[{"byteLength": offsets[-1]}],
        bufferViews=[
            {"buffer": 0, "byteOffset": offset, "byteLength": array.nbytes}
            for offset, array in zip(offsets, arrays, strict=False)
        ],
        accessors=[
            {
                "bufferView": 0,
                **vectors,
                "min": points.min(0).tolist(),
                "max": points.max(0).tolist(),
            },
            {"bufferView": 1, **vectors},
            {"bufferView": 2, "componentType": uint32, "count": arrays[2].size, "type": "SCALAR"},
        ],
    )
    return b"".join(array.tobytes() for array in arrays)
