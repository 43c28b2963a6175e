"""The fits by name. Free of heavy imports, for the command line's help and the module's list."""

METHODS = {
    "adaptive": "rigid with few pairs, bending as far as more pairs justify",
    "rigid": "rotation and shift",
    "similarity": "rotation, shift and one scale",
    "affine": "any linear map",
    "thin-plate": "passes through every pair",
}
DEFAULT_METHOD = "adaptive"
