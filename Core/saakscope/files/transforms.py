"""Linear MNI transform files (``.xfm``), which are in RAS millimetres."""

import re

import numpy as np

from saakscope.errors import InputError
from saakscope.files.paths import MEGABYTE, PathLike, read_text
from saakscope.volume import Array

_SIGNATURE = "MNI Transform File"


def read_xfm(path: PathLike) -> Array:
    """Read the 4 x 4 matrix of a file's linear transforms, applied in their order."""
    text = re.sub(r"[%#].*", "", read_text(path, MEGABYTE)).strip()
    start, *steps = re.split(r"Transform_Type\s*=", text)
    if start.strip() != _SIGNATURE or not steps:
        raise InputError(f"{path}: is not an MNI transform file")
    matrix = np.eye(4)
    for step in steps:
        if not step.lstrip().startswith("Linear"):
            raise InputError(f"{path}: only linear transforms can be read")
        try:
            numbers, _ = step.partition("Linear_Transform")[2].lstrip("= \t\n").split(";")
            linear = np.vstack([np.array(numbers.split(), float).reshape(3, 4), [0, 0, 0, 1]])
            if not np.all(np.abs(linear) < 1e9):
                raise ValueError(numbers)
            if re.search(r"Invert_Flag\s*=\s*True", step):
                linear = np.linalg.inv(linear)
        except ValueError as error:
            raise InputError(f"{path}: the matrix is cut short or not valid") from error
        matrix = linear @ matrix
    return matrix
