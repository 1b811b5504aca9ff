"""The moments at which an identity is most likely to be wrong."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from core.analysis.filters import body_sizes
from core.analysis.identities import DELETED, span
from core.analysis.view import Analysis, Person
from core.poses import Floats, paired_overlap

_GAP_S = 0.3
"""An absence longer than this may hide a change of person."""

_JUMP, _JUMP_PER_S = 0.3, 6.0
"""A center has jumped if it moved this many body sizes, and this many more for each second."""

_CROSSING_OVERLAP = 0.35
_SAME_MOMENT_S = 1.0


@dataclass(frozen=True, order=True)
class Doubt:
    """A moment to check."""

    frame: int
    people: tuple[int, ...]
    kind: str
    """``crossing``, ``gap``, ``jump``, or ``join`` for a link that the offline pass doubted."""


def find_doubts(analysis: Analysis) -> list[Doubt]:
    """All of them, by frame. This reads the whole recording: keep it off the GUI thread."""
    times = analysis.recording.row_times / analysis.settings.slow_motion
    doubts: dict[tuple[int, tuple[int, ...]], Doubt] = {}
    for person in analysis.people.values():
        doubts |= {(each.frame, each.people): each for each in _breaks(analysis, person, times)}
    for each in (*_joins(analysis), *_crossings(analysis, times)):
        doubts[each.frame, each.people] = each
    return sorted(doubts.values())


def next_doubt(
    doubts: Sequence[Doubt], frame: int, backwards: bool = False, person: int | None = None
) -> Doubt | None:
    """The nearest after a frame, or before it, that concerns ``person`` if one is given."""
    for doubt in reversed(doubts) if backwards else doubts:
        beyond = doubt.frame < frame if backwards else doubt.frame > frame
        if beyond and (person is None or person in doubt.people):
            return doubt
    return None


def _breaks(analysis: Analysis, person: Person, row_times: Floats) -> Iterator[Doubt]:
    poses = analysis.recording.poses
    sizes = body_sizes(poses.boxes[person.rows])
    steps = np.diff(row_times[person.rows])
    moved = np.hypot(*np.diff(poses.centers[person.rows], axis=0).T)
    jumps = moved > np.maximum(sizes[1:], sizes[:-1]) * (_JUMP + _JUMP_PER_S * steps)
    absent = np.diff(analysis.recording.frames.searchsorted(person.frames)) > 1
    for kind, found in (("jump", jumps), ("gap", absent & (steps > _GAP_S))):
        for frame in person.frames[1:][found].tolist():
            yield Doubt(frame, (person.id,), kind)


def _joins(analysis: Analysis) -> Iterator[Doubt]:
    """Those at which the user has not already given the rows to somebody else."""
    labels = analysis.labels
    for frame, track_id in analysis.links.doubtful if analysis.links else ():
        rows = span(labels.frames, frame, frame)
        joined = (analysis.linked_ids[rows] == track_id) & ~labels.reassigned[rows]
        for person in labels.ids[rows][joined].tolist():
            if person != DELETED:
                yield Doubt(frame, (person,), "join")


def _crossings(analysis: Analysis, row_times: Floats) -> Iterator[Doubt]:
    """For each spell in which two people overlap, the frame in which they overlap most."""
    frames, ids = analysis.labels.frames, analysis.labels.ids
    boxes = analysis.recording.poses.boxes
    found = [np.empty((4, 0))]
    rows, apart = np.flatnonzero(ids != DELETED), 1
    while len(rows := rows[rows + apart < len(frames)]):
        rows = rows[frames[rows] == frames[rows + apart]]
        overlaps = paired_overlap(boxes.take(rows, axis=0), boxes.take(rows + apart, axis=0))
        close = (overlaps > _CROSSING_OVERLAP) & (ids[rows + apart] != DELETED)
        pair = np.sort([ids[rows[close]], ids[rows[close] + apart]], axis=0)
        found.append(np.vstack([overlaps[close], rows[close], pair]))
        apart += 1
    table = np.hstack(found)
    table = table[:, np.lexsort(table[1:])]
    overlaps, (rows, lows, highs) = table[0], table[1:].astype(int)
    ends = (
        (np.diff(lows) != 0) | (np.diff(highs) != 0) | (np.diff(row_times[rows]) > _SAME_MOMENT_S)
    )
    for spell in np.split(np.arange(len(rows)), np.flatnonzero(ends) + 1) if len(rows) else ():
        peak = spell[overlaps[spell].argmax()]
        yield Doubt(int(frames[rows[peak]]), (int(lows[peak]), int(highs[peak])), "crossing")
