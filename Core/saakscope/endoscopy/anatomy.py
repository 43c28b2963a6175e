"""A case made ready for flying: what routes, walls and distances are all computed from."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from saakscope.endoscopy.archive import reading_arrays, write_arrays
from saakscope.endoscopy.levels import LOOSEST_AIR, WALL
from saakscope.endoscopy.region import check_points
from saakscope.endoscopy.structures import Structure
from saakscope.errors import InputError
from saakscope.files.paths import PathLike
from saakscope.volume import Array, Box, Volume

_KIND = "anatomy"
_WHOLE = (slice(None),) * 3
_ROOM_FOR_A_ROUTE_MM = 12.0
_PRESUMED_AIR_VALUE = (WALL + LOOSEST_AIR) / 2


@dataclass(frozen=True, eq=False)
class Anatomy:
    """The part of a scan round a route, on a grid of about half a millimetre.

    Nothing about the wall between air and tissue is cached, so `field` may be edited in place.
    """

    field: Volume
    """Hounsfield units: the CT, reconciled with its segmentation."""
    skeleton: Structure
    """All bone, thin bone included; its mask is on the grid of `field`."""
    outside: Volume
    blanked: Volume
    ct: Volume
    """The same part of the scan as it was, for pictures."""
    scan: Volume
    """The grid of the whole scan, without its values, for numbering slices."""
    risks: tuple[Structure, ...] = ()
    warnings: tuple[str, ...] = ()
    presumed: Array | None = None
    """The voxels of `field` that are air only because an outline, as of a sinus, holds them."""

    def route_field(self) -> Volume:
        """The values that routes are planned and judged on, in which presumed air is doubtful."""
        if self.presumed is None:
            return self.field
        values = self.field.voxels.copy()
        values[self.presumed] = values[self.presumed].clip(_PRESUMED_AIR_VALUE)
        return self.field.with_voxels(values)

    @property
    def bone(self) -> Volume:
        return self.skeleton.mask

    def copy(self) -> Anatomy:
        """The same case with a field of its own to edit."""
        return replace(self, field=self.field.with_voxels(self.field.voxels.copy()))

    def with_risks(self, risks: Iterable[Structure]) -> Anatomy:
        """The same case with other segments at risk."""
        return replace(self, risks=tuple(risks))

    def covers(self, points: ArrayLike) -> bool:
        """Tell whether a route between these points has room here, or needs a new preparation."""
        offsets = _ROOM_FOR_A_ROUTE_MM * np.vstack([np.eye(3), -np.eye(3), np.zeros(3)])
        around = np.reshape(points, (-1, 1, 3)) + offsets
        return bool(np.all(self.ct.contains(around) | ~self.scan.contains(around)))

    def check_holds(self, points: ArrayLike) -> None:
        """Refuse points outside the scan or outside the part of it that was prepared."""
        given = np.reshape(np.asarray(points, float), (-1, 3))
        check_points(self.scan, given)
        if not self.ct.contains(given).all():
            raise InputError("a point is outside the prepared part of the scan; prepare it again")

    def in_air(self, points: ArrayLike) -> Array:
        """Tell for each RAS point whether it is on the grid and on the air's side of the wall."""
        return np.asarray((self.field.sample(points) < WALL) & self.field.contains(points))

    def protected(self, box: Box = _WHOLE) -> Array:
        """The voxels of ``field.voxels[box]`` that nothing may cut or cross."""
        protected = self.bone.voxels[box] | self.blanked.voxels[box]
        for risk in self.risks:
            protected |= risk.mask.resampled(self.field.crop(box), order=0).voxels
        return np.asarray(protected)

    def slices_of(self, points: Array) -> dict[str, tuple[int, int]]:
        """The first and last slice of the scan, counted from 0, that hold any of the points."""
        index = np.clip(np.rint(self.scan.to_index(points)), 0, np.array(self.scan.shape) - 1)
        return {
            self.scan.plane_name(axis): (int(index[:, axis].min()), int(index[:, axis].max()))
            for axis in range(3)
        }

    def save(self, path: PathLike) -> None:
        """Write everything to one file that loads quickly."""
        arrays = {
            "field": self.field.voxels,
            "field_affine": self.field.affine,
            "outside": self.outside.voxels,
            "blanked": self.blanked.voxels,
            "ct": self.ct.voxels,
            "ct_affine": self.ct.affine,
            "scan_shape": np.array(self.scan.shape),
            "scan_affine": self.scan.affine,
            "warnings": np.array(self.warnings, str),
            "names": np.array([each.name for each in (self.skeleton, *self.risks)], str),
        }
        if self.presumed is not None:
            arrays["presumed"] = self.presumed
        for number, each in enumerate((self.skeleton, *self.risks)):
            arrays[f"mask_{number}"] = each.mask.voxels
            arrays[f"mask_{number}_affine"] = each.mask.affine
            arrays[f"surface_{number}"] = each.surface
        write_arrays(path, _KIND, arrays)

    @classmethod
    def load(cls, path: PathLike) -> Anatomy:
        """Read what `save` wrote."""
        with reading_arrays(path, _KIND) as arrays:

            def volume(name: str) -> Volume:
                return Volume(arrays[name], arrays[f"{name}_affine"].reshape(4, 4))

            field = volume("field")
            skeleton, *risks = (
                Structure(str(name), volume(f"mask_{number}"), arrays[f"surface_{number}"])
                for number, name in enumerate(arrays["names"])
            )
            return cls(
                field,
                skeleton,
                field.with_voxels(arrays["outside"].reshape(field.shape)),
                field.with_voxels(arrays["blanked"].reshape(field.shape)),
                volume("ct"),
                grid_only(tuple(arrays["scan_shape"]), arrays["scan_affine"]),
                tuple(risks),
                tuple(map(str, arrays["warnings"])),
                arrays["presumed"].reshape(field.shape) > 0 if "presumed" in arrays else None,
            )


def grid_only(shape: tuple[int, ...], affine: Array) -> Volume:
    """A volume that takes no memory, for its geometry."""
    return Volume(np.broadcast_to(np.uint8(0), shape), affine)
