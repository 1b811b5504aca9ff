"""The live tracker: one Hungarian assignment a frame, on all the evidence at once.

A track is tentative until it has an ID, confirmed while it is seen, and lost while it is not.
Evidence is in log-odds, so the kinds add, and a pair is matched only if the sum is positive.
"""

import io
from dataclasses import replace
from importlib import import_module
from zipfile import BadZipFile

import numpy as np
lazy from scipy.optimize import linear_sum_assignment

from core.errors import UserError
from core.inference.estimator import DEFAULT_THRESHOLD
from core.poses import Floats, Ints, Poses, box_overlap, pose_similarity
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
SCORE_MEMORY_S = 0.1
POSE_WEIGHT = 4.0
POSE_MEMORY_S = 0.5
LOOK_ODDS = 1.5
"""Where colour can refuse a wrong match, motion may be more lenient."""
NEWCOMER_S = 2.0
"""How long a new track may still turn out to be somebody who was here before."""
MOST_REMEMBERED = 32
"""How many people are known by their colours alone."""
APART_OVERLAP = 0.25
"""Somebody who overlaps nobody by more than this is reported from their first frame."""
DUPLICATE_COST = 0.75
"""The extra score needed to start a track, for each unit of overlap with another person."""

_TICK_S = 1e-4

