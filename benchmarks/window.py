"""Times the real window: ``python -m benchmarks.window [launch] [live] [scrub] [draw]``.

Run it on a desktop or under ``xvfb-run -s "-screen 0 1920x1080x24"``. With no display it uses Qt's
offscreen platform, which leaves out the copy to the screen.
"""

import argparse
import random
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from PySide6.QtCore import QRectF
from PySide6.QtGui import QImage, QPainter

from app.window.desk import Desk
from app.window.main_window import MainWindow
from app.window.overlay import Layers, Placement, Scene, draw_scene
from app.window.screen import Shot
from benchmarks import window_rig as rig
from core.inference.estimator import ModelChoice
from core.poses import Poses


def launch(args: argparse.Namespace, home: Path) -> None:
    command = [sys.executable, "-m", "benchmarks.window_launch", "--source", "demo"]
    for title in ("First launch", "Second launch", "Third launch"):
        shutil.rmtree(home / "results", ignore_errors=True)
        seen: dict[str, float] = {}
        start = time.perf_counter()
        with subprocess.Popen(
            [*command, "--model", args.model], stdout=subprocess.PIPE, text=True
        ) as process:
            for word in process.stdout or ():
                seen.setdefault(word.strip(), time.perf_counter() - start)
        print(f"{title}: window {seen['window']:.2f} s, first skeleton {seen['skeleton']:.2f} s")


def live(args: argparse.Namespace, home: Path) -> None:
    clip = args.video or rig.write_demo(home / "720p.mp4", (1280, 720), 150)
    with rig.window_on(_desk(args)) as window:
        desk, delays = window.desk, []
        desk.open(f"{rig.CAMERA}{clip}")
        rig.run_until(lambda: desk.live and desk.live.tracking)
        rig.run_for(2)
        desk.screen.painted.connect(lambda shot: delays.append(time.perf_counter() - shot.since))
        dropped, stalls, busy = desk.screen.dropped, rig.StallMeter(), time.thread_time()
        rig.run_for(args.seconds)
        busy = (time.thread_time() - busy) / len(delays)
        print(
            f"Live: {len(delays) / args.seconds:.1f} frames/s, {desk.screen.dropped - dropped} "
            f"dropped, capture to paint {_spread(delays)}, longest stall {stalls.take_ms():.0f} "
            f"ms, {1000 * busy:.1f} ms of CPU a frame on the window's thread"
        )


def scrub(args: argparse.Namespace, home: Path) -> None:
    clip = args.video or rig.write_demo(home / "1080p.mp4", (1920, 1080), 1800, args.key_every)
    with rig.window_on(_desk(args)) as window:
        desk = window.desk
        rig.run_for(0.5)
        stalls = rig.StallMeter()
        desk.open(str(clip))
        rig.run_until(lambda: desk.results.summary.people)
        print(f"Opening and loading the model: longest stall {stalls.take_ms():.0f} ms")
        _time_moves("While analysing", desk, 30)
        if not (desk.session and desk.session.analysing):
            print("The analysis ended before those moves did: use a longer video")
        rig.run_until_analysed(desk)
        print(f"While analysing: longest stall {stalls.take_ms():.0f} ms")
        _time_moves("Analysed", desk, 60)
        _work(window, home)
        print(f"Scrubbing, plotting, editing, exporting: longest stall {stalls.take_ms():.0f} ms")


