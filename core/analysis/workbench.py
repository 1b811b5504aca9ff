"""The state that a user builds up on one recording: edits with undo and redo, and settings."""

import math
import threading
from dataclasses import asdict, replace
from itertools import pairwise

import numpy as np

from core.analysis import edits as kinds
from core.analysis.edits import END, Anchor, Edit, Stretch
from core.analysis.identities import BODY_PARTS, JOINT_BITS
from core.analysis.measures import require_joints
from core.analysis.settings import LIVE, Settings
from core.analysis.view import Analysis, Links, Person, Pieces
from core.errors import UserError
from core.skeleton import MIRRORED_JOINTS
from core.store import Store

LONGEST_NAME = 100

_STILL_TRACKED_S = 1.0


class Workbench:
    """Holds a store's current ``analysis``, and replaces it at each change.

    Every change is in the store before the call returns. One thread may edit, and any may call
    ``refresh``. People are given by the ID on show, and ranges by frame number with both ends
    included. An edit that makes no sense raises UserError and changes nothing.
    """

    def __init__(self, store: Store) -> None:
        self.store = store
        self._pieces = Pieces()
        self._links: Links | None = None
        self._lock = threading.RLock()
        self._reload()

    def refresh(self) -> Analysis:
        """Take in newly analysed frames, and the offline links once they are there."""
        with self._lock:
            if self._links is None and (stored := self.store.read("links")):
                joins = [(join["frame"], join["track_id"]) for join in stored["doubtful"]]
                self._links = Links(np.array(stored["ids"], np.int32), joins)
            recording = self.store.recording()
            if self._links and len(self._links.ids) != len(recording.poses):
                raise UserError(
                    f"The results file {self.store.path} is damaged: frames are missing"
                )
            self.analysis = Analysis(
                recording, self._links, self._edits, self._settings, self._pieces
            )
            return self.analysis

    def configure(self, settings: Settings) -> None:
        self.store.write("settings", asdict(settings))
        self._reload()

    @property
    def undo_title(self) -> str | None:
        """What ``undo`` would take back, for a menu."""
        return self._edits[-1].title if self._edits else None

    @property
    def can_redo(self) -> bool:
        return self.store.can_redo

    def undo(self) -> None:
        self.store.undo()
        self._reload()

    def redo(self) -> None:
        self.store.redo()
        self._reload()

    def rename(self, person: int, name: str) -> None:
        """An empty name takes the name away."""
        name = " ".join(name.split())
        if len(name) > LONGEST_NAME or any(letter < " " for letter in name):
            raise UserError(f"A name is at most {LONGEST_NAME} printable characters")
        self._add(kinds.Rename(self._anchor(person), name))

    def swap(self, person: int, other: int, first: int = 0, last: int = END) -> None:
        """Exchange two people's rows over a range. Names stay with the IDs."""
        self._require_two(person, other)
        self._require_rows(first, last, person, other)
        pair = self._anchor(person, first), self._anchor(other, first)
        frames, before = self._person(person).frames, None
        if frames[0] < first <= pair[1].frame:
            before = self._anchor(person, frames[frames.searchsorted(first) - 1])
        self._add(kinds.Swap(*pair, int(first), int(last), before))

    def merge(self, person: int, other: int) -> None:
        """Give ``other``'s rows to ``person``, whose own are kept in frames that have both."""
        self._require_two(person, other)
        self._add(kinds.Merge(self._anchor(person), self._anchor(other)))

    def split(self, person: int, first: int) -> int:
        """Give a person's rows from ``first`` on to a new ID, which is returned."""
        frames = self._person(person).frames
        if not frames[0] < first <= frames[-1]:
            label = self._person(person).label
            raise UserError(f"{label} must be seen before and after the frame to split at")
        splits = [edit.new_id for edit in self._edits if isinstance(edit, kinds.Split)]
        new_id = 1 + max(int(self.analysis.linked_ids.max()), *self.analysis.people, *splits)
        self._add(kinds.Split(self._anchor(person, first), int(first), new_id))
        return new_id

    def delete(self, person: int, first: int = 0, last: int = END) -> None:
        """Remove a person over a range, by default wherever they are."""
        self._require_rows(first, last, person)
        # Fragments that linking adds to this track later are not what the user chose to delete.
        frames, recording = self._person(person).frames, self.analysis.recording
        last_seen_s = recording.times[recording.frames.searchsorted(frames[-1])]
        if recording.times[-1] - last_seen_s > _STILL_TRACKED_S:
            last = min(last, frames[-1])
        first = max(first, frames[0])
        self._add(kinds.Delete(self._anchor(person, first), int(first), int(last)))

    def swap_sides(
        self, person: int, first: int = 0, last: int = END, body_part: str = "all"
    ) -> None:
        """Exchange left and right as shown over a range, for ``all``, ``arms`` or ``legs``.

        The sides then stay as they are, whatever the flip mender later finds or misses there.
        """
        require_joints(self.analysis, "Swapping left and right")
        self._require_rows(first, last, person)
        if body_part not in BODY_PARTS:
            raise UserError(f"Left and right can be swapped for {', '.join(BODY_PARTS)}")
        mended = self._mended(person, first, last, BODY_PARTS[body_part])
        anchor = self._anchor(person, first)
        self._add(kinds.SwapSides(anchor, int(first), int(last), body_part, mended))

    def move_joint(
        self, person: int, frame: int, joint: int, position: tuple[float, float] | None
    ) -> None:
        """Put a joint where it belongs, or with None mark it as unseen. Call once, on release."""
        require_joints(self.analysis, "Moving a joint")
        anchor = self._anchor(person, frame)
        if not len(self.analysis.between(frame, frame, [person])):
            raise UserError(f"{self._person(person).label} is not in frame {frame}")
        if position is not None and not all(map(math.isfinite, position)):
            raise UserError("A joint cannot be moved to there")
        if self.analysis.between(anchor.frame, anchor.frame, [person]).mirrored[0, joint]:
            joint = MIRRORED_JOINTS[joint]
        x, y = (None, None) if position is None else map(float, position)
        self._add(kinds.MoveJoint(anchor, int(frame), int(joint), x, y))

    def _add(self, edit: Edit) -> None:
        self.store.add_edit(kinds.to_record(edit))
        self._reload()

    def _reload(self) -> None:
        with self._lock:
            try:
                self._edits = [kinds.from_record(record) for record in self.store.edits()]
                defaults = LIVE if self.store.live else Settings()
                self._settings = replace(defaults, **self.store.read("settings", {}))
            except (KeyError, TypeError, ValueError) as error:
                raise UserError(
                    f"{self.store.path} has edits or settings that this version does not know"
                ) from error
            self.refresh()

    def _person(self, person: int) -> Person:
        if person not in self.analysis.people:
            raise UserError(f"Nobody has the ID {person}")
        return self.analysis.people[person]

    def _anchor(self, person: int, frame: int = 0) -> Anchor:
        """The person's first row from ``frame`` on, or else their last."""
        found = self._person(person)
        place = min(int(found.frames.searchsorted(frame)), len(found.frames) - 1)
        raw_id = self.analysis.recording.poses.ids[found.rows[place]]
        return Anchor(int(found.frames[place]), int(raw_id))

    def _mended(self, person: int, first: int, last: int, joints: int) -> tuple[Stretch, ...]:
        """Where the flip mender has exchanged any of some joints."""
        analysis = self.analysis
        labels = analysis.labels[analysis.people[person].rows].between(first, last)
        shown = analysis.between(first, last, [person])
        mirrored = shown.mirrored[shown.frames.searchsorted(labels.frames)] @ JOINT_BITS
        mended = mirrored & joints & ~labels.settled
        edges = np.flatnonzero(np.diff(mended, prepend=0, append=0))
        return tuple(
            Stretch(int(labels.frames[start]), int(labels.frames[stop - 1]), int(mended[start]))
            for start, stop in pairwise(edges)
            if mended[start]
        )

    def _require_two(self, person: int, other: int) -> None:
        if person == other:
            raise UserError("Choose two different people")

    def _require_rows(self, first: int, last: int, *people: int) -> None:
        found = [self._person(person) for person in people]
        if not any(np.any((first <= each.frames) & (each.frames <= last)) for each in found):
            raise UserError(f"That range does not have {' or '.join(p.label for p in found)} in it")
