"""OpenSim's TRC: one person's joints as markers, in metres and real time, with Y up and Z zero."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from core.export.job import Job
from core.export.text import SECOND, TABS, lines, spread
from core.skeleton import JOINTS

MARKERS = [joint.title().replace("Left_", "L").replace("Right_", "R") for joint in JOINTS]

_METRE = 5


def write(job: Job, path: Path) -> None:
    job.require_somebody()
    [person] = job.labels
    recording, settings = job.analysis.recording, job.analysis.settings
    seen_in = job.analysis.people[person].frames
    job = replace(job, first=max(job.first, seen_in[0]), last=min(job.last, seen_in[-1]))
    with path.open("wb") as file:
        file.write(_header(job, person))
        for batch in job.batches():
            x, y = batch.rows.poses.joints.transpose(2, 0, 1)
            up = recording.bottoms(batch.rows.frames)[:, None] - y
            markers = np.stack([x, up, 0 * x], -1) * settings.metres_per_pixel
            places = batch.frames.searchsorted(batch.rows.frames)
            times = TABS.numbers(batch.times / settings.slow_motion, SECOND)
            cells = TABS.numbers(spread(markers, places, len(batch.frames)), _METRE)
            # Without a closing tab, OpenSim loses the last cell of a row if it is empty.
            file.write(lines(TABS.numbers(batch.frames + 1), times, cells, b"\t"))


def _header(job: Job, person: int) -> bytes:
    recording, count = job.analysis.recording, len(job.frames)
    start, end = recording.times[recording.frames.searchsorted(job.frames[[0, -1]])]
    frames_per_s = (count - 1) / (end - start) if end > start else 1
    rate = f"{frames_per_s * job.analysis.settings.slow_motion:.6g}"
    facts = {
        **{"DataRate": rate, "CameraRate": rate, "NumFrames": count, "NumMarkers": len(MARKERS)},
        **{"Units": "m", "OrigDataRate": rate, "OrigDataStartFrame": job.frames[0] + 1},
        "OrigNumFrames": count,
    }
    rows = (
        ["PathFileType", "4", "(X/Y/Z)", f"person{person}.trc"],
        list(facts),
        [str(value) for value in facts.values()],
        ["Frame#", "Time", *(cell for marker in MARKERS for cell in (marker, "", ""))],
        ["", "", *(f"{axis}{number + 1}" for number in range(len(MARKERS)) for axis in "XYZ"), ""],
    )
    return b"".join(map(TABS.header, rows))