TENTATIVE = 0
TRACK = np.dtype(
    [
        ("id", np.int32),
        ("age_s", np.float64),
        ("due_s", np.float64),
        ("absent_s", np.float64),
        ("score", np.float32),
        ("first_box", np.float32, 4),
        ("last_box", np.float32, 4),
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
        self._even_score = min(threshold, DEFAULT_THRESHOLD)
        self._live = live
        self.reset()

    def reset(self) -> None:
        """Forget everybody."""
        self._tracks = np.zeros(0, TRACK)
        self._last_id = 0
        self._source_time_s = np.nan
        self._thumbnail = np.zeros(0, np.uint8)

    def update(self, poses: Poses, time_s: float, frame: Frame | None = None) -> Poses:
        """The people to report for this frame, in order of ID, with their looks."""
        first_frame = np.isnan(self._source_time_s)
        step_s = 0.0 if first_frame else time_s - self._source_time_s
        step_s = step_s if step_s > 0 else _TICK_S
        self._source_time_s = time_s
        if first_frame and self._live:
            import_module("scipy.optimize")  # Now, rather than as a stall when people first meet.
        self._tracks["motion"] = motion.predict(self._tracks["motion"], step_s)
        if frame is not None:
            poses = self._look(poses, frame)
        looks = appearance.wardrobes(poses.looks, poses.scores)

        rows, found = self._match(poses, looks)
        self._tracks["age_s"] += step_s
        self._tracks["absent_s"] += step_s
        self._correct(rows, poses.boxes[found], poses.scores[found], step_s)
        started = self._start(poses, found, first_frame)
        rows = np.append(rows, len(self._tracks) - len(started) + np.arange(len(started)))
        found = np.append(found, started)
        self._observe(rows, poses.joints[found], looks[found], step_s)
        self._recognise(rows)
        self._confirm(rows, poses.scores[found])

        ids = self._tracks["id"][rows]
        order = np.argsort(ids)[np.count_nonzero(ids == TENTATIVE) :]
        reported = replace(poses[found[order]], ids=ids[order])
        if self._live:
            reported = self._smooth(rows[order], reported)
        self._forget()
        return reported

    def snapshot(self) -> bytes:
        """All that the tracker remembers."""
        saved = io.BytesIO()
        np.savez(saved, self._tracks, self._last_id, self._source_time_s, self._thumbnail)
        return saved.getvalue()

    def restore(self, snapshot: bytes) -> None:
        """Carry on from a snapshot."""
        try:
            tracks, last_id, time_s, thumbnail = np.load(io.BytesIO(snapshot)).values()
            self._tracks = tracks.astype(TRACK, casting="equiv")
        except (ValueError, TypeError, EOFError, BadZipFile) as error:
            raise UserError("the unfinished results are damaged or from another version") from error
        self._last_id, self._source_time_s, self._thumbnail = int(last_id), float(time_s), thumbnail

    def _look(self, poses: Poses, frame: Frame) -> Poses:
        """Follow the camera, and give the people their looks."""
        picture = frame.first_picture()
        before, self._thumbnail = self._thumbnail, camera.thumbnail(picture)
        if before.size and len(self._tracks):
            people = poses.boxes[poses.scores >= self._threshold]
            offset = camera.camera_shift(before, self._thumbnail, people, frame.size)
            motion.shift(self._tracks["motion"], offset)
        return replace(poses, looks=appearance.sample_looks(poses, picture, frame.size))

    def _match(self, poses: Poses, looks: Floats) -> tuple[Ints, Ints]:
        """Rows of the tracks, and the rows of ``poses`` that they carry on with."""
        tracks = self._tracks
        rows = np.flatnonzero(tracks["absent_s"] <= LOST_S)
        if not len(rows) or not len(poses):
            return rows[:0], rows[:0]
        states, absent_s = tracks["motion"][rows], tracks["absent_s"][rows, None]
        boxes = motion.corners(states)
        odds = (
            MATCH_ODDS
            + motion.fit(states, poses.boxes, poses.scores)
            + OVERLAP_WEIGHT * box_overlap(boxes, poses.boxes)
            + SCORE_WEIGHT * np.log(np.maximum(poses.scores, 0.01) / self._even_score)
            - SCORE_CHANGE_COST * np.abs(tracks["score"][rows, None] - poses.scores)
        )
        if poses.seen.any():
            joints = tracks["joints"][rows] + motion.middles(states)[:, None]
            similarity = np.fmax(pose_similarity(joints, poses.joints, boxes), 0)
            odds += POSE_WEIGHT * np.exp(-absent_s / POSE_MEMORY_S) * similarity
        if poses.looks.any():
            odds += LOOK_ODDS + appearance.likeness(tracks["wardrobe"][rows, None], looks)
        matched, found = assign(odds)
        return rows[matched], found

    def _correct(self, rows: Ints, boxes: Floats, scores: Floats, step_s: float) -> None:
        tracks = self._tracks
        tracks["motion"][rows] = motion.correct(tracks["motion"][rows], boxes, scores, step_s)
        tracks["last_box"][rows] = boxes
        tracks["score"][rows] -= np.expm1(-step_s / SCORE_MEMORY_S) * (
            scores - tracks["score"][rows]
        )

    def _start(self, poses: Poses, found: Ints, first_frame: bool) -> Ints:
        """Add tracks for the confident people whom no track took, and return their rows."""
        confident = poses.scores >= self._threshold
        free = confident.copy()
        free[found] = False
        rows = np.flatnonzero(free)
        if not len(rows):
            return rows
        scores = poses.scores[rows]
        rivals = confident & (~free | (poses.scores > scores[:, None]))
        overlap = (box_overlap(poses.boxes[rows], poses.boxes) * rivals).max(1)
        distinct = first_frame | (scores >= self._threshold + DUPLICATE_COST * overlap)
        rows, overlap = rows[distinct], overlap[distinct]
        new = np.zeros(len(rows), TRACK)
        new["due_s"] = np.where(
            first_frame | (overlap < APART_OVERLAP), 0, CONFIRMATION_S - _TICK_S
        )
        new["first_box"] = new["last_box"] = poses.boxes[rows]
        new["score"] = poses.scores[rows]
        new["motion"] = motion.start(poses.boxes[rows], poses.scores[rows])
        new["smoothing"] = np.nan
        self._tracks = np.concatenate([self._tracks, new])
        return rows

    def _observe(self, rows: Ints, joints: Floats, looks: Floats, step_s: float) -> None:
        tracks = self._tracks
        middles = motion.middles(tracks["motion"][rows])
        tracks["absent_s"][rows] = 0
        tracks["joints"][rows] = joints - middles[:, None]
        fading, weight = np.exp(-step_s / LOOK_MEMORY_S), min(step_s, 0.2)
        tracks["wardrobe"][rows] = tracks["wardrobe"][rows] * float(fading) + looks * weight

    def _recognise(self, rows: Ints) -> None:
        """Give newcomers the IDs of people who went missing before they came and look the same."""
        tracks = self._tracks
        new = rows[tracks["age_s"][rows] <= NEWCOMER_S]
        old = np.flatnonzero((tracks["absent_s"] > 0) & (tracks["id"] != TENTATIVE))
        if not len(new) or not len(old):
            return
        gone_before = tracks["absent_s"][old, None] > tracks["age_s"][new] + _TICK_S
        wardrobes = tracks["wardrobe"][old, None], tracks["wardrobe"][new]
        boxes = tracks["last_box"][old, None], tracks["first_box"][new]
        odds = appearance.return_odds(*wardrobes, *boxes, gone_before.sum(0))
        which_old, which_new = assign(odds * gone_before)
        old, new = old[which_old], new[which_new]
        for kept in ("id", "age_s"):
            tracks[kept][new] = tracks[kept][old]
        tracks["wardrobe"][new] += tracks["wardrobe"][old]
        tracks["id"][old] = TENTATIVE

    def _confirm(self, rows: Ints, scores: Floats) -> None:
        tracks = self._tracks
        due = (tracks["age_s"] >= tracks["due_s"]) & (tracks["id"] == TENTATIVE)
        for row in rows[due[rows] & (scores >= self._threshold)]:
            self._last_id += 1
            tracks["id"][row] = self._last_id

    def _smooth(self, rows: Ints, poses: Poses) -> Poses:
        states = self._tracks["smoothing"]
        states[rows], poses = smoothing.smooth(states[rows], poses)
        return poses

    def _forget(self) -> None:
        tracks = self._tracks
        absent_s = tracks["absent_s"]
        known = np.where(tracks["wardrobe"][..., 3].any(1), appearance.LONGEST_AWAY_S, LOST_S)
        kept = absent_s <= np.where(tracks["id"] == TENTATIVE, 0, known)
        if len(away := absent_s[absent_s > LOST_S]) > MOST_REMEMBERED:
            kept &= absent_s < np.sort(away)[MOST_REMEMBERED]
        if not kept.all():
            self._tracks = tracks[kept]


def assign(odds: Floats) -> tuple[Ints, Ints]:
    """The rows and columns of the pairing with the greatest sum, of positive pairs only."""
    rows, columns = np.nonzero(odds > 0)
    if len(set(rows.tolist())) == len(set(columns.tolist())) == len(rows):
        return rows, columns
    rows, columns = linear_sum_assignment(np.maximum(odds, 0), maximize=True)
    kept = odds[rows, columns] > 0
    return rows[kept], columns[kept]
