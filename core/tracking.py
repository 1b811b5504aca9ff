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
