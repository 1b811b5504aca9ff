"""The live tracker: one Hungarian assignment a frame, on all the evidence at once.

A track is tentative until it has an ID, confirmed while it is seen, and lost while it is not.
Evidence is in log-odds, so the kinds add, and a pair is matched only if the sum is positive.
"""

import io
from dataclasses import replace

import numpy as np

from core.poses import Floats, Ints, Poses, box_overlap
from core.skeleton import JOINTS
from core.video.frame import Frame
from trackers import appearance, camera, motion, smoothing

CONFIRMATION_S = 0.1
"""How long somebody who appears on top of another person stays tentative."""
LOST_S = 3.0
"""How long a lost track is looked for by its motion."""
LOOK_MEMORY_S = 2.0

MATCH_ODDS = 5.8
SCORE_WEIGHT = 6.0
OVERLAP_WEIGHT = 2.5
SCORE_CHANGE_COST = 4.0
ABSENCE_COST = 0.3
POSE_WEIGHT = 4.0
APART_OVERLAP = 0.25
"""Somebody who overlaps nobody by more than this is reported from their first frame."""
DUPLICATE_COST = 0.75
"""The extra score needed to start a track, for each unit of overlap with another person."""

TENTATIVE = 0
TRACK = np.dtype(
    [
        ("id", np.int32),
        ("born", np.float64),
        ("seen", np.float64),
        ("score", np.float32),
        ("motion", np.float64, motion.STATE_SHAPE),
        ("joints", np.float32, (len(JOINTS), 2)),
        ("wardrobe", np.float32, appearance.WARDROBE_SHAPE),
        ("smoothing", np.complex64, smoothing.STATE_SHAPE),
    ],
    align=True,
)


