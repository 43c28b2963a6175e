"""The logic and the panel of SaakSegment."""
