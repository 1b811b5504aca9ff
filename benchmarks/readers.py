"""Check that other tools read our exports back to the values that went in.

    python3.12 -m venv readers && readers/bin/pip install -r benchmarks/readers.txt
    python -m benchmarks.readers readers/bin/python

COCO results and MP4 are read back in the tests, by pycocotools and FFmpeg.
"""

import argparse
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.motion import SIZE, recording_of, walker, with_noise
from core.analysis.edits import Anchor, Rename
from core.analysis.settings import LIVE
from core.analysis.view import BLOCK, Analysis
from core.export.formats import export
from core.export.job import Job
from core.export.trc import MARKERS
from core.skeleton import JOINTS

COUNT, SCALE, NAME = BLOCK + 40, 0.004, "Zoë, Jr"
TIMES = np.cumsum(np.random.default_rng(0).uniform(0.02, 0.05, COUNT))
PEOPLE = [with_noise(walker(TIMES, x, 30), 2, 0.1, seed=x) for x in (200, 900)]
PEOPLE[0].scores[[*range(3), *range(100, 110)]] = 0
PEOPLE[1].scores[:120] = 0
PRESENT = np.stack([person.scores > 0 for person in PEOPLE], axis=1)
TRUTH = np.where(PRESENT[..., None, None], np.stack([p.joints for p in PEOPLE], axis=1), np.nan)
"""(frame, person, joint, axis). People come and go, joints are unseen and times are uneven."""

SETTINGS = replace(LIVE, metres_per_pixel=SCALE)
JOB = Job(Analysis(recording_of(TIMES, *PEOPLE), None, [Rename(Anchor(3, 1), NAME)], SETTINGS))


def write_exports(folder: Path) -> None:
    """Each format, and beside them what a reader should find."""
    for name in ("truth/walk/gt", "found/ours/data"):
        (folder / name).mkdir(parents=True)
    export("dlc", replace(JOB, first=50), folder / "dlc.csv")
    export("sleap", JOB, folder / "sleap.csv")
    export("openpose", JOB, folder / "openpose")
    export("mot", JOB, folder / "found/ours/data/walk.txt")
    export("trc", replace(JOB, people=[1]), folder / "walk.trc")
    boxes = [
        [frame + 1, 7 + person, *(PEOPLE[person].boxes[frame, :2] + 1), 200, 402, 1, 1, 1]
        for frame, person in np.argwhere(PRESENT)
    ]
    np.savetxt(folder / "truth/walk/gt/gt.txt", boxes, "%g", ",")
    x, y = TRUTH[3:, 0].transpose(2, 0, 1)
    np.savez(
        folder / "expected.npz",
        joints=TRUTH,
        present=PRESENT,
        names=[NAME, "person2"],
        joint_names=JOINTS,
        marker_names=MARKERS,
        trc_times=TIMES[3:],
        trc_values=SCALE * np.stack([x, SIZE[1] - y, 0 * x], axis=-1).reshape(-1, 51),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", help="that of the readers' environment")
    python, script = parser.parse_args().python, Path(__file__).with_name("readers_peer.py")
    with tempfile.TemporaryDirectory() as folder:
        write_exports(Path(folder))
        subprocess.run([python, "-P", script, folder], check=True)


if __name__ == "__main__":
    main()
