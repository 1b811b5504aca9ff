"""Runs Roboflow's trackers for ``benchmarks.tracking``, in their own environment.

Their package has the same name as ours, so this is a script that imports nothing of the project:
``python -I tracking_peers.py DETECTIONS FRAME_COUNT FRAME_RATE RESULTS NAME [VIDEO]``.
"""

import sys
from importlib import import_module
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import supervision


def create_peers(frame_rate: float, has_video: bool) -> dict[str, Any]:
    """The peers with their default settings."""
    theirs = import_module("trackers")
    peers = {
        "SORT": theirs.SORTTracker(frame_rate=frame_rate),
        "ByteTrack": theirs.ByteTrackTracker(frame_rate=frame_rate),
        "OC-SORT": theirs.OCSORTTracker(frame_rate=frame_rate),
        "BoT-SORT": theirs.BoTSORTTracker(frame_rate=frame_rate, enable_cmc=has_video),
    }
    if has_video:
        # Their defaults suit YOLOX's scores, so they also run with the threshold that suits ours.
        ours = {"frame_rate": frame_rate, "high_conf_det_threshold": 0.4}
        starting = {**ours, "track_activation_threshold": 0.4}
        peers["ByteTrack-0.4"] = theirs.ByteTrackTracker(**starting)
        peers["OC-SORT-0.4"] = theirs.OCSORTTracker(**ours)
        peers["BoT-SORT-0.4"] = theirs.BoTSORTTracker(**starting)
    return peers


def main(detections: str, count: str, rate: str, results: str, name: str, video: str = "") -> None:
    """Write ``results/<peer>/<name>.txt`` for each peer."""
    rows = np.loadtxt(detections, delimiter=",", usecols=range(7), ndmin=2)
    rows[:, 4:6] += rows[:, 2:4]
    peers = create_peers(float(rate), bool(video))
    lines: dict[str, list[str]] = {peer: [] for peer in peers}
    capture = cv2.VideoCapture(video) if video else None
    for frame in range(1, int(count) + 1):
        picture = capture.read()[1] if capture else None
        here = rows[rows[:, 0] == frame]
        for peer, tracker in peers.items():
            found = supervision.Detections(xyxy=here[:, 2:6].copy(), confidence=here[:, 6].copy())
            tracked = tracker.update(found, picture if peer.startswith("BoT") else None)
            ids = tracked.tracker_id if len(tracked) else ()
            lines[peer] += [
                f"{frame},{track + 1},{left},{top},{right - left},{bottom - top},1,-1,-1,-1\n"
                for (left, top, right, bottom), track in zip(tracked.xyxy, ids, strict=True)
                if track >= 0
            ]
    for peer, written in lines.items():
        Path(results, peer).mkdir(parents=True, exist_ok=True)
        Path(results, peer, f"{name}.txt").write_text("".join(written))


if __name__ == "__main__":
    main(*sys.argv[1:])
