"""Segmentation from a few drawn slices, from labelled scans, or with a shape model."""
