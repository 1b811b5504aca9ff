"""Measure the flip mender, on tracks as they are and with flips put in.

    python -m benchmarks.flips [VIDEO...]

Without videos it uses motion made by formula, whose truth is known. Every two seconds a person's
legs, arms or whole body change sides, for up to half a second; "crowded" is four times as often. A
joint counts as wrong if it is more than 5% of the body's size from where it was. A model's own
flips are not labelled, so on videos mending one of those counts as spoiling.
"""

import argparse
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from app.commands import options
from app.runs import analyse_clip, open_results
from benchmarks.motion import jumper, recording_of, walker, with_flips, with_noise
from core.analysis.filters import body_sizes
from core.analysis.settings import LIVE
from core.analysis.view import Analysis
from core.analysis.workbench import Workbench
from core.inference.models import load_estimator
from core.poses import Floats, Poses
from core.video.sources import open_clip

SEEDS, EVERY_S, WRONG, CROWDED = 10, 2.0, 0.05, 4
JITTER_PX, UNSEEN = (1, 3, 6), 0.03

MOTIONS: dict[str, Callable[[Floats], Poses]] = {
    "Walking, from the side": walker,
    "Running, from the side": partial(walker, stride_hz=1.5),
    "Jumping jacks": jumper,
    "Lunges that rebound, from the side": partial(jumper, facing=False),
}

Tracks = Sequence[tuple[Floats, Poses]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("videos", type=Path, nargs="*")
    options.add_threshold_option(parser)
    options.add_model_options(parser)
    args = parser.parse_args()
    print("| Tracks | Untouched: changed | Mended | Spoiled | Crowded: mended | Crowded: spoiled |")
    print("|---|---|---|---|---|---|")
    for name, tracks in _tracked(args) if args.videos else _made():
        print_row(name, tracks)


def _made() -> Iterator[tuple[str, Tracks]]:
    for (name, motion), rate in itertools.product(MOTIONS.items(), (30, 60)):
        times = np.arange(20 * rate) / rate
        tracks = [(times, with_noise(motion(times), px, UNSEEN, px)) for px in JITTER_PX]
        yield f"{name}, {rate} frames/s", tracks


def _tracked(args: argparse.Namespace) -> Iterator[tuple[str, Tracks]]:
    choice, everything = options.model_choice(args), []
    for clip in map(open_clip, args.videos):
        with open_results(clip, choice, args.threshold) as store:
            analyse_clip(clip, store, partial(load_estimator, choice))
            raw = Workbench(store).analysis.with_settings(LIVE)
        people = [raw.between(people=[person]) for person in raw.people]
        tracks = [(each.times, each.poses) for each in people if np.ptp(each.times) > 1]
        everything += tracks
        yield clip.name, tracks
    yield "All", everything


def count(times: Floats, poses: Poses, rounds: int) -> Floats:
    """After some rounds of flips: joints put wrong, mended; joints left right, spoiled."""
    limit = WRONG * np.median(body_sizes(poses.boxes))
    settings = replace(LIVE, mend_flips=True)

    def wrong(joints: Floats) -> np.ndarray:
        return poses.seen & ~(np.linalg.norm(joints - poses.joints, axis=-1) <= limit)

    counts = np.zeros(4)
    for seed in range(SEEDS if rounds else 1):
        flipped = poses
        for number in range(rounds):
            flipped = with_flips(times, flipped, EVERY_S, seed * rounds + number)
        mended = Analysis(recording_of(times, flipped), settings=settings).between().poses
        before, after = wrong(flipped.joints), wrong(mended.joints)
        counts += np.sum([before, before & ~after, poses.seen & ~before, ~before & after], (1, 2))
    return counts


def print_row(name: str, tracks: Tracks) -> None:
    """Mended is a share of the joints put wrong, and spoiled a share of all the others."""
    cells = []
    for rounds in (0, 1, CROWDED):
        counts = sum((count(*track, rounds) for track in tracks), np.zeros(4))
        mended, spoiled = 100 * counts[1::2] / np.maximum(counts[::2], 1)
        cells += [f"{mended:.0f}%"] * bool(rounds) + [f"{spoiled:.2f}%"]
    print(f"| {name} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
