"""MOTChallenge's text format, in which frames and pixels count from 1."""

from pathlib import Path

import numpy as np

from core.export.job import Job
from core.export.text import PIXEL, PLAIN, SCORE, lines


def write(job: Job, path: Path) -> None:
    with path.open("wb") as file:
        for rows in job.rows():
            poses = rows.poses
            corners, sizes = poses.boxes[:, :2], poses.boxes[:, 2:] - poses.boxes[:, :2]
            values = np.column_stack([rows.frames + 1, poses.ids, corners + 1, sizes, poses.scores])
            file.write(lines(PLAIN.numbers(values, (0, 0, *[PIXEL] * 4, SCORE)), b",-1,-1,-1"))
