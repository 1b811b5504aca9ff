"""What the default thresholds let through: joints of large people, and people in empty pictures.

python -m benchmarks.confidence LABELLED.json EMPTY.json
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment

from app.commands.options import add_model_options, model_choice
from core.inference.estimator import DEFAULT_THRESHOLD
from core.inference.models import load_estimator
from core.poses import Poses, box_overlap
from core.training.annotations import LABELLED, LabelledPicture, read_annotations
from core.training.evaluation import predict

LARGE = 96**2
NEAR = 0.1
"""A joint is right within this share of the height of its person's box."""
LEAST_OVERLAP = 0.3


def joint_figures(
    pictures: Sequence[LabelledPicture], found: Sequence[Poses]
) -> tuple[float, float]:
    """Of large people's labelled joints: the share reported, and the share of those that is right.

    People are paired by their boxes. Somebody who is not found has no joint reported.
    """
    labelled = reported = right = 0
    for picture, poses in zip(pictures, found, strict=True):
        poses = poses[poses.scores >= DEFAULT_THRESHOLD]
        wanted = (picture.states == LABELLED) & (picture.areas >= LARGE)[:, None]
        labelled += wanted.sum()
        overlap = box_overlap(picture.boxes, poses.boxes)
        for person, pose in zip(*linear_sum_assignment(overlap, maximize=True), strict=True):
            if overlap[person, pose] >= LEAST_OVERLAP:
                shown = wanted[person] & poses.seen[pose]
                misses = np.linalg.norm(poses.joints[pose] - picture.joints[person], axis=1)
                height = picture.boxes[person, 3] - picture.boxes[person, 1]
                reported += shown.sum()
                right += (misses[shown] <= NEAR * height).sum()
    return reported / max(labelled, 1), right / max(reported, 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labelled", type=Path)
    parser.add_argument("empty", type=Path, help="pictures of nobody, kept out of training")
    add_model_options(parser)
    args = parser.parse_args()
    estimator = load_estimator(model_choice(args))
    pictures = [p for p in read_annotations(args.labelled) if (p.areas >= LARGE).any()]
    reported, right = joint_figures(pictures, predict(estimator, pictures, lambda: None))
    print(f"Large people's labelled joints: {reported:.1%} reported, {right:.1%} of those right")
    found = predict(estimator, read_annotations(args.empty), lambda: None)
    wrong = sum((poses.scores >= DEFAULT_THRESHOLD).any() for poses in found)
    print(f"Empty pictures that give a person: {wrong} of {len(found)}")


if __name__ == "__main__":
    main()
