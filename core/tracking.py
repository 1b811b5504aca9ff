"""What the pipeline needs from a tracker."""

from typing import Protocol

from core.poses import Poses
from core.video.frame import Frame


class Tracker(Protocol):
    """Gives identities to the people of successive frames."""

    def update(self, poses: Poses, time_s: float, frame: Frame | None = None) -> Poses:
        """The people to report for this frame, with IDs from 1 up and their measured positions."""

    def reset(self) -> None:
        """Forget everybody."""

    def snapshot(self) -> bytes:
        """All that the tracker remembers, to be stored with the results so far."""

    def restore(self, snapshot: bytes) -> None:
        """Carry on from a snapshot, with the same results as if there had been no break."""
