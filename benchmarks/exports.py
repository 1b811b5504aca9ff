"""Time each export, and the workbench's reactions, on recordings of several lengths.

    python -m benchmarks.exports --minutes 15 30 60

Five people walk at 30 frames/s, with jitter, unseen joints and left-right flips. Each export runs
in a fresh process that opens the results file, so its time and memory are all that a user pays.
"""

import argparse
import shutil
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.motion import recording_of, store_of, walker, with_flips, with_noise
from benchmarks.processes import apart, peak_megabytes
from core.analysis.doubts import find_doubts
from core.analysis.measures import series
from core.analysis.workbench import Workbench
from core.export.formats import FORMATS, export
from core.export.job import Job
from core.store import Store
from core.video.sources import DEMO, open_clip

RATE, PEOPLE, EARLIER_EDITS = 30, 5, 100

Clock = Callable[[], float]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, nargs="+", default=[15, 30, 60])
    parser.add_argument("--formats", nargs="*", choices=FORMATS, default=list(FORMATS))
    parser.add_argument("--cpu-time", action="store_true", help="for a machine that is busy")
    args = parser.parse_args()
    clock = time.process_time if args.cpu_time else time.perf_counter
    table: dict[str, list[str]] = {}
    for minutes in args.minutes:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "results.sqlite"
            apart(_make_results, path, minutes)
            for name in (name for name in args.formats if name != "mp4"):
                table.setdefault(name, []).append(apart(_time_export, path, name, clock))
            for name, seconds in apart(_time_workbench, path, clock).items():
                table.setdefault(name, []).append(f"{1000 * seconds:.1f} ms")
    print("| |", " | ".join(f"{minutes:g} min" for minutes in args.minutes), "|")
    print("|---" * (len(args.minutes) + 1) + "|")
    for name, cells in table.items():
        print(f"| {name} |", " | ".join(cells), "|")
    if "mp4" in args.formats:
        print(apart(_time_video, clock))


def _make_results(path: Path, minutes: float) -> None:
    times = np.arange(round(minutes * 60 * RATE)) / RATE
    people = [
        with_flips(times, with_noise(walker(times, 300 * (n + 1)), 3, 0.05, seed=n), seed=n)
        for n in range(PEOPLE)
    ]
    with store_of(recording_of(times, *people), path) as store:
        store.write("settings", {"metres_per_pixel": 0.004})


def _time_export(path: Path, name: str, clock: Clock) -> str:
    output = path.with_name(f"output{FORMATS[name].suffix}")
    started = clock()
    with Store(path) as store:
        export(name, Job.of(store, people=[1] if FORMATS[name].one_person else None), output)
    result = f"{clock() - started:.1f} s, {peak_megabytes():.0f} MB"
    shutil.rmtree(output) if output.is_dir() else output.unlink()
    return result


def _time_workbench(path: Path, clock: Clock) -> dict[str, float]:
    seconds: dict[str, float] = {}

    def timed(name: str, work: Callable[[], Any]) -> Any:
        started = clock()
        result = work()
        seconds[name] = clock() - started
        return result

    with Store(path) as store:
        bench = timed("open", partial(Workbench, store))
        count = len(bench.analysis.recording.frames)
        middle = count // 2
        for frame in np.linspace(0, count - 1, EARLIER_EDITS).astype(int).tolist():
            bench.swap(3, 4, frame)
        timed("poses after a seek", lambda: bench.analysis.at(middle))
        timed("poses after a step", lambda: bench.analysis.at(middle + 1))
        timed("first plot", lambda: series(bench.analysis, 1, "left_knee_angle"))
        timed("doubtful moments", lambda: find_doubts(bench.analysis))
        timed("an edit", lambda: bench.move_joint(1, middle, 13, (500, 500)))
        timed("poses after it", lambda: bench.analysis.at(middle))
        timed("lanes after it", lambda: [each.spans for each in bench.analysis.people.values()])
        timed("plot after it", lambda: series(bench.analysis, 1, "left_knee_angle"))
    return seconds


def _time_video(clock: Clock) -> str:
    from app.window.startup import start_qt

    start_qt(display=False)
    from app.window.scenes import Look, overlay_painter
    from core.analysis.view import Analysis

    clip = open_clip(DEMO)
    people = [walker(clip.times, 100 * (n + 1)) for n in range(PEOPLE)]
    lift = np.array([0, -450], np.float32)
    people = [replace(p, joints=p.joints + lift, parts=p.parts + lift) for p in people]
    analysis = Analysis(recording_of(clip.times, *people))
    with tempfile.TemporaryDirectory() as folder:
        started = clock()
        job = Job(analysis, source=DEMO, draw=overlay_painter(analysis, Look()))
        export("mp4", job, Path(folder) / "output.mp4")
        rate = len(clip) / (clock() - started)
    return f"mp4: {rate:.0f} frames/s on the demo clip, {clip.size[0]}x{clip.size[1]}"


if __name__ == "__main__":
    main()
