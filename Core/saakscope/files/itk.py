"""Pass volumes to and from SimpleITK, whose world is LPS and whose first axis is the fastest."""

import numpy as np
import SimpleITK as sitk

from saakscope.volume import Volume

RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])
_REVERSED_AXES = [2, 1, 0, 3]


def from_itk(image: sitk.Image) -> Volume:
    """Copy a 3D SimpleITK image."""
    lps = np.eye(4)
    lps[:3, :3] = np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing()
    lps[:3, 3] = image.GetOrigin()
    return Volume(sitk.GetArrayFromImage(image), (RAS_TO_LPS @ lps)[:, _REVERSED_AXES])


def to_itk(volume: Volume) -> sitk.Image:
    """Copy a volume into a SimpleITK image; booleans become bytes, a fourth axis components."""
    voxels = volume.voxels.view(np.uint8) if volume.voxels.dtype == bool else volume.voxels
    lps = (RAS_TO_LPS @ volume.affine)[:, _REVERSED_AXES]
    spacing = volume.spacing[::-1]
    image = sitk.GetImageFromArray(voxels, isVector=voxels.ndim == 4)
    image.SetSpacing(spacing.tolist())
    image.SetDirection((lps[:3, :3] / spacing).ravel().tolist())
    image.SetOrigin(lps[:3, 3].tolist())
    return image
