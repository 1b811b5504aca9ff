"""The poses of a whole video, as columns."""

from dataclasses import dataclass

import numpy as np

from core.poses import Floats, Ints, Poses
from core.video.frame import Size


@dataclass(frozen=True, eq=False)
class Recording:
    """Every analysed frame, and a row for each person in each. Frames may have no rows."""

    size: Size
    frames: Ints
    """(F,) the analysed frames' numbers, rising."""
    times: Floats
    """(F,) their timestamps in seconds, as float64."""
    row_frames: Ints
    """(R,) the frame number of each row of ``poses``, never falling."""
    poses: Poses
    boxes_only: bool = False
    """Whether the model is known to find no joints, which cannot be told from no rows."""
    heights: list[int] | None = None
    """By frame number, for stills that do not all have the height of ``size``."""

    def bottoms(self, frames: Ints) -> Floats:
        """The y of the picture's bottom edge in each of some frames."""
        if self.heights is None:
            return np.full(len(frames), self.size[1], np.float32)
        return np.array(self.heights, np.float32)[frames]

    def at(self, frame: int) -> Poses:
        """The people of one frame."""
        first, last = np.searchsorted(self.row_frames, [frame, frame + 1])
        return self.poses[first:last]

    @property
    def row_times(self) -> Floats:
        """(R,) the timestamp of each row."""
        return self.times[np.searchsorted(self.frames, self.row_frames)]
