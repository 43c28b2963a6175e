"""The film of a flight: the endoscope's view beside three CT slices that follow the tip."""

import errno
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from saakscope.endoscopy.anatomy import Anatomy
from saakscope.endoscopy.camera import Camera
from saakscope.endoscopy.optics import Optics
from saakscope.endoscopy.profile import Profile
from saakscope.endoscopy.proximity import WITHIN_MARGIN, proximity
from saakscope.endoscopy.route import BLOCKED, CROSSED, Route
from saakscope.endoscopy.scope import Track
from saakscope.endoscopy.slice_pictures import PLANES, font, slice_picture
from saakscope.errors import InputError
from saakscope.progress import Progress

VIEW_PIXELS = 528
FRAMES_PER_SECOND = 20
DEFAULT_SPEED = 8.0
"""Millimetres a second."""

MAX_SECONDS = 600
DISCLAIMER = "Research use, not for navigation"

_SLICE_SIZE = (272, VIEW_PIXELS // 3)
_FRAME_SIZE = (VIEW_PIXELS + _SLICE_SIZE[0], VIEW_PIXELS + 48)
_LAST_FRAME_SECONDS = 1
_WHITE, _GREY, _AMBER, _RED = (235, 235, 235), (150, 150, 150), (245, 166, 35), (255, 90, 80)


def frame_distances(route: Route, speed: float) -> np.ndarray:
    """How far along the route each frame is."""
    if not speed > 0 or route.length / speed > MAX_SECONDS:
        raise InputError(f"the speed must be above 0 and end the film within {MAX_SECONDS} s")
    return np.linspace(0, route.length, round(route.length / speed * FRAMES_PER_SECOND) + 2)


def film_frames(
    anatomy: Anatomy,
    route: Route,
    profile: Profile,
    camera: Camera,
    optics: Optics,
    speed: float,
    margin: float,
    progress: Progress,
) -> Iterator[Image.Image]:
    """Yield every frame, and the last one for a while."""
    track = Track(route.points)
    places = frame_distances(route, speed)
    for number, along in enumerate(places):
        progress(number / len(places), "Rendering the film")
        pose = track.pose_at(along)
        frame = Image.new("RGB", _FRAME_SIZE)
        frame.paste(Image.fromarray(camera.picture(pose, optics)))
        for row, plane in enumerate(PLANES):
            picture = slice_picture(anatomy.ct, pose.position, plane, _SLICE_SIZE)
            frame.paste(picture, (VIEW_PIXELS, row * _SLICE_SIZE[1]))
        near = proximity(anatomy, pose.position, margin)
        radius = np.interp(along, profile.distance, profile.clearance)
        progress_text = f"{along:.0f} of {route.length:.0f} mm; clearance {radius:.1f} mm"
        pen, top, right = ImageDraw.Draw(frame), VIEW_PIXELS + 5, _FRAME_SIZE[0] - 8
        pen.text((8, top), progress_text, _WHITE, font(15))
        pen.text(
            (8, top + 21), near.text, _RED if near.state == WITHIN_MARGIN else _WHITE, font(15)
        )
        pen.text((right, top), *_state(route, along), font(15), "ra")
        pen.text((right, top + 23), DISCLAIMER, _GREY, font(13), "ra")
        yield frame
    yield from [frame] * (_LAST_FRAME_SECONDS * FRAMES_PER_SECOND)


def _state(route: Route, along: float) -> tuple[str, tuple[int, int, int]]:
    for stretch in route.stretches:
        if stretch.kind == BLOCKED and along > route.length - 5:
            return f"Blocked by {stretch.length:.1f} mm of {stretch.through}", _RED
        if stretch.kind != BLOCKED and stretch.start - 1 <= along <= stretch.end + 1:
            if stretch.kind == CROSSED:
                return f"Crossing {stretch.length:.1f} mm of soft tissue", _RED
            return f"Uncertain here: peak {stretch.peak:.0f} HU", _AMBER
    return f"Route: {route.status}", _WHITE


def encode(path: Path, frames: Iterable[Image.Image]) -> None:
    """Write H.264 that browsers and slide programs play."""
    import imageio_ffmpeg

    width, height = _FRAME_SIZE
    source = f"-f rawvideo -pix_fmt rgb24 -s {width}x{height} -r {FRAMES_PER_SECOND} -i -"
    film = "-c:v libx264 -preset veryfast -crf 20 -pix_fmt yuv420p -movflags +faststart"
    # imageio's own writer would not tell us of a full disk.
    command = [imageio_ffmpeg.get_ffmpeg_exe(), "-v", "fatal", "-y", *source.split(), *film.split()]
    with subprocess.Popen(
        [*command, "-xerror", str(path.absolute())], stdin=subprocess.PIPE, stderr=subprocess.PIPE
    ) as encoder:
        assert encoder.stdin
        with suppress(BrokenPipeError):
            for frame in frames:
                encoder.stdin.write(frame.tobytes())
        encoder.communicate()
    if encoder.returncode:
        raise OSError(errno.EIO, "the film could not be written; is the disk full?", path.name)
