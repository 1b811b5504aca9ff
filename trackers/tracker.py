"""The live tracker."""

import json
from dataclasses import replace

import numpy as np

from core.poses import Poses, box_overlap
from core.video.frame import Frame


class PoseTracker:
    """Follows people by the overlap of their boxes."""

    def __init__(self, threshold: float, live: bool) -> None:
        self.threshold = threshold
        self.reset()

    def reset(self) -> None:
        """Forget everybody."""
        self._last = Poses.empty()
        self._next_id = 1

    def update(self, poses: Poses, time_s: float, frame: Frame | None = None) -> Poses:
        """The people to report for this frame."""
        from scipy.optimize import linear_sum_assignment

        ids = np.zeros(len(poses), np.int32)
        overlap = box_overlap(self._last.boxes, poses.boxes)
        for track, row in zip(*linear_sum_assignment(-overlap), strict=True):
            if overlap[track, row] > 0.2:
                ids[row] = self._last.ids[track]
        new = (ids == 0) & (poses.scores >= self.threshold)
        ids[new] = self._next_id + np.arange(new.sum())
        self._next_id += int(new.sum())
        self._last = replace(poses, ids=ids)[ids > 0]
        return self._last

    def snapshot(self) -> bytes:
        """All that the tracker remembers."""
        last = self._last
        return json.dumps([self._next_id, last.ids.tolist(), last.boxes.tolist()]).encode()

    def restore(self, snapshot: bytes) -> None:
        """Carry on from a snapshot."""
        self._next_id, ids, boxes = json.loads(snapshot)
        last = Poses.from_boxes(boxes, np.ones(len(ids)))
        self._last = replace(last, ids=np.array(ids, np.int32))
