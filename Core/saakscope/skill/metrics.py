"""What a run says about the trainee, tool by tool and as a whole."""

from collections.abc import Callable, Iterable, Mapping
from statistics import fmean

import numpy as np

from saakscope.files.runs import Run, Track
from saakscope.skill.motion import measure_motion
from saakscope.volume import Array

Metrics = dict[str, float]

TIME = "time_s"
TITLES = {
    TIME: "Time (s)",
    "distance_mm": "Distance moved (mm)",
    "rotation_deg": "Rotation (degrees)",
    "economy": "Economy",
    "smoothness": "Smoothness",
    "idle_s": "Idle time (s)",
    "camera_uses": "Camera uses",
    "clutch_uses": "Clutch uses",
    "shaver_uses": "Shaver uses",
    "shaver_s": "Shaver time (s)",
    "shaver_stops": "Shaver stopped",
    "wall_contacts": "Wall contacts",
    "risk_s": "Inside risk margin (s)",
    "targets_seen": "Targets seen",
}
"""Every metric, in the order in which they are shown."""

_COUNTED = {
    "camera_uses": "camera",
    "clutch_uses": "clutch",
    "shaver_uses": "shaver",
    "shaver_stops": "shaver_stopped",
    "wall_contacts": "wall_contact",
}
_TIMED = {"shaver_s": "shaver", "risk_s": "in_margin"}
_BOUNCE_S = 0.15
_OVER_TOOLS: Mapping[str, Callable[[Iterable[float]], float]] = {
    "economy": fmean,
    "smoothness": fmean,
    "idle_s": fmean,
    "risk_s": max,
    "targets_seen": max,
}
"""How the tools' values make the run's. All others are summed."""


def tool_metrics(track: Track, route_mm: float | None = None) -> Metrics:
    """The metrics that this tool's columns allow. `route_mm` overrides the recorded length."""
    motion = measure_motion(track.time, track.positions, track.orientations)
    events = track.events
    found = {TIME: float(np.ptp(track.time)), **vars(motion)}
    if route_mm is None and "route_mm" in events:
        route_mm = events["route_mm"].max()
    if route_mm is not None:
        found["economy"] = min(route_mm / max(motion.distance_mm, 1e-9), 1.0)
    for name, column in _COUNTED.items():
        if column in events:
            found[name] = _count_episodes(track.time, events[column] > 0)
    for name, column in _TIMED.items():
        if column in events:
            found[name] = np.diff(track.time) @ (events[column][:-1] > 0)
    if "targets_seen" in events:
        found["targets_seen"] = events["targets_seen"].max()
    return {name: float(found[name]) for name in TITLES if found.get(name) is not None}


def run_metrics(run: Run, route_mm: float | None = None) -> tuple[Metrics, dict[str, Metrics]]:
    """The metrics of the whole run, which is what models see, and those of each tool."""
    tools = {tool: tool_metrics(track, route_mm) for tool, track in run.items()}
    whole = {}
    for name in TITLES:
        if values := [metrics[name] for metrics in tools.values() if name in metrics]:
            whole[name] = float(_OVER_TOOLS.get(name, sum)(values))
    whole[TIME] = float(np.ptp([track.time[[0, -1]] for track in run.values()]))
    if len(tools) > 1:
        for tool in sorted(tools):
            whole[f"distance_mm ({tool.casefold()})"] = tools[tool]["distance_mm"]
    return whole, tools


def metrics_table(whole: Metrics, tools: dict[str, Metrics]) -> tuple[list[str], list[list[str]]]:
    """For people: the headings of the value columns, and rows that each start with a title."""
    columns = [*tools.items(), *([("whole run", whole)] if len(tools) > 1 else [])]
    rows = [
        [title, *(_shown(metrics.get(name)) for _, metrics in columns)]
        for name, title in TITLES.items()
        if name in whole
    ]
    return [heading for heading, _ in columns], rows


def _shown(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:.0f}" if round(value, 2).is_integer() or abs(value) >= 1000 else f"{value:.2f}"


def _count_episodes(time: Array, on: Array) -> int:
    """Count the stretches in which a flag is on; a fast tracker sees bounces that a slow misses."""
    edges = np.diff(on.astype(np.int8), prepend=0)
    starts, ends = time[edges > 0], time[edges < 0]
    return len(starts) - int(np.sum(starts[1:] - ends[: len(starts[1:])] < _BOUNCE_S))
