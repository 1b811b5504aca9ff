"""Cuts live tracks into the stretches that are surely one person, and labels rows from those."""

from dataclasses import dataclass

import numpy as np

from core.poses import Floats, Ints, paired_overlap
from core.recording import Recording

CLEAR_SCORE = 0.6
"""As a share of the mean score of the row's track."""
CLEAR_OVERLAP = 0.6
SHORTEST_S = 0.15


@dataclass(frozen=True, eq=False)
class Fragments:
    """Runs of successive frames in which one live track was clearly seen."""

    rows: Ints
    """The recording's clear rows, by live track and then by time."""
    first: Ints
    """(N,) where each fragment starts in ``rows``."""
    last: Ints
    """(N,) where it ends, inclusive."""

    def __len__(self) -> int:
        return len(self.first)


def cut(recording: Recording) -> Fragments:
    """Cut the tracks wherever somebody was missed, faint or on top of somebody else."""
    poses = recording.poses
    tracks = np.unique(poses.ids, return_inverse=True)[1]
    usual_scores = np.bincount(tracks, poses.scores) / np.bincount(tracks)
    clear = poses.scores >= CLEAR_SCORE * usual_scores[tracks]
    clear &= _greatest_overlaps(recording) < CLEAR_OVERLAP
    rows = np.argsort(tracks, kind="stable")
    rows = rows[clear[rows]]
    steps = np.searchsorted(recording.frames, recording.row_frames[rows])
    starts = (np.diff(tracks[rows], prepend=-1) != 0) | (np.diff(steps, prepend=-1) != 1)
    runs = np.cumsum(starts)
    kept = np.bincount(runs)[runs] * usual_step(recording) >= SHORTEST_S - 1e-4
    bounds = np.append(np.flatnonzero(starts[kept]), kept.sum())
    return Fragments(rows[kept], bounds[:-1], bounds[1:] - 1)


def usual_step(recording: Recording) -> float:
    """The time from one frame to the next."""
    return float(np.median(np.diff(recording.times))) if len(recording.times) > 1 else 0.0


def label_rows(recording: Recording, fragments: Fragments, chains: Ints) -> Ints:
    """An ID for every row, from 1 up in order of appearance, given the chain of each fragment.

    An unclear row follows the nearest fragment of its live track. If that chain is already in the
    frame it tries the fragment on its other side, and failing that it stays with its live track.
    """
    tracks = np.unique(recording.poses.ids, return_inverse=True)[1]
    labels = np.full(len(tracks), -1)
    labels[fragments.rows] = np.repeat(chains, fragments.last - fragments.first + 1)
    rows = np.argsort(tracks, kind="stable")
    place, known = np.arange(len(rows)), labels[rows] >= 0
    before = np.maximum.accumulate(np.where(known, place, 0))
    after = np.minimum.accumulate(np.where(known, place, len(rows) - 1)[::-1])[::-1]
    rows, sides = rows[~known], rows[np.stack([before, after])[:, ~known]]
    times = recording.row_times
    usable = (labels[sides] >= 0) & (tracks[sides] == tracks[rows])
    distances = np.where(usable, np.abs(times[sides] - times[rows]), np.inf)
    frames = recording.row_frames.astype(np.int64) * (len(fragments) + 1)
    for side in np.argsort(distances, axis=0, kind="stable"):
        distance, source = np.choose(side, distances), np.choose(side, sides)
        wanted = frames[rows] + labels[source]
        free = (labels[rows] < 0) & np.isfinite(distance)
        free &= ~np.isin(wanted, (frames + labels)[labels >= 0])
        nearest = np.flatnonzero(free)[np.argsort(distance[free], kind="stable")]
        winners = nearest[np.unique(wanted[nearest], return_index=True)[1]]
        labels[rows[winners]] = labels[source[winners]]
    labels = np.where(labels < 0, len(fragments) + tracks, labels)
    _, appearances, labels = np.unique(labels, return_index=True, return_inverse=True)
    return (np.argsort(np.argsort(appearances))[labels] + 1).astype(np.int32)


def _greatest_overlaps(recording: Recording) -> Floats:
    frames, boxes = recording.row_frames, recording.poses.boxes
    greatest = np.zeros(len(frames))
    rows, apart = np.arange(len(frames)), 0
    while len(rows):
        apart += 1
        rows = rows[rows + apart < len(frames)]
        rows = rows[frames[rows] == frames[rows + apart]]
        overlap = paired_overlap(boxes[rows], boxes[rows + apart])
        for each in (rows, rows + apart):
            greatest[each] = np.maximum(greatest[each], overlap)
    return greatest
