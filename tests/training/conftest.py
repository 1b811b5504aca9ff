import json

import cv2
import numpy as np
import pytest

from core.skeleton import JOINTS

FIGURE = np.array(
    [
        *([0, -42], [3, -45], [-3, -45], [7, -43], [-7, -43]),
        *([14, -28], [-14, -28], [24, -12], [-22, -10], [30, 4], [-26, 8]),
        *([9, 4], [-9, 4], [12, 24], [-11, 25], [14, 44], [-12, 45]),
    ]
)


@pytest.fixture
def make_set(tmp_path):
    """Writes pictures of figures made of dots: red on their left, blue on their right."""

    def make(pictures=4, people=2, name="set.json", change=lambda document: None):
        random = np.random.default_rng(0)
        images, annotations = [], []
        for number in range(pictures):
            picture = np.zeros((130, 180, 3), np.uint8)
            for person in range(people):
                joints = FIGURE + np.add([45 + 90 * person, 65], random.integers(-8, 8, 2))
                for joint, place in zip(JOINTS, joints.tolist(), strict=True):
                    colour = (0, 0, 255) if joint.startswith("left") else (255, 0, 0)
                    cv2.circle(picture, place, 3, colour, -1)
                low, high = joints.min(0) - 4, joints.max(0) + 4
                annotations.append(
                    {
                        "id": len(annotations),
                        "image_id": number,
                        "category_id": 1,
                        "bbox": [*low.tolist(), *(high - low).tolist()],
                        "keypoints": np.column_stack([joints, np.full(17, 2)]).ravel().tolist(),
                    }
                )
            cv2.imwrite(tmp_path / f"{number}.png", picture)
            images.append({"id": number, "file_name": f"{number}.png", "width": 180, "height": 130})
        document = {"images": images, "annotations": annotations}
        change(document)
        (tmp_path / name).write_text(json.dumps(document))
        return tmp_path / name

    return make
