"""Show how the results file's time, memory and size grow with the length of the video.

    python -m benchmarks.store --minutes 15 30 60

Five people at 30 frames/s are written as the pipeline writes them. Then a fresh process opens the
file, checks it, reads every frame and builds the view that the window shows.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks.exports import PEOPLE, RATE
from benchmarks.motion import SIZE, recording_of, walker
from benchmarks.processes import apart, peak_megabytes
from core.analysis.workbench import Workbench
from core.store import Store

FRAMES_PER_COMMIT = 30
SNAPSHOT_BYTES = 30_000

Clock = Callable[[], float]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, nargs="+", default=[15, 30, 60])
    parser.add_argument("--cpu-time", action="store_true", help="for a machine that is busy")
    args = parser.parse_args()
    clock = time.process_time if args.cpu_time else time.perf_counter
    print(
        "| Minutes | File | Writing a frame | Peak memory, writing | Opening | Peak memory, open |"
    )
    print("|---|---|---|---|---|---|")
    for minutes in args.minutes:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "results.sqlite"
            cells = [apart(_write, path, minutes, clock), apart(_open, path, clock)]
            print(f"| {minutes:g} | {path.stat().st_size / 1e6:.0f} MB |", " | ".join(cells), "|")


def _write(path: Path, minutes: float, clock: Clock) -> str:
    times = np.arange(RATE) / RATE
    second = recording_of(times, *(walker(times, 300 * (n + 1)) for n in range(PEOPLE)))
    people = [second.at(frame) for frame in range(RATE)]
    count = round(minutes * 60 * RATE)
    chance = np.random.default_rng(0)
    with Store(path, create=True) as store:
        store.write("size", SIZE)
        started = clock()
        for frame in range(count):
            store.append(frame, frame / RATE, people[frame % RATE])
            if frame % FRAMES_PER_COMMIT == 0:
                store.commit(chance.bytes(SNAPSHOT_BYTES))
        store.commit()
        cells = f"{1e6 * (clock() - started) / count:.0f} µs | {peak_megabytes():.0f} MB"
        store.write("links", {"ids": np.tile(people[0].ids, count), "doubtful": []})
    return cells


def _open(path: Path, clock: Clock) -> str:
    started = clock()
    with Store(path) as store:
        assert len(Workbench(store).analysis.recording.at(0)) == PEOPLE
        return f"{clock() - started:.2f} s | {peak_megabytes():.0f} MB"


if __name__ == "__main__":
    main()
