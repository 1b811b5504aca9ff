"""Scores the tracker on MOTChallenge folders: ``python -m benchmarks.tracking --help``."""

import argparse
import re
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from app.commands.options import add_model_options, add_threshold_option, model_choice
from benchmarks.mot import Sequence, score, summarise, write_rows
from core.analysis.gaps import fill_gaps
from core.errors import UserError
from core.poses import Poses
from core.recording import Recording
from core.video.frame import Frame
from trackers import create_tracker
from trackers.linking import link_tracks

FILLED_GAP_S = 1.0
PEERS = Path(".peers", "Scripts/python.exe" if sys.platform == "win32" else "bin/python")


def detect(sequence: Sequence, args: argparse.Namespace) -> Iterator[tuple[Frame | None, Poses]]:
    """Each frame's people: the given boxes if there are any, or else what the model finds."""
    if sequence.detections.exists():
        return ((None, poses) for poses in sequence.boxes())
    from core.inference.models import load_estimator
    from core.video.sources import open_clip

    return load_estimator(model_choice(args)).estimate_all(open_clip(sequence.video).frames())


def gather(sequence: Sequence, groups: list[Poses]) -> Recording:
    """The people of successive frames as one recording."""
    frames = np.arange(len(groups))
    rows = np.repeat(frames, [len(group) for group in groups])
    times = frames / sequence.frame_rate
    return Recording(sequence.size, frames, times, rows, Poses.concatenate(groups))


def write(path: Path, recording: Recording) -> None:
    """Write a recording as MOTChallenge rows."""
    poses = recording.poses
    write_rows(path, recording.row_frames, poses.ids, poses.boxes, poses.scores)


def write_filled(path: Path, recording: Recording) -> None:
    """The same, with boxes interpolated across short gaps."""
    ids, tracks = np.unique(recording.poses.ids, return_inverse=True)
    boxes = np.full((len(recording.frames), len(ids), 4), np.nan)
    boxes[recording.row_frames, tracks] = recording.poses.boxes
    boxes = fill_gaps(recording.times, boxes, FILLED_GAP_S)
    frames, tracks = np.nonzero(~np.isnan(boxes[..., 0]))
    write_rows(path, frames, ids[tracks], boxes[frames, tracks], np.ones(len(frames)))


def run_ours(sequence: Sequence, args: argparse.Namespace) -> None:
    """Write the detections, the live tracker's results and the offline pass's."""
    tracker = create_tracker(args.threshold)
    found, tracked, costs = [], [], []
    for index, (frame, poses) in enumerate(detect(sequence, args)):
        began = time.thread_time()
        tracked.append(tracker.update(poses, index / sequence.frame_rate, frame))
        costs.append(time.thread_time() - began)
        found.append(poses)
    live = gather(sequence, tracked)
    links = link_tracks(live)
    linked = replace(live, poses=replace(live.poses, ids=links.ids))
    file = f"{sequence.name}.txt"
    write(args.results / file, live)
    write(args.results / "detections" / file, gather(sequence, found))
    write(args.results / "offline" / file, linked)
    write_filled(args.results / "offline-filled" / file, linked)
    print(
        f"{sequence.name}: {len(live.poses) / len(tracked):.1f} people and "
        f"{1000 * np.median(costs):.2f} ms a frame, {len(links.doubtful)} doubtful joins"
    )


def run_peers(sequence: Sequence, python: Path, results: Path) -> None:
    """Give the peers the same detections, and write their results under ``results/peers``."""
    script = Path(__file__).with_name("tracking_peers.py")
    detections = results / "detections" / f"{sequence.name}.txt"
    video = "" if sequence.detections.exists() else sequence.video
    arguments = [detections, sequence.length, sequence.frame_rate, results / "peers", sequence.name]
    if subprocess.run([python, "-I", script, *map(str, [*arguments, video])]).returncode:
        raise UserError(f"the peers failed in {python}: it needs trackers==2.6.1")


def report(sequences: list[Sequence], folders: dict[str, Path]) -> None:
    """Print a table for each data set, which is told by the sequences' names."""
    sets = defaultdict(list)
    for sequence in sequences:
        family = re.sub(r"[-_]?\d+(-[A-Z]+)?$", "", sequence.name)
        sets[family if sequence.detections.exists() else "video"].append(sequence)
    for title, members in sets.items():
        print(f"\n{f'{title} ({len(members)})':24}  HOTA  IDF1  ID switches")
        for name, folder in folders.items():
            if all((folder / f"{member.name}.txt").exists() for member in members):
                hota, idf1, switches = summarise([score(member, folder) for member in members])
                print(f"{name:24}{hota:6.1f}{idf1:6.1f}{switches:13}")


def run(args: argparse.Namespace) -> None:
    """Track, then score whatever has labels."""
    if args.peers and not args.peers.exists():
        raise UserError(f"there is no Python at {args.peers}")
    peers = args.peers or (PEERS if PEERS.exists() else None)
    sequences = [Sequence.read(folder) for folder in args.sequences]
    for sequence in sequences:
        run_ours(sequence, args)
        if peers:
            run_peers(sequence, peers, args.results)
    if not find_spec("trackeval"):
        print("Results written. To score them: pip install --no-deps trackeval tabulate")
        return
    folders = {
        "ours, live": args.results,
        "ours, offline": args.results / "offline",
        "ours, offline and filled": args.results / "offline-filled",
    }
    if peers:
        folders |= {folder.name: folder for folder in sorted((args.results / "peers").iterdir())}
    report([sequence for sequence in sequences if sequence.truth.exists()], folders)


def main(argv: list[str] | None = None) -> None:
    """The command."""
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.tracking",
        description="Track each folder's det/det.txt, or else its video.mp4, and score the result.",
    )
    parser.add_argument("sequences", nargs="+", type=Path, metavar="SEQUENCE_DIR")
    parser.add_argument(
        "--results",
        type=lambda text: Path(text).resolve(),
        required=True,
        metavar="DIR",
        help="gets <sequence>.txt from the live tracker, and folders for the other results",
    )
    parser.add_argument(
        "--peers",
        type=Path,
        metavar="PYTHON",
        help=f"a Python with Roboflow's trackers installed (default: {PEERS}, if it is there)",
    )
    add_threshold_option(parser)
    add_model_options(parser)
    try:
        run(parser.parse_args(argv))
    except UserError as error:
        parser.exit(1, f"{error}\n")


if __name__ == "__main__":
    main()
