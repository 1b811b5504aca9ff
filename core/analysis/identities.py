"""Who each raw row belongs to, after the offline links and the user's edits."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from core.analysis import edits as kinds
from core.analysis.edits import Anchor, Edit, Stretch
from core.poses import Ints
from core.recording import Recording
from core.skeleton import JOINTS

DELETED = 0

JOINT_BITS = 1 << np.arange(len(JOINTS), dtype=np.int32)

BODY_PARTS = {
    name: int(JOINT_BITS[joints].sum())
    for name, joints in (("all", slice(1, 17)), ("arms", slice(5, 11)), ("legs", slice(11, 17)))
}
"""The bits of the joints whose left and right a user can swap in one step."""


@dataclass(frozen=True, eq=False)
class Labels:
    """What the edits say of a run of raw rows."""

    frames: Ints
    ids: Ints
    """``DELETED`` for a row that is not shown."""
    reassigned: NDArray[np.bool_]
    """Whether the user gave the row to somebody else."""
    settled: Ints
    """A bit for each joint whose side the user chose, and which the flip mender leaves alone."""
    swapped: Ints
    """A bit for each of those that the raw row has on the other side."""

    @classmethod
    def unedited(cls, frames: Ints, ids: Ints) -> Labels:
        settled, swapped = np.zeros((2, len(ids)), np.int32)
        return cls(frames, ids.astype(np.int32), np.zeros(len(ids), bool), settled, swapped)

    def __getitem__(self, rows: slice | Ints) -> Labels:
        return Labels(*(column[rows] for column in vars(self).values()))

    def between(self, first: int, last: int) -> Labels:
        """A view of some frames' rows: writing to it writes to these."""
        return self[span(self.frames, first, last)]


def span(frames: Ints, first: int, last: int) -> slice:
    """The rows from one frame to another, both included."""
    bounds = np.array([first, last + 1], frames.dtype)  # Another type would copy ``frames``.
    return slice(*frames.searchsorted(bounds).tolist())


class Identities:
    """Replays an edit log on any run of rows, at a cost that the rest of the video leaves alone."""

    def __init__(self, recording: Recording, linked_ids: Ints, edits: Sequence[Edit]) -> None:
        self._recording = recording
        self._linked_ids = linked_ids
        self._steps: list[tuple[Edit, list[int]]] = []
        self.names: dict[int, str] = {}
        self.moves: dict[int, list[kinds.MoveJoint]] = {}
        """Each person's moved joints, oldest first."""
        self._resolve(edits)

    def labels(self, rows: slice) -> Labels:
        """The labels of rows that make up whole frames."""
        labels = Labels.unedited(self._recording.row_frames[rows], self._linked_ids[rows])
        for edit, people in self._steps:
            _apply(edit, people, labels)
        return labels

    def _resolve(self, edits: Sequence[Edit]) -> None:
        """Find whom each edit means, by replaying the log on the anchors' frames alone."""
        row_frames, raw_ids = self._recording.row_frames, self._recording.poses.ids
        frames = sorted({anchor.frame for edit in edits for anchor in kinds.anchors(edit)})
        spans = (span(row_frames, frame, frame) for frame in frames)
        rows = np.array([row for each in spans for row in range(each.start, each.stop)], int)
        found = map(Anchor, row_frames[rows].tolist(), raw_ids[rows].tolist(), strict=True)
        places = {anchor: place for place, anchor in enumerate(found)}
        labels = Labels.unedited(row_frames[rows], self._linked_ids[rows])

        def owner(anchor: Anchor) -> int:
            return int(labels.ids[places[anchor]]) if anchor in places else DELETED

        for edit in edits:
            people = [owner(anchor) for anchor in kinds.people(edit)]
            if DELETED in people or len(set(people)) < len(people):
                continue
            if isinstance(edit, kinds.Swap) and edit.before and owner(edit.before) == people[1]:
                continue
            self._update_names(edit, people)
            if not isinstance(edit, kinds.Rename | kinds.MoveJoint):
                self._steps.append((edit, people))
                _apply(edit, people, labels)
        for edit in edits:
            if isinstance(edit, kinds.MoveJoint):
                self.moves.setdefault(owner(edit.person), []).append(edit)

    def _update_names(self, edit: Edit, people: list[int]) -> None:
        match edit:
            case kinds.Rename(name=""):
                self.names.pop(people[0], None)
            case kinds.Rename():
                self.names[people[0]] = edit.name
            case kinds.Merge() if people[1] in self.names:
                self.names.setdefault(people[0], self.names.pop(people[1]))
            case kinds.Split():
                self.names = {id_ + (id_ >= edit.new_id): name for id_, name in self.names.items()}


def _apply(edit: Edit, people: list[int], labels: Labels) -> None:
    person, other = people[0], people[-1]
    match edit:
        case kinds.Swap():
            part = labels.between(edit.first, edit.last)
            rows = np.flatnonzero((part.ids == person) | (part.ids == other))
            part.ids[rows] = person + other - part.ids[rows]
            part.reassigned[rows] = True
        case kinds.Merge():
            rows = np.flatnonzero(labels.ids == other)
            if len(rows):
                part = labels.between(labels.frames[rows[0]], labels.frames[rows[-1]])
                taken = np.isin(labels.frames[rows], part.frames[part.ids == person])
                labels.ids[rows] = np.where(taken, DELETED, person)
                labels.reassigned[rows] = True
        case kinds.Split():
            part = labels.between(edit.first, kinds.END)
            rows = np.flatnonzero(part.ids == person)
            # People whom the tracker found after the split make room for its ID.
            np.add(labels.ids, labels.ids >= edit.new_id, out=labels.ids)
            part.ids[rows] = edit.new_id
            part.reassigned[rows] = True
        case kinds.Delete():
            part = labels.between(edit.first, edit.last)
            part.ids[part.ids == person] = DELETED
        case kinds.SwapSides():
            part = labels.between(edit.first, edit.last)
            rows = np.flatnonzero(part.ids == person)
            part.settled[rows] |= BODY_PARTS[edit.body_part]
            part.swapped[rows] ^= BODY_PARTS[edit.body_part]
            if len(rows):
                part.swapped[rows] ^= _joints_in(edit.mended, part.frames[rows])


def _joints_in(stretches: Sequence[Stretch], frames: Ints) -> Ints:
    """The bits that stretches, which are in order and apart, give to each of some frames."""
    joints = np.zeros(len(frames), np.int32)
    start = bisect_left(stretches, int(frames[0]), key=lambda each: each.last)
    stop = bisect_right(stretches, int(frames[-1]), key=lambda each: each.first)
    for stretch in stretches[start:stop]:
        joints[span(frames, stretch.first, stretch.last)] = stretch.joints
    return joints
