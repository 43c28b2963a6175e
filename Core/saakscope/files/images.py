"""Read and write scalar 3D images."""

from pathlib import Path

import numpy as np
import SimpleITK as sitk

from saakscope.files.atomic import PathLike, atomic_path
from saakscope.files.itk import from_itk, to_itk
from saakscope.volume import Volume


def read_image(path: PathLike) -> Volume:
    """Read a NIfTI, NRRD, MetaImage or MINC file, or a DICOM folder."""
    if Path(path).is_dir():
        return from_itk(sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(path))))
    return from_itk(sitk.ReadImage(str(path)))


def write_image(path: PathLike, volume: Volume, compress: bool = False) -> None:
    """Write an image in the format that its extension names."""
    with atomic_path(path) as scratch:
        sitk.WriteImage(
            to_itk(volume.with_voxels(np.asarray(volume.voxels))), str(scratch), compress
        )
