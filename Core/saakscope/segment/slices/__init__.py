"""The few-slice engine: a whole scan from the slices that a user drew."""
