"""Angles, speeds and scale.

All are measured in the picture's plane. They equal the body's own only for motion square to a
camera that stands still, and metres hold only at the distance where the scale was taken.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from core.analysis.edits import END
from core.analysis.excerpt import Excerpt
from core.analysis.settings import Settings
from core.analysis.view import Analysis
from core.errors import UserError, needs_joints
from core.poses import Floats, Ints
from core.skeleton import JOINTS


def _on_both_sides(shapes: dict[str, tuple[str, ...]]) -> dict[str, tuple[int, ...]]:
    return {
        f"{side}_{name}_angle": tuple(JOINTS.index(f"{side}_{joint}") for joint in joints)
        for name, joints in shapes.items()
        for side in ("left", "right")
    }


JOINT_ANGLES = _on_both_sides(
    {
        "knee": ("hip", "knee", "ankle"),
        "hip": ("shoulder", "hip", "knee"),
        "elbow": ("shoulder", "elbow", "wrist"),
        "shoulder": ("hip", "shoulder", "elbow"),
    }
)
"""The three joints of each corner, with the vertex in the middle."""

_LIMBS = _on_both_sides(
    {
        "thigh": ("hip", "knee"),
        "shank": ("knee", "ankle"),
        "upper_arm": ("shoulder", "elbow"),
        "forearm": ("elbow", "wrist"),
    }
)
_SHOULDERS, _HIPS = [5, 6], [11, 12]

SEGMENT_ANGLES: dict[str, tuple[list[int], list[int]]] = {
    **{name: ([start], [end]) for name, (start, end) in _LIMBS.items()},
    "trunk_angle": (_HIPS, _SHOULDERS),
}
"""The joints whose middle each segment runs from, and those that it runs to."""

ANGLE_JOINTS = {
    **{name: list(joints) for name, joints in JOINT_ANGLES.items()},
    **{name: start + end for name, (start, end) in SEGMENT_ANGLES.items()},
}

SPEEDS = ("center_speed", *(f"{joint}_speed" for joint in JOINTS))

POSITIONS = ("center_x", "center_height")
"""From the picture's left edge, and up from its bottom edge."""

MEASURES = (*ANGLE_JOINTS, *SPEEDS, *POSITIONS)

_ANKLE_TO_SHOULDER = 0.779
"""As a share of height (Drillis and Contini): shoulder height 0.818 less ankle height 0.039."""

_LONGEST_STEP_S = 0.5


@dataclass(frozen=True, eq=False)
class Series:
    """One measure of one person, for every analysed frame from their first to their last."""

    frames: Ints
    times: Floats
    """In the video, as on the timeline."""
    values: Floats
    """NaN where it cannot be measured."""
    unit: str


def require_joints(analysis: Analysis, what: str) -> None:
    if not analysis.has_joints:
        raise UserError(needs_joints(what))


def available(analysis: Analysis) -> tuple[str, ...]:
    """The measures that this recording's model allows."""
    return MEASURES if analysis.has_joints else (SPEEDS[0], *POSITIONS)


def unit(name: str, settings: Settings) -> str:
    if name in ANGLE_JOINTS:
        return "°"
    length = "m" if settings.metres_per_pixel else "px"
    return f"{length}/s" if name in SPEEDS else length


def joint_angle(corners: Floats) -> Floats:
    """Degrees at the middle one of (..., 3, 2) points: 180 is straight, 0 folded shut."""
    arms = _complex(corners[..., ::2, :] - corners[..., 1:2, :])
    return abs(_degrees(arms[..., 0] * arms[..., 1].conj()))


def segment_ends(joints: Floats, name: str) -> tuple[Floats, Floats]:
    """(N, 2) where one of ``SEGMENT_ANGLES`` starts, and where it ends."""
    start, end = SEGMENT_ANGLES[name]
    return joints[:, start].mean(axis=1), joints[:, end].mean(axis=1)


def segment_angle(start: Floats, end: Floats) -> Floats:
    """Degrees from pointing right in the picture: 90 is up, -90 down."""
    return _degrees(_complex(end - start).conj())


def speed(times: Floats, points: Floats) -> Floats:
    """Of (N, P, 2) points, from the steps on both sides or the only one, and never across a gap."""
    steps = np.diff(times, prepend=np.nan, append=np.nan)[:, None, None]
    steps[(steps <= 0) | (steps > _LONGEST_STEP_S)] = np.nan
    slopes = np.diff(points, axis=0, prepend=np.nan, append=np.nan) / steps
    before, after = slopes[:-1], slopes[1:]
    velocities = (steps[1:] * before + steps[:-1] * after) / (steps[:-1] + steps[1:])
    for one_sided in (before, after):
        np.copyto(velocities, one_sided, where=np.isnan(velocities))
    return np.sqrt(velocities[..., 0] ** 2 + velocities[..., 1] ** 2)


