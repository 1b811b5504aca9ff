"""The one pose type, which flows from the estimator through the tracker to the store."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from core.skeleton import AREA_PER_BOX, JOINTS, OKS_SIGMAS, PARTS

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]

UNTRACKED = -1
LOOK_SIZE = 96


@dataclass(frozen=True, eq=False)
class Poses:
    """N people, one row each, in pixels of the upright picture. NaN means missing.

    Treat the arrays as read-only, and make changed copies with ``dataclasses.replace``.
    """

    ids: Ints
    """(N,) track IDs, or ``UNTRACKED``."""
    scores: Floats
    """(N,) from 0 to 1."""
    boxes: Floats
    """(N, 4) left, top, right, bottom. Never missing."""
    centers: Floats
    """(N, 2)."""
    parts: Floats
    """(N, 7, 2) part points. The deformable part model puts its six part centers first."""
    joints: Floats
    """(N, 17, 2). An unseen joint is NaN and keeps its score."""
    joint_scores: Floats
    """(N, 17) from 0 to 1, or NaN from a model that has no joints."""
    looks: NDArray[np.uint8] = field(default_factory=lambda: np.empty((0, LOOK_SIZE), np.uint8))
    """(N, 96) the colours by which the tracker knows a person again. Zeros when left out."""

    def __post_init__(self) -> None:
        if len(self.looks) == 0 and len(self):
            object.__setattr__(self, "looks", np.zeros((len(self), LOOK_SIZE), np.uint8))

    @classmethod
    def from_boxes(cls, boxes: Floats, scores: Floats) -> Poses:
        """Untracked people of whom only the box is known."""
        boxes = np.asarray(boxes, np.float32).reshape(-1, 4)
        count = len(boxes)
        return cls(
            ids=np.full(count, UNTRACKED, np.int32),
            scores=np.asarray(scores, np.float32),
            boxes=boxes,
            centers=(boxes[:, :2] + boxes[:, 2:]) / 2,
            parts=np.full((count, len(PARTS), 2), np.nan, np.float32),
            joints=np.full((count, len(JOINTS), 2), np.nan, np.float32),
            joint_scores=np.full((count, len(JOINTS)), np.nan, np.float32),
        )

    @classmethod
    def empty(cls) -> Poses:
        """Nobody."""
        return cls.from_boxes(np.empty((0, 4)), np.empty(0))

    @classmethod
    def concatenate(cls, groups: Sequence[Poses]) -> Poses:
        """The rows of all the groups, in order."""
        groups = groups or [cls.empty()]
        return cls(*(np.concatenate([getattr(g, f.name) for g in groups]) for f in fields(cls)))

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, rows: slice | Sequence[int] | NDArray[Any]) -> Poses:
        return Poses(*(getattr(self, f.name)[rows] for f in fields(self)))

    @property
    def seen(self) -> NDArray[np.bool_]:
        """(N, 17): which joints have a position."""
        return ~np.isnan(self.joints[..., 0])


def pose_similarity(joints: Floats, others: Floats, boxes: Floats) -> Floats:
    """(N, M) object keypoint similarity over the joints that both have; NaN where there are none.

    ``boxes`` belong to ``joints`` and give the scale.
    """
    areas = AREA_PER_BOX * (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])
    squared = np.square(joints[:, None] - others[None])
    spread = -8 * OKS_SIGMAS**2 * np.maximum(areas, 1)[:, None, None]
    each = np.exp(np.maximum((squared[..., 0] + squared[..., 1]) / spread, -50))
    shared = (each > 0).sum(-1)
    return np.fmax(each, 0).sum(-1) / np.where(shared > 0, shared, np.nan)


def box_overlap(boxes: Floats, others: Floats) -> Floats:
    """(N, M) intersection over union."""
    return paired_overlap(boxes[:, None], others[None])


def paired_overlap(boxes: Floats, others: Floats) -> Floats:
    """The intersection over union of each box with its own other. Leading axes broadcast."""
    low = np.maximum(boxes[..., :2], others[..., :2])
    high = np.minimum(boxes[..., 2:], others[..., 2:])
    sides = (np.maximum(high - low, 0), *(b[..., 2:] - b[..., :2] for b in (boxes, others)))
    shared, area, other_area = (side[..., 0] * side[..., 1] for side in sides)
    return shared / np.maximum(area + other_area - shared, 1e-9)
