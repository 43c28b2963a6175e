"""One field of Hounsfield values that honours both the CT and its segmentation.

The labels say what is there and the CT says where, within a voxel, the wall lies.
"""

from collections.abc import Mapping

import numpy as np

from saakscope.endoscopy import levels
from saakscope.endoscopy.grids import antialiased, local_maximum
from saakscope.endoscopy.levels import AIR, BONE_TISSUE, SOFT_TISSUE
from saakscope.endoscopy.roles import is_at_risk, is_declared_air, role_by_name, role_by_values
from saakscope.errors import InputError
from saakscope.segmentation import Segmentation
from saakscope.volume import Array, Volume, bounding_box

_AIR_TO_SOFT = (levels.AIR_VALUE, levels.WALL, levels.SOFT_VALUE)
_SOFT_TO_BONE = (levels.SOFT_VALUE, levels.BONE, 2 * levels.BONE - levels.SOFT_VALUE)
_NOT_AIR = "not air"
_REDRAWN_RIM_VOXELS = 1


def reconciled(ct: Volume, segmentation: Segmentation, roles: Mapping[str, str]) -> Volume:
    """The CT, corrected wherever a segment plainly contradicts it."""
    masks = _role_masks(segmentation.resampled(ct), roles, ct.voxels)
    values = ct.voxels.copy()
    bone = values >= levels.BONE
    added = _plain_conflicts(masks[BONE_TISSUE], bone)
    removed = _plain_conflicts(masks[SOFT_TISSUE], ~bone)
    _redraw(values, (bone | added) & ~removed, added | removed, _SOFT_TO_BONE, onto_soft=True)

    solid = masks[SOFT_TISSUE] | masks[BONE_TISSUE] | masks[_NOT_AIR]
    added = _plain_conflicts(solid, ct.voxels >= levels.WALL)
    removed = _plain_conflicts(masks[AIR], ct.voxels < levels.LOOSEST_AIR)
    tissue = ((ct.voxels >= levels.WALL) | added) & ~removed
    _redraw(values, tissue, added | removed, _AIR_TO_SOFT, onto_soft=False)
    return ct.with_voxels(values)


def presumed_air(
    ct: Volume, tissue: Volume, segmentation: Segmentation, roles: Mapping[str, str]
) -> Array:
    """Where `tissue` has more air than the CT, though the user called nothing there air."""
    opened = (ct.voxels >= levels.SURE_AIR) & (tissue.voxels < ct.voxels.clip(max=levels.WALL))
    for segment in segmentation.segments:
        if opened.any() and is_declared_air(segment.name, roles):
            declared = segmentation.mask(segment).voxels
            opened &= ~local_maximum(declared, _REDRAWN_RIM_VOXELS)
    return np.asarray(opened)


def from_labels_alone(segmentation: Segmentation, roles: Mapping[str, str]) -> Volume:
    """A stand-in CT. What is unlabelled is wall if any segment is air, and otherwise air."""
    masks = _role_masks(segmentation, roles, None)
    tissue = ~masks[AIR] if masks[AIR].any() else np.logical_or.reduce(list(masks.values()))
    values = np.interp(antialiased(tissue), (-1, 0, 1), _AIR_TO_SOFT).astype(np.float32)
    _redraw(values, masks[BONE_TISSUE], masks[BONE_TISSUE], _SOFT_TO_BONE, onto_soft=True)
    return segmentation.layers[0].with_voxels(values)


def _role_masks(
    segmentation: Segmentation, roles: Mapping[str, str], hounsfield: Array | None
) -> dict[str, Array]:
    shape = segmentation.layers[0].shape
    masks = {role: np.zeros(shape, bool) for role in (*levels.ROLES, _NOT_AIR)}
    for segment in segmentation.segments:
        mask = segmentation.mask(segment).voxels
        if not mask.any() or segment.name.casefold() == "background":
            continue
        role = role_by_name(segment.name, roles)
        if role is None and hounsfield is not None:
            # A turbinate or an orbit is mostly soft, yet the bone within it must stay.
            role = role_by_values(hounsfield[mask]).replace(SOFT_TISSUE, _NOT_AIR)
        if role is None and not is_at_risk(segment.name):
            raise InputError(
                f'without a CT there is no telling what "{segment.name}" is made of; '
                'name it "air", "soft tissue" or "bone", or give it that role'
            )
        masks[role or _NOT_AIR] |= mask
    # Where layers overlap, the more particular segment wins: an airway within a whole head.
    masks[SOFT_TISSUE] &= ~masks[BONE_TISSUE]
    for solid in (SOFT_TISSUE, BONE_TISSUE, _NOT_AIR):
        masks[solid] &= ~masks[AIR]
    return masks


def _plain_conflicts(labelled: Array, ct_agrees: Array) -> Array:
    """Labelled voxels that the CT contradicts, but for a rim of one voxel, which it knows best."""
    conflicts = labelled & ~ct_agrees
    plain = conflicts & ~local_maximum(labelled & ct_agrees)
    return np.asarray(conflicts & local_maximum(plain, 2))


def _redraw(
    values: Array, inside: Array, changed: Array, scale: tuple[float, ...], onto_soft: bool
) -> None:
    """Round the changed voxels, put the smooth outline of `inside` in place of the CT's."""
    if not changed.any():
        return
    box = bounding_box(changed, 6)
    near = local_maximum(changed[box])
    old = values[box][near]
    new = np.interp(antialiased(inside[box])[near], (-1, 0, 1), scale)
    # Neither outline may move the other: air stays air beside new bone, and bone beside new air.
    unconcerned = old < levels.SOFT_VALUE if onto_soft else old > levels.SOFT_VALUE
    same_side = (old >= scale[1]) == (new >= scale[1])
    values[box][near] = np.where(unconcerned & same_side, old, new)
