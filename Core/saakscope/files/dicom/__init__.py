"""Find a scan among DICOM files, and put its slices on a regular grid."""
