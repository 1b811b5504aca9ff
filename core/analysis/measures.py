"""Angles, speeds and scale.

All are measured in the picture's plane. They equal the body's own only for motion square to a
camera that stands still, and metres hold only at the distance where the scale was taken.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from core.analysis.edits import END
from core.analysis.excerpt import Excerpt
from core.analysis.settings import Settings
from core.analysis.view import Analysis
from core.errors import UserError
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

SPEEDS = ("center_speed", *(f"{joint}_speed" for joint in JOINTS))

MEASURES = (*JOINT_ANGLES, *SEGMENT_ANGLES, *SPEEDS)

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
        raise UserError(f"{what} needs joints, and the deformable part model finds only boxes")


def available(analysis: Analysis) -> tuple[str, ...]:
    """The measures that this recording's model allows."""
    return MEASURES if analysis.has_joints else SPEEDS[:1]


def unit(name: str, settings: Settings) -> str:
    if name not in SPEEDS:
        return "°"
    return "m/s" if settings.metres_per_pixel else "px/s"


def joint_angle(corners: Floats) -> Floats:
    """Degrees at the middle one of (..., 3, 2) points: 180 is straight, 0 folded shut."""
    arms = _complex(corners[..., ::2, :] - corners[..., 1:2, :])
    return abs(_degrees(arms[..., 0] * arms[..., 1].conj()))


def segment_angle(start: Floats, end: Floats) -> Floats:
    """Degrees from pointing right in the picture: 90 is up, -90 down."""
    return _degrees(_complex(end - start).conj())


def speed(times: Floats, points: Floats) -> Floats:
    """Of (N, 2) points, from the steps on both sides or the only one, and never across a gap."""
    steps = np.diff(times, prepend=np.nan, append=np.nan)
    steps[(steps <= 0) | (steps > _LONGEST_STEP_S)] = np.nan
    with np.errstate(invalid="ignore"):
        slopes = np.diff(_complex(points), prepend=np.nan, append=np.nan) / steps
        before, after = slopes[:-1], slopes[1:]
        central = (steps[1:] * before + steps[:-1] * after) / (steps[:-1] + steps[1:])
    return abs(np.where(np.isnan(before), after, np.where(np.isnan(after), before, central)))


def measure(analysis: Analysis, track: Excerpt, name: str) -> Floats:
    """(R,) one of ``MEASURES`` for consecutive rows of one person."""
    joints, settings = track.poses.joints, analysis.settings
    if name in JOINT_ANGLES:
        return joint_angle(joints[:, JOINT_ANGLES[name]])
    if name in SEGMENT_ANGLES:
        start, end = (joints[:, ends].mean(axis=1) for ends in SEGMENT_ANGLES[name])
        return segment_angle(start, end)
    index = SPEEDS.index(name)
    points = joints[:, index - 1] if index else track.poses.centers
    analysed, places = _analysed(analysis, track)
    every = np.full((analysed.stop - analysed.start, 2), np.nan)
    every[places] = points * (settings.metres_per_pixel or 1)
    return speed(analysis.recording.times[analysed] / settings.slow_motion, every)[places]


def series(analysis: Analysis, person: int, name: str, first: int = 0, last: int = END) -> Series:
    """A measure over time. The first call on a long video is slow: keep it off the GUI thread."""
    if name != SPEEDS[0]:
        require_joints(analysis, "That measure")
    track = analysis.between(first, last, [person])
    analysed, places = _analysed(analysis, track)
    frames, times = analysis.recording.frames[analysed], analysis.recording.times[analysed]
    values = np.full(len(frames), np.nan)
    values[places] = measure(analysis, track, name)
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


def _analysed(analysis: Analysis, track: Excerpt) -> tuple[slice, Ints]:
    """The analysed frames that a track spans, and its rows' places among them."""
    places = analysis.recording.frames.searchsorted(track.frames)
    if not len(places):
        return slice(0, 0), places
    return slice(places[0], places[-1] + 1), places - places[0]


def _complex(points: Floats) -> np.ndarray:
    return points[..., 0].astype(float) + 1j * points[..., 1]


def _degrees(directions: np.ndarray) -> Floats:
    return np.where(directions == 0, np.nan, np.angle(directions, deg=True))
