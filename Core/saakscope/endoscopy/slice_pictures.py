"""CT slices through a point, shown the way that radiologists view them."""

from functools import cache
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from saakscope.volume import Array, Volume

WINDOW = (-1000.0, 1000.0)
PLANES = {
    # The picture's right and up in RAS, and the letters at its left and right edges.
    "axial": ((-1, 0, 0), (0, 1, 0), "RL"),
    "coronal": ((-1, 0, 0), (0, 0, 1), "RL"),
    "sagittal": ((0, -1, 0), (0, 0, 1), "AP"),
}

_CROSSHAIR = (255, 214, 64)
_LETTERS = (140, 210, 255)


@cache
def font(size: int) -> Any:
    """Pillow's own typeface, which is the same on every machine."""
    return ImageFont.load_default(size)


def to_pixels(offsets: Array, plane: str, size: tuple[int, int], span: float) -> Array:
    """Where points, given from the centre of a `slice_picture`, fall in it."""
    right, up, _ = PLANES[plane]
    return np.column_stack([offsets @ right, -offsets @ up]) * size[1] / span + np.divide(size, 2)


def slice_picture(
    ct: Volume,
    point: Array,
    plane: str,
    size: tuple[int, int],
    span: float = 64.0,
    crosshair: bool = True,
) -> Image.Image:
    """One plane, `span` millimetres high, centred on a RAS point."""
    right, up, letters = PLANES[plane]
    width, height = size
    # Sampled at half the size, which is still finer than any CT.
    across, down = (
        (np.arange(count // 2) - (count // 2 - 1) / 2) * 2 * span / height for count in size
    )
    points = point + across[None, :, None] * right - down[:, None, None] * up
    grey = np.interp(ct.sample(points), WINDOW, (0, 255)) * ct.contains(points)
    picture = Image.fromarray(grey.astype(np.uint8)).resize(size, Image.Resampling.BILINEAR)
    picture = picture.convert("RGB")

    pen = ImageDraw.Draw(picture)
    x, y = width // 2, height // 2
    for dx, dy in ((1, 0), (-1, 0), (0, 1), (0, -1)) if crosshair else ():
        pen.line((x + 5 * dx, y + 5 * dy, x + 16 * dx, y + 16 * dy), _CROSSHAIR, 2)
    for place, text, anchor in (
        ((5, 4), plane, "lt"),
        ((5, y), letters[0], "lm"),
        ((width - 5, y), letters[1], "rm"),
    ):
        pen.text(place, text, _LETTERS, font(13), anchor, stroke_width=1, stroke_fill="black")
    pen.rectangle((0, 0, width - 1, height - 1), outline=(40, 40, 40))
    return picture
