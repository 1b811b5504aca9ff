"""What the pipeline needs from a tracker."""

from dataclasses import replace
from typing import Protocol

import numpy as np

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


class Strangers:
    """The tracker for unrelated pictures: everybody who scores enough is somebody new."""

    def __init__(self, threshold: float) -> None:
        self._threshold = threshold
        self._count = 0

    def update(self, poses: Poses, time_s: float, frame: Frame | None = None) -> Poses:
        """Number the people of one picture."""
        poses = poses[poses.scores >= self._threshold]
        ids = self._count + 1 + np.arange(len(poses), dtype=np.int32)
        self._count += len(poses)
        return replace(poses, ids=ids)

    def reset(self) -> None:
        """Count from 1 again."""
        self._count = 0

    def snapshot(self) -> bytes:
        """The count so far."""
        return str(self._count).encode()

    def restore(self, snapshot: bytes) -> None:
        """Carry on counting."""
        self._count = int(snapshot)
