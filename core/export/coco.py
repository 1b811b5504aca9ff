"""COCO results: keypoints, or boxes from a model that has no joints."""

from pathlib import Path

import numpy as np

from core.export.job import Job
from core.export.poses_csv import TRIPLE, seen_triples
from core.export.text import PIXEL, PLAIN, SCORE, Cells, bare, joined
from core.poses import Poses
from core.skeleton import PART_OF_JOINT


def write(job: Job, path: Path) -> None:
    key, cells = (b"keypoints", _keypoints) if job.analysis.has_joints else (b"bbox", _boxes)
    with path.open("wb") as file:
        file.write(b"[")
        for number, rows in enumerate(job.rows()):
            text = joined(
                *(b',\n{"image_id":', bare(PLAIN.numbers(rows.frames))),
                *(b',"category_id":1,"track_id":', bare(PLAIN.numbers(rows.poses.ids))),
                *(b',"score":', bare(PLAIN.numbers(rows.poses.scores, SCORE))),
                *(b',"%s":[' % key, bare(cells(rows.poses)), b"]}"),
            )
            file.write(text if number else text[1:])
        file.write(b"\n]\n")


def _keypoints(poses: Poses) -> Cells:
    """Scoring takes every position as a guess, so an unseen joint gets its part point, not 0, 0."""
    values = seen_triples(poses)
    for guess in (poses.parts[:, PART_OF_JOINT], poses.centers[:, None]):
        np.copyto(values[..., :2], guess, where=np.isnan(values[..., :2]))
    return PLAIN.numbers(np.nan_to_num(values), TRIPLE)


def _boxes(poses: Poses) -> Cells:
    corners = poses.boxes[:, :2]
    return PLAIN.numbers(np.hstack([corners, poses.boxes[:, 2:] - corners]), PIXEL)
