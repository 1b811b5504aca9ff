"""SLEAP's analysis CSV: a row for each person in each frame."""

from pathlib import Path

import numpy as np

from core.export.job import Job
from core.export.poses_csv import TRIPLE, seen_triples
from core.export.text import PLAIN, SCORE, lines
from core.skeleton import JOINTS


def write(job: Job, path: Path) -> None:
    columns = [f"{joint}.{value}" for joint in JOINTS for value in ("x", "y", "score")]
    with path.open("wb") as file:
        file.write(PLAIN.header(["track", "frame_idx", "instance.score", *columns]))
        for rows in job.rows():
            ids, indices = np.unique(rows.poses.ids, return_inverse=True)
            tracks = PLAIN.words([job.labels[id_] for id_ in ids.tolist()], indices)
            scores = PLAIN.numbers(rows.poses.scores, SCORE)
            joints = PLAIN.numbers(seen_triples(rows.poses), TRIPLE)
            file.write(lines(tracks, PLAIN.numbers(rows.frames), scores, joints))
