"""OpenPose's JSON: a folder with a file for each frame, in the BODY_25 layout."""

from pathlib import Path

import numpy as np

from core.analysis.identities import span
from core.export.job import Job
from core.export.poses_csv import TRIPLE, seen_triples
from core.export.text import PLAIN, bare, joined
from core.poses import Floats, Poses

_NECK, _MID_HIP, _FOOT = 17, 18, 19
_BODY_25 = [0, _NECK, 6, 8, 10, 5, 7, 9, _MID_HIP, 12, 14, 16, 11, 13, 15, 2, 1, 4, 3, *[_FOOT] * 6]

_UNUSED_KEYS = (
    *(f"{name}_keypoints_2d" for name in ("face", "hand_left", "hand_right")),
    *(f"{name}_keypoints_3d" for name in ("pose", "face", "hand_left", "hand_right")),
)
_PERSON_END = ("]" + "".join(f',"{key}":[]' for key in _UNUSED_KEYS) + "}\n").encode()


def write(job: Job, folder: Path) -> None:
    stem = job.source.stem if job.source else "live"
    folder.mkdir()
    for batch in job.batches():
        poses = batch.rows.poses
        people = joined(
            *(b'{"person_id":[', bare(PLAIN.numbers(poses.ids))),
            *(b'],"pose_keypoints_2d":[', bare(PLAIN.numbers(_body_25(poses), TRIPLE))),
            _PERSON_END,
        ).splitlines()
        for frame in batch.frames.tolist():
            own = b",".join(people[span(batch.rows.frames, frame, frame)])
            path = folder / f"{stem}_{frame:012}_keypoints.json"
            path.write_bytes(b'{"version":1.3,"people":[%s]}' % own)


def _body_25(poses: Poses) -> Floats:
    joints = seen_triples(poses)
    pairs = joints[:, [[5, 6], [11, 12]]]
    middles = np.concatenate([pairs[..., :2].mean(axis=2), pairs[..., 2:].min(axis=2)], axis=-1)
    points = np.concatenate([joints, middles, np.zeros((len(poses), 1, 3))], axis=1)
    return np.nan_to_num(points[:, _BODY_25])
