"""Measure the flip mender on real tracks, as they are and with flips put in.

    python -m benchmarks.flips VIDEO...

Every two seconds a person's legs, arms or whole body change sides, for up to half a second. A joint
counts as wrong if it is more than 5% of the body's size from where the model put it. The model's
own flips are not labelled, so mending one of those counts as a change to the untouched track.
"""

from __future__ import annotations

import argparse
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from app.commands import options
from app.runs import analyse_clip, open_results
from benchmarks.motion import recording_of, with_flips
from core.analysis.filters import body_sizes
from core.analysis.settings import LIVE
from core.analysis.view import Analysis
from core.analysis.workbench import Workbench
from core.inference.models import load_estimator
from core.poses import Floats, Poses
from core.video.sources import open_clip

SEEDS, EVERY_S, WRONG = 10, 2.0, 0.05


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("videos", type=Path, nargs="+")
    options.add_threshold_option(parser)
    options.add_model_options(parser)
    args = parser.parse_args()
    choice, total = options.model_choice(args), np.zeros(6)
    print("| Video | Joints put wrong | Mended | Others made wrong | Untouched track: changed |")
    print("|---|---|---|---|---|")
    for clip in map(open_clip, args.videos):
        with open_results(clip, choice, args.threshold) as store:
            analyse_clip(clip, store, partial(load_estimator, choice))
            raw = Workbench(store).analysis.with_settings(LIVE)
        tracks = [raw.between(people=[person]) for person in raw.people]
        long_enough = [track for track in tracks if np.ptp(track.times) > 1]
        counts = sum((count(track.times, track.poses) for track in long_enough), np.zeros(6))
        _print_row(clip.name, counts)
        total += counts
    _print_row("All", total)


def count(times: Floats, poses: Poses) -> Floats:
    """Joints put wrong, mended; left right, made wrong; untouched, changed."""
    limit = WRONG * np.median(body_sizes(poses.boxes))

    def wrong(joints: Floats) -> np.ndarray:
        return poses.seen & ~(np.linalg.norm(joints - poses.joints, axis=-1) <= limit)

    def mended(person: Poses) -> Floats:
        settings = replace(LIVE, mend_flips=True)
        return Analysis(recording_of(times, person), settings=settings).between().poses.joints

    counts = np.zeros(4)
    for seed in range(SEEDS):
        flipped = with_flips(times, poses, EVERY_S, seed)
        before, after = wrong(flipped.joints), wrong(mended(flipped))
        counts += np.sum([before, before & ~after, poses.seen & ~before, ~before & after], (1, 2))
    return np.array([*counts, poses.seen.sum(), wrong(mended(poses)).sum()])


def _print_row(name: str, counts: Floats) -> None:
    mended, harmed, changed = 100 * counts[1::2] / np.maximum(counts[::2], 1)
    print(f"| {name} | {counts[0]:,.0f} | {mended:.0f}% | {harmed:.2f}% | {changed:.2f}% |")


if __name__ == "__main__":
    main()
