"""``eval``, with a stand-in network whose answers are known."""

import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from app.cli import main
from core.inference.network_estimator import NetworkEstimator
from core.poses import Poses
from core.training.annotations import read_annotations
from core.training.evaluation import coco_results, score, soft_nms
from tests.helpers import STANDING

SIZES = [(400, 300), (200, 320), (400, 300), (300, 300)]


class Pointer:
    """Finds one person, who fills the part of the canvas that is not black."""

    architecture, device, error = "dla34", "a stand-in", 0.0

    def run_all(self, pictures):
        for picture in pictures:
            left, top, width, height = cv2.boundingRect(
                cv2.inRange(picture, (128,) * 3, (255,) * 3)
            )
            joints = (STANDING + self.error * top / 100) * (width, height) + (left, top) - 0.5
            yield np.hstack([top / 1000, np.zeros(16), joints.ravel(), np.full(17, 0.01)])[None]


@pytest.fixture
def annotations(tmp_path):
    images, people = [], []
    for number, (width, height) in enumerate(SIZES):
        left, top = 20 + 10 * number, 10 + 25 * number
        picture = np.zeros((height, width, 3), np.uint8)
        picture[top : top + 200, left : left + 100] = 255
        cv2.imwrite(str(tmp_path / f"{number}.png"), picture)
        images.append(
            {"id": 9 - number, "file_name": f"{number}.png", "width": width, "height": height}
        )
        keypoints = np.column_stack([STANDING * (100, 200) + (left, top) - 0.5, np.full(17, 2)])
        person = {"id": number + 1, "image_id": 9 - number, "category_id": 5, "iscrowd": 0}
        shape = {"bbox": [left, top, 100, 200], "area": 10000, "num_keypoints": 17}
        people.append({**person, **shape, "keypoints": keypoints.ravel().tolist()})
    categories = [{"id": 5, "name": "person"}]
    document = {"info": {}, "images": images, "annotations": people, "categories": categories}
    (tmp_path / "labels.json").write_text(json.dumps(document))
    return tmp_path / "labels.json"


@pytest.fixture
def evaluate(annotations, capsys, monkeypatch, tmp_path):
    (tmp_path / "model").touch()
    monkeypatch.setattr(NetworkEstimator, "_load", lambda *_: Pointer())

    def run(*options):
        arguments = ["--annotations", annotations, "--model", tmp_path / "model", *options]
        status = main(["eval", *map(str, arguments)])
        out, error = capsys.readouterr()
        return error if status else dict(line.rsplit(None, 1) for line in out.splitlines()[1:])

    return run


@pytest.mark.parametrize("options", [[], ["--quality", "fast"]])
def test_right_answers_score_100_though_they_are_under_every_threshold(evaluate, options):
    figures = evaluate(*options)
    assert (figures["AP"], figures["AP large"], figures["AP medium"]) == ("100.0", "100.0", "-")


def test_the_results_file_scores_the_same_in_pycocotools(evaluate, annotations, monkeypatch):
    monkeypatch.setattr(Pointer, "error", 0.05)
    printed = float(evaluate("--results", annotations.with_name("results.json"))["AP"])
    truth = COCO(annotations)
    scoring = COCOeval(
        truth, truth.loadRes(str(annotations.with_name("results.json"))), "keypoints"
    )
    scoring.evaluate()
    scoring.accumulate()
    scoring.summarize()
    assert 10 < printed < 90
    assert printed == pytest.approx(100 * scoring.stats[0], abs=0.05)


def test_a_byte_order_mark_crlf_and_key_order_change_nothing(evaluate, annotations, monkeypatch):
    monkeypatch.setattr(Pointer, "error", 0.05)
    before = evaluate()
    text = json.dumps(json.loads(annotations.read_text()), indent=1, sort_keys=True)
    annotations.write_text(text, "utf-8-sig", newline="\r\n")
    assert evaluate() == before


def test_scales_are_merged_with_their_repeats_marked_down(evaluate, tmp_path):
    evaluate("--multi-scale", "--results", tmp_path / "results.json")
    results = json.loads((tmp_path / "results.json").read_text())
    best, second, third = (result for result in results if result["image_id"] == 6)
    assert best["score"] > 5 * second["score"] > 25 * third["score"]
    assert best["keypoints"] == pytest.approx(third["keypoints"], abs=1)


def test_soft_nms_spares_people_who_stand_apart():
    joints = STANDING * 100 + np.array([0, 500, 0])[:, None, None]
    merged = soft_nms(replace(Poses.from_boxes(np.zeros((3, 4)), [0.8, 0.5, 0.9]), joints=joints))
    assert merged.scores == pytest.approx([0.9, 0.5, 0.8 * np.exp(-2)])


def test_boxes_are_scored_and_finding_nobody_scores_zero(annotations):
    pictures = read_annotations(annotations)
    found = [Poses.from_boxes(picture.boxes + 9, [0.5]) for picture in pictures]
    results = coco_results(pictures, found, "bbox")
    assert results[0] == {"image_id": 9, "category_id": 1, "bbox": [29, 19, 100, 200], "score": 0.5}
    assert score(pictures, results, "bbox")["AP"] == pytest.approx(60)
    assert score(pictures, [], "keypoints")["AP"] == 0


def test_mistakes_are_named_and_lose_nothing(evaluate, annotations, tmp_path):
    before = annotations.read_bytes()
    assert "overwrite" in evaluate("--results", annotations)
    assert "folder that exists" in evaluate("--results", tmp_path / "no" / "results.json")
    assert "0.png is missing" in evaluate("--images", tmp_path / "elsewhere")
    assert annotations.read_bytes() == before
