"""The ride and the scope in hand, through the SlicerVR extension."""