def draw(args: argparse.Namespace, home: Path) -> None:
    with rig.window_on(_desk(args)) as window:
        window.desk.open("demo")
        rig.run_until_analysed(window.desk)
        assert window.desk.results.analysis
        poses = window.desk.results.analysis.recording.poses
    one = poses[[int(poses.seen.sum(axis=1).argmax())]]
    shifts = [(120 * (n % 10) + 90, 340 * (n // 10) + 190) - one.centers[0] for n in range(20)]
    crowd = Poses.concatenate([_moved(one, shift) for shift in shifts])
    scene = Scene(replace(crowd, ids=np.arange(1, 21)))
    image, times = QImage(1280, 720, QImage.Format.Format_RGB32), []
    for _ in range(200):
        start = time.perf_counter()
        with QPainter(image) as painter:
            draw_scene(painter, scene, Layers(), Placement(), QRectF(image.rect()))
        times.append(time.perf_counter() - start)
    print(f"Drawing 20 people: {_spread(times)}")


def _desk(args: argparse.Namespace) -> Callable[[], Desk]:
    return partial(Desk, ModelChoice(args.model), opener=rig.open_or_loop)


def _time_moves(title: str, desk: Desk, count: int) -> None:
    """From the request to the painted picture, at the pace of a held key."""
    player, chance = desk.player, random.Random(count)
    assert player.clip
    frames = len(player.clip)
    painted: dict[int, float] = {}
    stand_ins: list[float] = []

    def note(shot: Shot) -> None:
        if shot.stands_in_for is None:
            painted.setdefault(shot.frame.index, time.perf_counter())
        else:
            stand_ins.append(time.perf_counter())

    def time_seek(index: int, after_s: float = 0) -> tuple[float, float]:
        """Seconds to the exact frame, and to that or a stand-in for it."""
        rig.run_for(after_s)
        painted.clear()
        stand_ins.clear()
        start = time.perf_counter()
        player.seek(index)
        rig.run_until(lambda: player.index in painted)
        rig.run_for(max(0, start + 1 / 30 - time.perf_counter()))
        return painted[player.index] - start, min([painted[player.index], *stand_ins]) - start

    player.pause()
    desk.screen.painted.connect(note)
    seeks = [time_seek(index) for index in chance.choices(range(frames), k=count)]
    lone = [time_seek(index, 0.6) for index in chance.choices(range(frames), k=count // 2)]
    time_seek(frames // 2)
    back = [time_seek(player.index - 1) for _ in range(count)]
    time_seek(frames // 10)
    forward = [time_seek(player.index + 1) for _ in range(count)]
    desk.screen.painted.disconnect(note)
    moves = {"step on": forward, "step back": back, "seeks in a row": seeks, "a lone seek": lone}
    for name, times in moves.items():
        exact, first = zip(*times, strict=True)
        stand_in = f"; a first picture: {_spread(first)}" if first != exact else ""
        print(f"{title}, {name}: {_spread(exact)}{stand_in}")


def _work(window: MainWindow, home: Path) -> None:
    results = window.desk.results
    results.choose(next(iter(results.summary.people)))
    rig.run_until(lambda: window.workspace.plot.series)
    for step in (window.repairs.delete, window.repairs.undo, window.exports.export):
        step.trigger()
        rig.run_for(0.5)
    assert window.exports.dialog
    window.exports.dialog.path.setText(str(home / "export.csv"))
    window.exports.dialog.start()
    rig.run_until(lambda: window.exports.dialog is None)


def _moved(poses: Poses, shift: np.ndarray) -> Poses:
    points = {name: getattr(poses, name) + shift for name in ("centers", "parts", "joints")}
    return replace(poses, boxes=poses.boxes + np.tile(shift, 2), **points)


def _spread(seconds: Sequence[float]) -> str:
    median, worst = 1000 * np.percentile(seconds, [50, 95])
    return f"median {median:.1f} ms, 95th percentile {worst:.1f} ms"


def main() -> None:
    parts = {part.__name__: part for part in (launch, live, scrub, draw)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(parts)}")
    parser.add_argument("--model", default="lite")
    parser.add_argument("--video", type=Path, help="for live and scrub, in place of the demo")
    parser.add_argument("--seconds", type=float, default=20, help="how long the live run lasts")
    parser.add_argument("--key-every", type=int, default=60, help="key frames' spacing, for scrub")
    args = parser.parse_args()
    if unknown := set(args.parts) - set(parts):
        parser.error(f"no such part: {', '.join(unknown)}")
    if len(args.parts) == 1:
        with rig.scratch_home() as home:
            parts[args.parts[0]](args, home)
        return
    # Each part gets a process of its own, so that it pays for its own imports.
    options = ["--model", args.model, "--seconds", str(args.seconds)]
    options += ["--key-every", str(args.key_every)]
    options += ["--video", str(args.video)] if args.video else []
    for name in args.parts or parts:
        subprocess.run([sys.executable, "-m", "benchmarks.window", name, *options], check=True)


if __name__ == "__main__":
    main()
