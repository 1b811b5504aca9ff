"""What recorded sources have in common: numbered frames that can be read in any order."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator
from pathlib import Path
from typing import Protocol

import numpy as np

from core.poses import Floats
from core.video.frame import Frame, Size

DEFAULT_FRAME_RATE = 30.0
"""For sources that state none."""

Passing = Callable[[Frame], None]
"""Gets the earlier frames that a seek decodes on its way. It may raise, to abandon the seek."""


class FrameReader(Protocol):
    """Random access to a clip. One thread at a time may use it."""

    def frame(self, index: int, passing: Passing | None = None) -> Frame:
        """Frame ``index`` of a straight read. In place of a damaged one, the last before it."""

    def close(self) -> None:
        """Let go of the file and of the cached frames."""


class Clip(ABC):
    """A video file, a picture or a folder of pictures. It holds nothing open."""

    path: Path
    size: Size
    times: Floats
    """Each frame's timestamp in seconds, rising from 0."""
    identity: str
    """A hash of the content, which survives moving and renaming."""
    problem: str | None = None
    """What is known to be wrong before a full read, such as that the file is cut short."""
    stills: bool = False
    """Whether the frames are unrelated pictures, with nobody to follow between them."""
    heights: list[int] | None = None
    """Each frame's own, for stills that do not all have the height of ``size``."""

    @abstractmethod
    def frames(self, start: int = 0) -> Generator[Frame]:
        """The frames from ``start`` on, less any damaged ones. Any thread may have a read open."""

    @abstractmethod
    def reader(self) -> FrameReader:
        """A new reader for scrubbing."""

    def __len__(self) -> int:
        return len(self.times)

    @property
    def name(self) -> str:
        """For people to read."""
        return self.path.name

    @property
    def frame_rate(self) -> float:
        """The mean over the clip. Use ``times`` for anything exact."""
        return float((len(self) - 1) / self.times[-1]) if len(self) > 1 else DEFAULT_FRAME_RATE

    def index_at(self, time_s: float) -> int:
        """The frame that a player shows at this time."""
        return max(int(np.searchsorted(self.times, time_s + 1e-9, side="right")) - 1, 0)