class PoseTracker:
    """Implements ``core.tracking.Tracker``. One thread at a time may use it."""

    def __init__(self, threshold: float, live: bool) -> None:
        self._threshold = threshold
        self._live = live
        self.reset()

    def reset(self) -> None:
        """Forget everybody."""
        self._tracks = np.zeros(0, TRACK)
        self._last_id = 0
        self._time_s = -np.inf
        self._thumbnail = np.zeros(0, np.uint8)

    def update(self, poses: Poses, time_s: float, frame: Frame | None = None) -> Poses:
        """The people to report for this frame, with their IDs and looks."""
        first_frame = self._time_s == -np.inf
        step_s = 0.0 if first_frame else max(time_s - self._time_s, 0.0)
        self._tracks["motion"] = motion.predict(self._tracks["motion"], step_s)
        if frame is not None:
            poses = self._look(poses, frame)
        rows, found = self._match(poses)
        self._time_s = time_s
        self._follow(rows, poses[found], step_s)
        started = self._start(poses, found, first_frame)
        rows = np.concatenate([rows, len(self._tracks) - len(started) + np.arange(len(started))])
        found = np.concatenate([found, started])
        ids = self._tracks["id"][rows]
        order = np.argsort(ids)[np.count_nonzero(ids == TENTATIVE) :]
        reported = replace(poses[found[order]], ids=ids[order])
        if self._live:
            states = self._tracks["smoothing"]
            states[rows[order]], reported = smoothing.smooth(states[rows[order]], reported)
        self._forget()
        return reported

    def snapshot(self) -> bytes:
        """All that the tracker remembers."""
        saved = io.BytesIO()
        np.savez(saved, self._tracks, self._last_id, self._time_s, self._thumbnail)
        return saved.getvalue()

    def restore(self, snapshot: bytes) -> None:
        """Carry on from a snapshot."""
        self._tracks, last_id, time_s, self._thumbnail = np.load(io.BytesIO(snapshot)).values()
        self._last_id, self._time_s = int(last_id), float(time_s)

    def _look(self, poses: Poses, frame: Frame) -> Poses:
        picture = frame.first_picture()
        before, self._thumbnail = self._thumbnail, camera.thumbnail(picture)
        if before.size and len(self._tracks):
            offset = camera.camera_shift(before, self._thumbnail, poses.boxes, frame.size)
            motion.shift(self._tracks["motion"], offset)
        return replace(poses, looks=appearance.sample_looks(poses, picture, frame.size))

    def _match(self, poses: Poses) -> tuple[Ints, Ints]:
        tracks = self._tracks
        if not len(tracks) or not len(poses):
            return np.zeros(0, np.intp), np.zeros(0, np.intp)
        absent_s = np.maximum(self._time_s - tracks["seen"], 0)[:, None]
        boxes = motion.corners(tracks["motion"])
        odds = (
            MATCH_ODDS
            + motion.fit(tracks["motion"], poses.boxes, poses.scores)
            + OVERLAP_WEIGHT * box_overlap(boxes, poses.boxes)
            + SCORE_WEIGHT * np.log(poses.scores / 0.4)
            - SCORE_CHANGE_COST * np.abs(tracks["score"][:, None] - poses.scores)
            - ABSENCE_COST * np.log1p(absent_s / 0.1)
        )
        return assign(odds)

    def _follow(self, rows: Ints, poses: Poses, step_s: float) -> None:
        tracks = self._tracks
        tracks["motion"][rows] = motion.correct(
            tracks["motion"][rows], poses.boxes, poses.scores, step_s
        )
        tracks["score"][rows] -= np.expm1(-step_s / 0.1) * (poses.scores - tracks["score"][rows])
        tracks["seen"][rows] = self._time_s
        lasted = self._time_s - tracks["born"][rows] >= CONFIRMATION_S - 1e-4
        tentative = tracks["id"][rows] == TENTATIVE
        self._confirm(rows[tentative & lasted & (poses.scores >= self._threshold)])

    def _start(self, poses: Poses, found: Ints, first_frame: bool) -> Ints:
        """Start tracks for the confident people whom no track took, and return their rows."""
        confident = poses.scores >= self._threshold
        free = confident.copy()
        free[found] = False
        rows = np.flatnonzero(free)
        if not len(rows):
            return rows
        scores = poses.scores[rows]
        rivals = confident & (~free | (poses.scores > scores[:, None]))
        overlap = (box_overlap(poses.boxes[rows], poses.boxes) * rivals).max(1)
        distinct = scores >= self._threshold + DUPLICATE_COST * overlap
        rows, overlap = rows[distinct], overlap[distinct]
        new = np.zeros(len(rows), TRACK)
        new["born"] = new["seen"] = self._time_s
        new["score"] = poses.scores[rows]
        new["motion"] = motion.start(poses.boxes[rows], poses.scores[rows])
        new["smoothing"] = np.nan
        count = len(self._tracks)
        self._tracks = np.concatenate([self._tracks, new])
        self._confirm(count + np.flatnonzero(first_frame | (overlap < APART_OVERLAP)))
        return rows

    def _confirm(self, rows: Ints) -> None:
        for row in rows:
            self._last_id += 1
            self._tracks["id"][row] = self._last_id

    def _forget(self) -> None:
        tracks = self._tracks
        kept = self._time_s - tracks["seen"] <= np.where(tracks["id"] == TENTATIVE, 0, LOST_S)
        if not kept.all():
            self._tracks = tracks[kept]


def assign(odds: Floats) -> tuple[Ints, Ints]:
    """The rows and columns of the pairing with the greatest sum, of positive pairs only."""
    rows, columns = np.nonzero(odds > 0)
    if len(set(rows.tolist())) == len(set(columns.tolist())) == len(rows):
        return rows, columns
    from scipy.optimize import linear_sum_assignment  # Slow to import, and one person needs none.

    rows, columns = linear_sum_assignment(np.maximum(odds, 0), maximize=True)
    kept = odds[rows, columns] > 0
    return rows[kept], columns[kept]
