"""Turns one person's raw rows into finished ones: sides, moved joints, gaps, smoothing."""

from collections.abc import Sequence

import numpy as np

from core.analysis import flips, smoothing
from core.analysis.edits import MoveJoint
from core.analysis.excerpt import Excerpt, Origin
from core.analysis.gaps import fill_gaps, frames_to_fill
from core.analysis.identities import JOINT_BITS, Labels
from core.analysis.settings import Settings
from core.poses import Floats, Ints, Poses
from core.skeleton import JOINTS, MIRRORED_JOINTS, MIRRORED_PARTS, PART_JOINTS, PARTS

_JOINTS = slice(0, len(JOINTS))
_PARTS = slice(len(JOINTS), len(JOINTS) + len(PARTS))
_CENTER, _CORNERS = -3, slice(-2, None)
_PART_LEADS = [joints[0] for joints in PART_JOINTS]


def reach_s(settings: Settings) -> float:
    """How much video on each side of a frame the filters look at."""
    smoothed = settings.smooth * smoothing.reach_s(settings.cutoff_hz)
    reach = settings.max_gap_s + max(smoothed, settings.mend_flips * flips.REACH_S)
    return reach * settings.slow_motion


def body_sizes(boxes: Floats) -> Floats:
    """The longer side of each box: the unit in which motion and jitter are judged."""
    return np.maximum(boxes[:, 2] - boxes[:, 0], boxes[:, 3] - boxes[:, 1])


def finish(
    raw: Poses,
    labels: Labels,
    moves: Sequence[MoveJoint],
    frames: Ints,
    times: Floats,
    settings: Settings,
) -> Excerpt:
    """One person's rows as they are shown. ``frames`` and ``times`` are all that were analysed."""
    real_times = times / settings.slow_motion
    present = frames.searchsorted(labels.frames)
    shown: Ints = present
    if settings.max_gap_s:
        shown = frames_to_fill(present, real_times, settings.max_gap_s)
    measured = shown.searchsorted(present)
    frames, times, real_times = frames[shown], times[shown], real_times[shown]

    def spread(column: np.ndarray, otherwise: float | np.ndarray) -> np.ndarray:
        rows = np.full((len(shown), *column.shape[1:]), otherwise, column.dtype)
        rows[measured] = column
        return rows

    body_size = max(float(np.median(body_sizes(raw.boxes))), 1)
    by_user = labels.settled[:, None] & JOINT_BITS > 0
    mirrored = labels.swapped[:, None] & JOINT_BITS > 0
    if settings.mend_flips:
        mirrored |= ~by_user & flips.find_flips(real_times[measured], raw.joints, body_size)
    points = spread(_pack(raw, mirrored), np.nan)
    scores = np.where(mirrored, raw.joint_scores[:, MIRRORED_JOINTS], raw.joint_scores)
    scores = spread(scores, 0 * scores[0])
    origins = np.where(mirrored, Origin.MENDED, Origin.MEASURED).astype(np.uint8)
    origins[by_user] = Origin.EDITED
    origins, mirrored = spread(origins, Origin.FILLED), spread(mirrored, False)

    pins = _place(moves, frames, mirrored)
    for place, position in pins.items():
        points[place] = position
    origins[np.isnan(points[:, _JOINTS, 0])] = Origin.FILLED
    if settings.max_gap_s:
        points = fill_gaps(real_times, points, settings.max_gap_s)
    if settings.smooth:
        points = smoothing.smooth(real_times, points, settings.cutoff_hz, body_size)
    for place, position in pins.items():
        if not np.isnan(position[0]):
            points[place], scores[place], origins[place] = position, 1, Origin.EDITED
    origins[np.isnan(points[:, _JOINTS, 0])] = Origin.MISSING

    poses = Poses(
        ids=spread(labels.ids, labels.ids[0]),
        scores=spread(raw.scores, 0),
        boxes=points[:, _CORNERS].reshape(-1, 4),
        centers=points[:, _CENTER],
        parts=points[:, _PARTS],
        joints=points[:, _JOINTS],
        joint_scores=scores,
    )
    row_origins = np.where(labels.reassigned, Origin.EDITED, Origin.MEASURED).astype(np.uint8)
    return Excerpt(frames, times, poses, spread(row_origins, Origin.FILLED), origins, mirrored)


def _pack(raw: Poses, mirrored: np.ndarray) -> Floats:
    """(N, 27, 2): every point that is filtered, on its final side."""
    corners = raw.boxes.reshape(-1, 2, 2)
    points = np.concatenate([raw.joints, raw.parts, raw.centers[:, None], corners], axis=1)
    rows = np.flatnonzero(mirrored.any(axis=1))
    joints, parts, flags = raw.joints[rows], raw.parts[rows], mirrored[rows, :, None]
    points[rows, _JOINTS] = np.where(flags, joints[:, MIRRORED_JOINTS], joints)
    points[rows, _PARTS] = np.where(flags[:, _PART_LEADS], parts[:, MIRRORED_PARTS], parts)
    return points


def _place(
    moves: Sequence[MoveJoint], frames: Ints, mirrored: np.ndarray
) -> dict[tuple[int, int], Floats]:
    """The position that the user gave last, by row and joint. NaN where they hid the joint."""
    pins: dict[tuple[int, int], Floats] = {}
    for move in moves:
        if move.frame in frames and move.person.frame in frames:
            row, anchor_row = frames.searchsorted([move.frame, move.person.frame])
            joint = MIRRORED_JOINTS[move.joint] if mirrored[anchor_row, move.joint] else move.joint
            pins[row, joint] = np.array([move.x, move.y], float)
    return pins
