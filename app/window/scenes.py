"""From analysed poses to what the overlay draws, for the window and for exported video alike."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from app.window.overlay import AngleMark, Layers, Scene, paint_picture
from core.analysis import measures
from core.analysis.view import Analysis
from core.poses import Floats, Poses
from core.skeleton import JOINTS
from core.video.frame import Frame, Picture

TRAIL_S = 1.0
KNEES = ("left_knee_angle", "right_knee_angle")

_TRAILED = [index for index, name in enumerate(JOINTS) if name.endswith(("wrist", "ankle"))]


@dataclass(frozen=True)
class Look:
    """The user's choice of what to draw."""

    layers: Layers = field(default_factory=Layers)
    angles: tuple[str, ...] = KNEES
    chosen: int | None = None
    """The only person to get angles and trails; None for everybody."""


def scene_at(
    analysis: Analysis, frame: Frame, look: Look, people: Collection[int] | None = None
) -> Scene:
    """The scene of an analysed frame, with everybody or only ``people``."""
    first = frame.index
    if look.layers.trails:
        recording = analysis.recording
        earlier = recording.frames[recording.times.searchsorted(frame.time_s - TRAIL_S) :][:1]
        first = min([first, *earlier.tolist()])
    rows = analysis.between(first, frame.index, people)
    return make_scene(rows.poses[rows.frames == frame.index], rows.poses, analysis.names, look)


def make_scene(poses: Poses, recent: Poses, names: Mapping[int, str], look: Look) -> Scene:
    """``recent`` is what the trails pass through, oldest rows first."""
    marked = poses if look.chosen is None else poses[poses.ids == look.chosen]
    return Scene(
        poses,
        names,
        list(_angles(marked, look.angles)) if look.layers.angles else (),
        list(_trails(marked, recent)) if look.layers.trails else (),
    )


def overlay_painter(
    analysis: Analysis, look: Look, people: Collection[int] | None = None
) -> Callable[[Frame], Picture]:
    """An export's ``draw``. Call ``startup.start_qt`` first."""
    return lambda frame: paint_picture(
        frame.picture(), scene_at(analysis, frame, look, people), look.layers
    )


def _angles(poses: Poses, names: tuple[str, ...]) -> Iterator[AngleMark]:
    angles = {name: _corners(poses.joints, name) for name in names if name in measures.ANGLE_JOINTS}
    for row in range(len(poses)):
        known = [(n, at[row], of[row]) for n, (at, of) in angles.items() if np.isfinite(of[row])]
        known.sort(key=lambda angle: -angle[1][1, 0])
        for place, (name, corner, degrees) in enumerate(known):
            side = {"left": "L ", "right": "R "}.get(name.split("_")[0], "")
            yield AngleMark(corner, f"{side}{round(degrees)}°", on_right=2 * place < len(known))


def _corners(joints: Floats, name: str) -> tuple[Floats, Floats]:
    """(N, 3, 2) the points that an angle is drawn through, and (N,) its degrees."""
    if name in measures.JOINT_ANGLES:
        corners = joints[:, measures.JOINT_ANGLES[name]]
        return corners, measures.joint_angle(corners)
    start, end = measures.segment_ends(joints, name)
    level = start + np.linalg.norm(end - start, axis=1, keepdims=True) * (1, 0)
    return np.stack([level, start, end], axis=1), measures.segment_angle(start, end)


def _trails(poses: Poses, recent: Poses) -> Iterator[tuple[int, Floats]]:
    for track in poses.ids.tolist():
        own = recent[recent.ids == track]
        paths = own.joints[:, _TRAILED].swapaxes(0, 1) if own.seen.any() else [own.centers]
        yield from ((track, path) for path in paths)
