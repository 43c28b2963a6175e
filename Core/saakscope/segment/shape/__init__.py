"""A kernel-PCA model of organ shape, fitted to a scan by its intensity distributions."""
