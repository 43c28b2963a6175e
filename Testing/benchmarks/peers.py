"""The tools that we measure against. As a script: ``peers.py IMAGE DRAWN OUT`` (the speed case)."""

import os
import sys

import numpy as np
import SimpleITK as sitk
from skimage.feature import multiscale_basic_features
from sklearn.ensemble import RandomForestClassifier

TRAINING_VOXELS = 60_000
# With its thread pool, ITK crashes at exit once the contour interpolator has run.
os.environ.setdefault("ITK_GLOBAL_DEFAULT_THREADER", "Platform")


def fill_between_slices(drawn, spacing, axis):
    """Slicer's effect of that name: ITK's morphological contour interpolator."""
    import itk

    labels = itk.image_from_array(drawn.astype(np.int16))
    labels.SetSpacing(spacing[::-1].tolist())
    return itk.array_from_image(itk.morphological_contour_interpolator(labels, axis=2 - axis))


def grow_from_seeds(voxels, spacing, drawn, known):
    """Slicer's effect of that name: ITK's FastGrowCut, with unpainted voxels as background."""
    import itk

    background = drawn.max() + 1
    scaled = (voxels.astype(float) - voxels.min()) / np.ptp(voxels.astype(float)) * 4000
    image = itk.image_from_array(scaled.astype(np.int16))
    seeds = itk.image_from_array(np.where(known & (drawn == 0), background, drawn).astype(np.uint8))
    for each in (image, seeds):
        each.SetSpacing(spacing[::-1].tolist())
    grow = itk.FastGrowCut.New(image)
    grow.SetSeedImage(seeds)
    grow.Update()
    grown = itk.array_from_image(grow.GetOutput())
    return np.where(grown == background, 0, grown)


def filter_bank(voxels, sigma_min=1, sigma_max=8):
    features = multiscale_basic_features(
        voxels.astype(np.float32), sigma_min=sigma_min, sigma_max=sigma_max
    )
    return features.reshape(voxels.size, -1)


def filter_bank_forest(features, drawn, known, **tree_options):
    """A forest of ilastik's kind."""
    rows = np.random.default_rng(0).permutation(np.flatnonzero(known))[:TRAINING_VOXELS]
    forest = RandomForestClassifier(50, n_jobs=-1, random_state=0, **tree_options)
    return forest.fit(features[rows], drawn.ravel()[rows]).predict(features).reshape(drawn.shape)


def segment_speed_case(image_path, drawn_path, output_path):
    image = sitk.ReadImage(image_path)
    drawn = sitk.GetArrayFromImage(sitk.ReadImage(drawn_path))
    known = np.broadcast_to(drawn.any(axis=(1, 2), keepdims=True), drawn.shape)
    features = filter_bank(sitk.GetArrayFromImage(image), 0.5, 4)
    result = sitk.GetImageFromArray(filter_bank_forest(features, drawn, known, max_depth=10))
    result.CopyInformation(image)
    sitk.WriteImage(result, output_path)


if __name__ == "__main__":
    segment_speed_case(*sys.argv[1:])
