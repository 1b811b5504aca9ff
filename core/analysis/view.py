"""What the overlay, the plots and the exports read."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from core.analysis import filters
from core.analysis.edits import END, Edit
from core.analysis.excerpt import Excerpt
from core.analysis.identities import DELETED, Identities, Labels, span
from core.analysis.settings import Settings
from core.poses import Ints, Poses
from core.recording import Recording

BLOCK = 512
"""Frames that are filtered together. Their grid is fixed, so every reader gets the same values."""

_CACHED_PIECES = 1200
"""Enough for an hour of five people at 30 frames/s, in about 250 MB."""


@dataclass(frozen=True, eq=False)
class Links:
    """The result of the offline pass."""

    ids: Ints
    """(R,) a new ID for each raw row."""
    doubtful: Sequence[tuple[int, int]] = ()
    """The frame and the new ID of each join that somebody should check."""


@dataclass(frozen=True, eq=False)
class Person:
    """Somebody in the recording."""

    id: int
    name: str
    """Empty until the user gives one."""
    rows: Ints
    """Their rows in the raw recording."""
    frames: Ints
    """The frames in which they were found, rising."""

    @property
    def label(self) -> str:
        return self.name or f"Person {self.id}"

    @cached_property
    def spans(self) -> Ints:
        """(K, 2) the first and last frame of each unbroken run: their lane on a timeline."""
        breaks = np.flatnonzero(np.diff(self.frames) > 1)
        return np.stack([self.frames[np.r_[0, breaks + 1]], self.frames[np.r_[breaks, -1]]], 1)


class Pieces:
    """The most recently used blocks of finished rows, keyed by all that went into them."""

    def __init__(self) -> None:
        self._kept: OrderedDict[int, Excerpt] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: int, make: Callable[[], Excerpt]) -> Excerpt:
        with self._lock:
            if key in self._kept:
                self._kept.move_to_end(key)
                return self._kept[key]
        piece = make()
        with self._lock:
            self._kept[key] = piece
            if len(self._kept) > _CACHED_PIECES:
                self._kept.popitem(last=False)
        return piece


class Analysis:
    """A recording after its offline links, the user's edits and the filters, in that order.

    It never changes and any thread may read it. Making one costs next to nothing: rows are
    finished when they are first asked for, a person and a block at a time, and analyses that share
    ``pieces`` redo only the blocks that differ.
    """

    def __init__(
        self,
        recording: Recording,
        links: Links | None = None,
        edits: Sequence[Edit] = (),
        settings: Settings | None = None,
        pieces: Pieces | None = None,
    ) -> None:
        self.recording = recording
        self.links = links
        self.edits = tuple(edits)
        self.settings = settings or Settings()
        self._pieces = pieces or Pieces()
        self.linked_ids = recording.poses.ids if links is None else links.ids
        self._identities = Identities(recording, self.linked_ids, self.edits)

    def with_settings(self, settings: Settings) -> Analysis:
        """The same under other settings, which are not stored."""
        return Analysis(self.recording, self.links, self.edits, settings, self._pieces)

    @property
    def names(self) -> dict[int, str]:
        """The names that the user gave, by ID."""
        return self._identities.names

    @property
    def has_joints(self) -> bool:
        """False for the deformable part model."""
        recording = self.recording
        return not (recording.boxes_only or np.isnan(recording.poses.joint_scores[:1]).any())

    @cached_property
    def labels(self) -> Labels:
        """The final ID of every raw row."""
        return self._identities.labels(slice(None))

    @cached_property
    def people(self) -> dict[int, Person]:
        """Everybody, by rising ID. This reads the whole recording: do not ask at every frame."""
        ids = self.labels.ids
        order = np.argsort(ids.astype(np.min_scalar_type(ids.max(initial=0))), kind="stable")
        people = {}
        for rows in np.split(order, np.flatnonzero(np.diff(ids[order])) + 1):
            if len(rows) and (id_ := int(ids[rows[0]])) != DELETED:
                people[id_] = Person(id_, self.names.get(id_, ""), rows, self.labels.frames[rows])
        return people

    def at(self, frame: int) -> Poses:
        """The people of one frame, by rising ID. Nobody, if it has not been analysed."""
        return self.between(frame, frame).poses

    def between(
        self, first: int = 0, last: int = END, people: Collection[int] | None = None
    ) -> Excerpt:
        """The rows from one frame to another, both included, of some people or of all."""
        rows = Excerpt.concatenate(list(self._finished(first, last, people)))
        if people is not None and len(people) == 1:
            return rows
        return rows[np.argsort(rows.frames, kind="stable")]

    def _finished(self, first: int, last: int, people: Collection[int] | None) -> Iterator[Excerpt]:
        frames, row_frames = self.recording.frames, self.recording.row_frames
        analysed = frames[span(frames, first, last)]
        if not len(analysed):
            return
        blocks = range(analysed[0] // BLOCK, analysed[-1] // BLOCK + 1)
        contexts = {block: ends for block in blocks if (ends := self._context(block))}
        whole = span(row_frames, min(contexts.values())[0], max(contexts.values())[1])
        labels = self._identities.labels(whole)
        for block, context in contexts.items():
            near = span(labels.frames, *context)
            ids = labels.ids[near]
            own = max(first, block * BLOCK), min(last, (block + 1) * BLOCK - 1)
            for person in self._candidates(ids, span(labels.frames[near], *own)):
                if person != DELETED and (people is None or person in people):
                    rows = near.start + np.flatnonzero(ids == person)
                    piece = self._piece(block, context, whole.start + rows, labels[rows])
                    piece = piece[span(piece.frames, first, last)]
                    own_ids = np.full(len(piece), person, np.int32)
                    yield replace(piece, poses=replace(piece.poses, ids=own_ids))

    def _candidates(self, ids: Ints, rows: slice) -> list[int]:
        """Those who are in some rows, or may be filled in because they are on both sides."""
        if self.settings.max_gap_s:
            return list(np.intersect1d(ids[: rows.stop], ids[rows.start :]).tolist())
        return list(np.unique(ids[rows]).tolist())

    def _context(self, block: int) -> tuple[int, int] | None:
        """The first and last frame that a block's values depend on, if any of it was analysed."""
        frames, times = self.recording.frames, self.recording.times
        own = times[span(frames, block * BLOCK, (block + 1) * BLOCK - 1)]
        if not len(own):
            return None
        reach = filters.reach_s(self.settings) + 0.01
        start, stop = times.searchsorted([own[0] - reach, own[-1] + reach])
        return int(frames[start]), int(frames[stop - 1])

    def _piece(self, block: int, context: tuple[int, int], rows: Ints, labels: Labels) -> Excerpt:
        recording = self.recording
        own = self._identities.moves.get(int(labels.ids[0]), ())
        moves = tuple(move for move in own if context[0] <= move.frame <= context[1])
        analysed = span(recording.frames, *context)
        frames, times = recording.frames[analysed], recording.times[analysed]
        edited = labels.reassigned, labels.settled, labels.swapped
        columns = labels.frames, *edited, recording.poses.centers[rows]
        filtering = replace(self.settings, metres_per_pixel=None)

        def make() -> Excerpt:
            piece = filters.finish(recording.poses[rows], labels, moves, frames, times, filtering)
            return piece[span(piece.frames, block * BLOCK, (block + 1) * BLOCK - 1)]

        key = block, filtering, moves, *(column.tobytes() for column in (times, *columns))
        return self._pieces.get(hash(key), make)
