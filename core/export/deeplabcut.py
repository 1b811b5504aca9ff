"""DeepLabCut's multi-animal CSV: a row for every frame from 0, and columns for every person."""

from pathlib import Path

import numpy as np

from core.analysis.view import BLOCK
from core.errors import UserError
from core.export.job import Batch, Job
from core.export.poses_csv import TRIPLE, seen_triples
from core.export.text import PLAIN, Cells, lines, spread
from core.skeleton import JOINTS

MOST_CELLS = 2_000_000_000

_COORDINATES = ("x", "y", "likelihood")
_CELLS_EACH = len(JOINTS) * len(_COORDINATES)


def write(job: Job, path: Path) -> None:
    job.require_somebody()
    people, frames = len(job.labels), int(job.frames[-1]) + 1
    if people * frames * _CELLS_EACH > MOST_CELLS:
        raise UserError(
            f"{people:,} people in {frames:,} frames is past the limit of {MOST_CELLS:,} cells "
            "for DeepLabCut CSV: choose fewer people, or SLEAP CSV"
        )
    columns = [
        ("adaptivepose", label, joint, coordinate)
        for label in job.labels.values()
        for joint in JOINTS
        for coordinate in _COORDINATES
    ]
    with path.open("wb") as file:
        for row in zip(("scorer", "individuals", "bodyparts", "coords"), *columns, strict=True):
            file.write(PLAIN.header(row))
        written = 0
        for batch in job.batches():
            # Readers take the time from a row's place, so no frame may be left out.
            for start in range(written, batch.frames[0], BLOCK):
                skipped = np.arange(start, min(start + BLOCK, batch.frames[0]))
                file.write(lines(PLAIN.numbers(skipped), b"," * len(columns)))
            written = batch.frames[-1] + 1
            numbers = PLAIN.numbers(np.arange(batch.frames[0], written))
            file.write(lines(numbers, *(_cells(batch, person) for person in job.labels)))


def _cells(batch: Batch, person: int) -> Cells | bytes:
    own = batch.rows.poses.ids == person
    if not own.any():
        return b"," * _CELLS_EACH
    rows, first, last = batch.rows[own], batch.frames[0], batch.frames[-1]
    values = spread(seen_triples(rows.poses), rows.frames - first, last + 1 - first)
    return PLAIN.numbers(values, TRIPLE)
