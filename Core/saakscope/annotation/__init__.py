"""Landmark registration, label transfer, and the grading of masks."""
