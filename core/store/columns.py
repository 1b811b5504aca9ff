"""A recording in memory that grows at its end without being copied each time."""

import numpy as np

from core.poses import Poses
from core.recording import Recording
from core.store.format import COLUMNS, PERSON, FrameRow, unpack_people
from core.video.frame import Size


class _Column:
    def __init__(self, dtype: np.dtype) -> None:
        self._room = np.empty(0, dtype)
        self._length = 0

    def reserve(self, length: int) -> None:
        if length > len(self._room):
            room = np.empty((length, *self._room.shape[1:]), self._room.dtype)
            room[: self._length] = self.values
            self._room = room

    def extend(self, values: np.ndarray) -> None:
        end = self._length + len(values)
        if end > len(self._room):
            self.reserve(2 * end)
        self._room[self._length : end] = values
        self._length = end

    @property
    def values(self) -> np.ndarray:
        view = self._room[: self._length]
        view.flags.writeable = False
        return view


class Columns:
    """The frames that a store has read so far."""

    def __init__(self) -> None:
        self._frames, self._row_frames = _Column(np.dtype(np.int64)), _Column(np.dtype(np.int64))
        self._times = _Column(np.dtype(np.float64))
        self._people = {name: _Column(PERSON[name]) for name in COLUMNS}
        self.last_frame = -1

    def reserve(self, people: int) -> None:
        """Make room for this many rows in all."""
        for column in (self._row_frames, *self._people.values()):
            column.reserve(people)

    def extend(self, rows: list[FrameRow]) -> None:
        """Add frames that come after ``last_frame``."""
        if not rows:
            return
        people = unpack_people(rows)
        frames, times, blobs, _ = zip(*rows, strict=True)
        self._frames.extend(np.array(frames))
        self._times.extend(np.array(times))
        self._row_frames.extend(np.repeat(frames, [len(b) // PERSON.itemsize for b in blobs]))
        for name, column in self._people.items():
            column.extend(people[name])
        self.last_frame = frames[-1]

    def recording(self, size: Size, boxes_only: bool, heights: list[int] | None) -> Recording:
        """A read-only view, which later frames leave as it is."""
        poses = Poses(**{name: column.values for name, column in self._people.items()})
        frames, times = self._frames.values, self._times.values
        return Recording(size, frames, times, self._row_frames.values, poses, boxes_only, heights)
