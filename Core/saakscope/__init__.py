"""Few-slice segmentation, virtual endoscopy and annotation quality control for 3D scans.

For research and teaching; not a medical device. Nothing heavy is imported here, so that the
command line answers at once and Slicer can load its modules with nothing installed.
"""

__version__ = "0.1.0"
