"""COCO scoring through pycocotools: of joints, or of boxes for a model that has none."""

import contextlib
import io
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from core.inference.estimator import Estimator
from core.inference.network_estimator import NetworkEstimator
from core.poses import Floats, Poses, box_overlap
from core.training.annotations import LABELLED, LabelledPicture
from core.video.frame import Frame

Result = dict[str, Any]

_FIGURES = {
    "keypoints": {"AP": 0, "AP50": 1, "AP75": 2, "AP medium": 3, "AP large": 4, "AR": 5},
    "bbox": {"AP": 0, "AP50": 1, "AP75": 2, "AP medium": 4, "AP large": 5, "AR": 8},
}
"""Where each figure stands in ``COCOeval.stats``."""
_SOFT_NMS_SIGMA = 0.5


def predict(
    estimator: Estimator, pictures: Sequence[LabelledPicture], advance: Callable[[], None]
) -> list[Poses]:
    """The people in each picture. Pictures of like shape run together, which is faster."""
    order = sorted(range(len(pictures)), key=lambda index: np.divide(*pictures[index].size))
    frames = (Frame.from_picture(pictures[index].read(), index) for index in order)
    found = {}
    for frame, poses in estimator.estimate_all(frames):
        found[frame.index] = poses
        advance()
    return [found[index] for index in range(len(pictures))]


def predict_at_scales(
    estimator: NetworkEstimator,
    pictures: Sequence[LabelledPicture],
    zooms: Sequence[float],
    advance: Callable[[], None],
) -> list[Poses]:
    """The people found at several input sizes, merged."""
    passes = []
    for zoom in zooms:
        estimator.zoom = zoom
        passes.append(predict(estimator, pictures, advance))
    if len(passes) == 1:
        return passes[0]
    return [soft_nms(Poses.concatenate(scales)) for scales in zip(*passes, strict=True)]


def soft_nms(poses: Poses) -> Poses:
    """Best first, each score lowered by a Gaussian of the overlap with better people's joints."""
    boxes = np.hstack([poses.joints.min(1), poses.joints.max(1)])
    decay = np.exp(-np.square(box_overlap(boxes, boxes)) / _SOFT_NMS_SIGMA)
    scores, left, order = poses.scores.copy(), list(range(len(poses))), []
    while left:
        order.append(left.pop(int(scores[left].argmax())))
        scores[left] *= decay[order[-1], left]
    return replace(poses, scores=scores)[order]


def coco_results(
    pictures: Sequence[LabelledPicture], found: Sequence[Poses], kind: str, category: int = 1
) -> list[Result]:
    """COCO's results format. ``kind`` is ``keypoints`` or ``bbox``."""
    results = []
    for picture, poses in zip(pictures, found, strict=True):
        if kind == "bbox":
            values = _corner_and_size(poses.boxes)
        else:
            values = np.dstack([poses.joints, poses.joint_scores])
        for row, score in zip(values.astype(float).round(3), poses.scores.tolist(), strict=True):
            where = {"image_id": picture.id, "category_id": category}
            results.append({**where, kind: row.ravel().tolist(), "score": round(score, 7)})
    return results


def score(
    pictures: Sequence[LabelledPicture], results: Sequence[Result], kind: str
) -> dict[str, float | None]:
    """AP and AR from 0 to 100. A figure is None if nobody of its size is labelled."""
    if not results:
        return dict.fromkeys(_FIGURES[kind], 0.0)
    ids = sorted((picture.id for picture in pictures), key=lambda id_: (isinstance(id_, str), id_))
    numbers = {id_: number for number, id_ in enumerate(ids)}
    numbered = [{**r, "image_id": numbers[r["image_id"]], "category_id": 1} for r in results]
    with contextlib.redirect_stdout(io.StringIO()):
        truth = _truth(pictures, numbers)
        scoring = COCOeval(truth, truth.loadRes(numbered), kind)
        scoring.evaluate()
        scoring.accumulate()
        scoring.summarize()
    figures = {name: float(scoring.stats[place]) for name, place in _FIGURES[kind].items()}
    return {name: 100 * value if value >= 0 else None for name, value in figures.items()}


def _truth(pictures: Sequence[LabelledPicture], numbers: dict[int | str, int]) -> COCO:
    people: list[Result] = []
    for picture in pictures:
        labelled = picture.states == LABELLED
        keypoints = np.dstack([picture.joints, 2 * labelled])
        for row, box in enumerate(_corner_and_size(picture.boxes)):
            person = {
                "id": len(people) + 1,
                "image_id": numbers[picture.id],
                "category_id": 1,
                "bbox": box.tolist(),
                "area": float(picture.areas[row]),
                "iscrowd": int(picture.crowds[row]),
                "keypoints": keypoints[row].ravel().tolist(),
                "num_keypoints": int(labelled[row].sum()),
            }
            people.append(person)
    truth = COCO()
    images = [{"id": number} for number in numbers.values()]
    truth.dataset = {"info": {}, "images": images, "categories": [{"id": 1}], "annotations": people}
    truth.createIndex()
    return truth


def _corner_and_size(boxes: Floats) -> Floats:
    return np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]])