def measure(analysis: Analysis, rows: Excerpt, names: Sequence[str]) -> Floats:
    """(R, len(names)) some of ``MEASURES``, for what ``analysis.between`` returned."""
    joints, centers = rows.poses.joints, rows.poses.centers
    scale = analysis.settings.metres_per_pixel or 1
    moving = [name for name in names if name in SPEEDS]
    values = dict(zip(moving, scale * _speeds(analysis, rows, moving).T, strict=True))
    for name in names:
        if name in JOINT_ANGLES:
            values[name] = joint_angle(joints[:, JOINT_ANGLES[name]])
        elif name in SEGMENT_ANGLES:
            values[name] = segment_angle(*segment_ends(joints, name))
    values["center_x"] = scale * centers[:, 0]
    values["center_height"] = scale * (analysis.recording.bottoms(rows.frames) - centers[:, 1])
    return np.stack([values[name] for name in names], axis=1)


def series(analysis: Analysis, person: int, name: str, first: int = 0, last: int = END) -> Series:
    """A measure over time. The first call on a long video is slow: keep it off the GUI thread."""
    if name not in available(analysis):
        require_joints(analysis, "That measure")
    track = analysis.between(first, last, [person])
    places = analysis.recording.frames.searchsorted(track.frames)
    analysed = slice(places[0], places[-1] + 1) if len(places) else slice(0, 0)
    frames, times = analysis.recording.frames[analysed], analysis.recording.times[analysed]
    values = np.full(len(frames), np.nan)
    values[places - analysed.start] = measure(analysis, track, [name])[:, 0]
    return Series(frames, times, values, unit(name, analysis.settings))


def scale_from_line(start: tuple[float, float], end: tuple[float, float], metres: float) -> float:
    """Metres a pixel, from a line of known length."""
    pixels = math.dist(start, end)
    if not (pixels >= 1 and metres > 0):
        raise UserError("The scale needs a line of at least a pixel and a length above 0")
    return metres / pixels


def scale_from_height(analysis: Analysis, person: int, metres: float) -> float:
    """Metres a pixel, from somebody's height. They need not stand straight, or still."""
    if not 0.3 <= metres <= 3:
        raise UserError(f"A height is in metres, from 0.3 to 3, not {metres:g}")
    require_joints(analysis, "A scale from somebody's height")
    joints = analysis.between(people=[person]).poses.joints
    chains = joints[:, [[5, 11, 13, 15], [6, 12, 14, 16]]]
    lengths = np.linalg.norm(np.diff(chains, axis=2), axis=-1).sum(axis=2)
    lengths = lengths[lengths > 0]
    if not len(lengths):
        raise UserError("That person is never seen from shoulder to ankle: draw a line instead")
    # Limbs that point at the camera look short and never long, so lean to the long readings.
    return metres * _ANKLE_TO_SHOULDER / float(np.percentile(lengths, 75))


def _speeds(analysis: Analysis, rows: Excerpt, names: Sequence[str]) -> Floats:
    """In pixels. A frame's speed is the same whatever range it is asked for in."""
    speeds = np.empty((len(rows), len(names)))
    if not speeds.size:
        return speeds
    frames, times = analysis.recording.frames, analysis.recording.times
    first, last = frames.searchsorted(rows.frames[[0, -1]])
    near = slice(max(first - 1, 0), last + 2)
    frames, times = frames[near], times[near] / analysis.settings.slow_motion
    people = np.unique(rows.poses.ids).tolist()
    ends = [analysis.between(end, end, people) for end in (frames[0], frames[-1])]
    columns = [SPEEDS.index(name) for name in names]
    for person in people:
        path = np.full((len(frames), len(names), 2), np.nan)
        for part in (*ends, rows):
            own = part.poses.ids == person
            places = frames.searchsorted(part.frames[own])
            points = np.concatenate([part.poses.centers[own, None], part.poses.joints[own]], axis=1)
            path[places] = points[:, columns]
        speeds[own] = speed(times, path)[places]
    return speeds


def _complex(points: Floats) -> np.ndarray:
    return points[..., 0].astype(float) + 1j * points[..., 1]


def _degrees(directions: np.ndarray) -> Floats:
    return np.where(directions == 0, np.nan, np.angle(directions, deg=True))
