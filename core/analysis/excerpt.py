"""Finished poses, with where each value came from."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from core.poses import Floats, Ints, Poses
from core.skeleton import JOINTS


class Origin(IntEnum):
    """Where a value came from. Smoothing does not change it."""

    MISSING = 0
    MEASURED = 1
    MENDED = 2
    """Measured, and moved to the other side of the body by the flip mender."""
    FILLED = 3
    EDITED = 4


@dataclass(frozen=True, eq=False)
class Excerpt:
    """A row for each person in each frame of a range, by frame and then by ID."""

    frames: Ints
    """(R,) each row's frame number."""
    times: Floats
    """(R,) each row's timestamp in the video."""
    poses: Poses
    row_origins: NDArray[np.uint8]
    """(R,) filled if the whole person is, and edited if the user changed whose row it is."""
    origins: NDArray[np.uint8]
    """(R, 17) each joint's ``Origin``."""
    mirrored: NDArray[np.bool_]
    """(R, 17) whether the raw row has the joint on the other side."""

    @classmethod
    def concatenate(cls, groups: Sequence[Excerpt]) -> Excerpt:
        """The rows of all the groups, in order."""
        no_joints = np.empty((0, len(JOINTS)), bool)

        def joined(name: str, nothing: NDArray[Any]) -> NDArray[Any]:
            return np.concatenate([nothing, *(getattr(group, name) for group in groups)])

        return cls(
            joined("frames", np.empty(0, np.int32)),
            joined("times", np.empty(0)),
            Poses.concatenate([group.poses for group in groups]),
            joined("row_origins", np.empty(0, np.uint8)),
            joined("origins", no_joints.astype(np.uint8)),
            joined("mirrored", no_joints),
        )

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, rows: slice | NDArray[Any]) -> Excerpt:
        return Excerpt(*(column[rows] for column in vars(self).values()))
