"""The CT values, in Hounsfield units, that tell air, wall and bone apart."""

AIR_VALUE = -1000.0
SOFT_VALUE = 40.0

SURE_AIR = -700.0
"""Below this a voxel is air in any scan. A thin septum can read as low as -550."""

WALL = -500.0
"""Halfway between air and mucosa, where a blurred wall truly lies."""

LOOSEST_AIR = -400.0
"""A slit narrower than the scanner's blur can read this high and still be open."""

BONE = 250.0

SOFT_TISSUE = "soft tissue"
AIR = "air"
BONE_TISSUE = "bone"
ROLES = (AIR, SOFT_TISSUE, BONE_TISSUE)
