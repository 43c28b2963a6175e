"""The parts of the panel, top to bottom."""
