"""Write NAME.labelled.json from NAME.json and the survey beside it.

People with COCO's own joints keep them. Everybody else is model-labelled where the teacher is
sure, and is left as a box to ignore where it is not.
"""

import argparse
import json
from pathlib import Path
from typing import Any

import numpy as np

from core.poses import Floats, pose_similarity
from core.skeleton import AREA_PER_BOX, JOINTS
from core.training.annotations import LABELLED, LabelledPicture, read_annotations, read_json

SURE_BOX = 0.75
"""The detector's score above which a box may be given joints."""
SURE_JOINT, SURE_PERSON = 0.4, 0.62
"""The probability near a joint that makes it a label, and its mean that makes a person one."""
IN_VIEW, OUT_OF_VIEW = 0.5, 0.35
SAME_PERSON = 0.45
DISAGREEMENT = 0.12
"""A joint this share of the box away from the set's own label is unsure: either may be wrong."""


def label_people(picture: LabelledPicture, rows: Floats, survey: Floats) -> list[dict[str, Any]]:
    """COCO annotations for one picture's boxes, which come given ones first, then best first."""
    people, taken = [], np.empty((0, len(JOINTS), 2))
    for number, (row, seen) in enumerate(zip(rows, survey, strict=True)):
        box, score = row[1:5], row[5]
        joints, in_view, sureness = seen[:, :2], seen[:, 2], seen[:, 3]
        shown = (in_view > IN_VIEW) & ((joints >= 0) & (joints < picture.size)).all(1)
        labelled = shown & (sureness > SURE_JOINT)
        unsure = (in_view > OUT_OF_VIEW) & ~labelled
        sure = score > SURE_BOX and labelled.sum() >= 3 and sureness[shown].mean() > SURE_PERSON
        if number >= len(picture.boxes):
            pose = np.where(shown[:, None], joints, np.nan)
            if (pose_similarity(pose[None], taken, box[None]) > SAME_PERSON).any():
                continue
        elif (own := picture.states[number] == LABELLED).any():
            if picture.exhaustive:
                joints, labelled, sure = picture.joints[number], own, True
                unsure = np.zeros_like(own)
            else:
                apart = np.linalg.norm(joints - picture.joints[number], axis=1)
                disputed = own & (apart > DISAGREEMENT * (box[2:] - box[:2]).max())
                labelled, unsure = labelled & ~disputed, unsure | disputed
        labelled = labelled & sure
        taken = np.concatenate([taken, np.where(labelled[:, None], joints, np.nan)[None]])
        keypoints = np.column_stack([joints, np.full(len(JOINTS), 2)]) * labelled[:, None]
        people.append(
            {
                "image_id": picture.id,
                "category_id": 1,
                "bbox": np.round([*box[:2], *(box[2:] - box[:2])], 1).tolist(),
                "area": round(AREA_PER_BOX * (box[2:] - box[:2]).prod()),
                "num_keypoints": int(labelled.sum()),
                "keypoints": [round(value, 1) or 0 for value in keypoints.ravel().tolist()],
                "unsure": np.flatnonzero(unsure & sure).tolist(),
            }
        )
    return people


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--annotations", type=Path, nargs="+", required=True)
    for path in parser.parse_args().annotations:
        with np.load(path.with_suffix(".npz")) as survey:
            rows, joints = survey["rows"].astype(float), survey["joints"].astype(float)
        pictures = read_annotations(path)
        starts = np.searchsorted(rows[:, 0], np.arange(len(pictures) + 1))
        images, people = [], []
        for image, picture, first, last in zip(
            read_json(path)["images"], pictures, starts, starts[1:], strict=False
        ):
            found = label_people(picture, rows[first:last], joints[first:last])
            if not found or any(person["num_keypoints"] for person in found):
                images.append(image)
                people += found
        document = {
            "images": images,
            "annotations": [{"id": number, **person} for number, person in enumerate(people, 1)],
            "categories": [{"id": 1, "name": "person", "keypoints": JOINTS}],
        }
        text = json.dumps(document, separators=(",", ":"))
        path.with_suffix(".labelled.json").write_text(text, encoding="utf-8")
        count = sum(person["num_keypoints"] > 0 for person in people)
        print(f"{path.name}: {count} people with joints in {len(images)} pictures")


if __name__ == "__main__":
    main()
