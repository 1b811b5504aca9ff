"""Our own CSV: a row for each person in each frame, and one for a frame with nobody in it."""

from pathlib import Path

import numpy as np

from core.analysis.excerpt import Excerpt, Origin
from core.export.job import Batch, Job
from core.export.text import PIXEL, PLAIN, SCORE, SECOND, SPREADSHEET, Cells, Dialect, lines, spread
from core.poses import Floats, Poses
from core.skeleton import JOINTS, PARTS

_BOX_PARTS = 6

COLUMNS = (
    *("frame", "time_s", "track_id", "score", "center_x", "center_y"),
    *(f"{joint}_{value}" for joint in JOINTS for value in ("x", "y", "score")),
    *(f"{part}_{axis}" for part in PARTS for axis in "xy"),
)
BOX_COLUMNS = (
    *("box_left", "box_top", "box_right", "box_bottom"),
    *(f"part{number + 1}_{axis}" for number in range(_BOX_PARTS) for axis in "xy"),
)
"""Added for the deformable part model, whose parts are not the body's seven."""

DETAIL_COLUMNS = ("name", "origin", *(f"{joint}_origin" for joint in JOINTS))

ORIGIN_WORDS = ["" if origin == Origin.MISSING else origin.name.lower() for origin in Origin]

TRIPLE = (PIXEL, PIXEL, SCORE)


def triples(poses: Poses) -> Floats:
    """(N, 17, 3) each joint's x, y and score."""
    return np.concatenate([poses.joints, poses.joint_scores[..., None]], axis=-1)


def seen_triples(poses: Poses) -> Floats:
    """The same, with no score for a joint that has no position."""
    return np.where(poses.seen[..., None], triples(poses), np.nan)


def name_cells(job: Job, rows: Excerpt, dialect: Dialect) -> Cells:
    """Each row's name, or an empty cell."""
    ids, indices = np.unique(rows.poses.ids, return_inverse=True)
    return dialect.words([*(job.analysis.names.get(id_, "") for id_ in ids.tolist()), ""], indices)


def write(job: Job, path: Path, dialect: Dialect = PLAIN) -> None:
    columns = COLUMNS + BOX_COLUMNS * (not job.analysis.has_joints) + DETAIL_COLUMNS * job.details
    with path.open("wb") as file:
        file.write(dialect.start + dialect.header(columns))
        file.writelines(_lines(job, batch, dialect, len(columns)) for batch in job.batches())


def write_spreadsheet(job: Job, path: Path) -> None:
    write(job, path, SPREADSHEET)


def _lines(job: Job, batch: Batch, dialect: Dialect, columns: int) -> bytes:
    rows = batch.rows
    repeats = np.bincount(batch.frames.searchsorted(rows.frames), minlength=len(batch.frames))
    frame_of_line = np.repeat(np.arange(len(batch.frames)), np.maximum(repeats, 1))
    cells = np.concatenate(_person_cells(job, rows, dialect), axis=1)
    if len(frame_of_line) > len(rows):
        nobody = repeats[frame_of_line] == 0
        cells = spread(cells, ~nobody, len(nobody), 0)
        cells[nobody, : columns - 2] = ord(dialect.separator)
    frames = dialect.numbers(batch.frames)[frame_of_line]
    return lines(frames, dialect.numbers(batch.times, SECOND)[frame_of_line], cells)


def _person_cells(job: Job, rows: Excerpt, dialect: Dialect) -> list[Cells]:
    poses, numbers = rows.poses, dialect.numbers
    cells = [numbers(poses.ids), numbers(poses.scores, SCORE), numbers(poses.centers, PIXEL)]
    cells.append(numbers(triples(poses), TRIPLE))
    if job.analysis.has_joints:
        cells.append(numbers(poses.parts, PIXEL))
    else:
        cells.append(numbers(np.full_like(poses.parts, np.nan)))
        cells += [numbers(poses.boxes, PIXEL), numbers(poses.parts[:, :_BOX_PARTS], PIXEL)]
    if job.details:
        cells.append(name_cells(job, rows, dialect))
        cells += [dialect.words(ORIGIN_WORDS, each) for each in (rows.row_origins, rows.origins)]
    return cells
