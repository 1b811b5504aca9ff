"""Angles, speeds and positions: a row for each person in each frame that has them."""

from pathlib import Path

import numpy as np

from core.analysis.measures import ANGLE_JOINTS, MEASURES, measure, unit
from core.export.job import Job
from core.export.poses_csv import ORIGIN_WORDS, name_cells
from core.export.text import PLAIN, SECOND, SPREADSHEET, Dialect, lines

_UNITS = {
    "°": ("deg", 2),
    "px": ("px", 2),
    "px/s": ("px_s", 2),
    "m": ("m", 4),
    "m/s": ("m_s", 4),
}
"""How each unit ends a column's name, and its decimal places."""


def write(job: Job, path: Path, dialect: Dialect = PLAIN) -> None:
    settings = job.analysis.settings
    endings, places = zip(*(_UNITS[unit(name, settings)] for name in MEASURES), strict=True)
    columns = ["frame", "time_s", "real_time_s", "track_id", "name"]
    columns += [f"{name}_{ending}" for name, ending in zip(MEASURES, endings, strict=True)]
    columns += [f"{name}_origin" for name in ANGLE_JOINTS] * job.details
    with path.open("wb") as file:
        file.write(dialect.start + dialect.header(columns))
        for rows in job.rows():
            values = measure(job.analysis, rows, MEASURES)
            times = rows.times[:, None] / (1, settings.slow_motion)
            cells = [dialect.numbers(times, SECOND), dialect.numbers(rows.poses.ids)]
            cells += [name_cells(job, rows, dialect), dialect.numbers(values, places)]
            if job.details:
                origins = [rows.origins[:, joints].max(axis=1) for joints in ANGLE_JOINTS.values()]
                known = ~np.isnan(values[:, : len(origins)])
                cells.append(dialect.words(ORIGIN_WORDS, np.stack(origins, axis=1) * known))
            file.write(lines(dialect.numbers(rows.frames), *cells))


def write_spreadsheet(job: Job, path: Path) -> None:
    write(job, path, SPREADSHEET)
