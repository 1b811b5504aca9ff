"""Reading COCO-format annotation files, checked once, here."""

import json
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from core.errors import UserError
from core.poses import Floats
from core.skeleton import AREA_PER_BOX, JOINTS
from core.video.frame import Picture, Size

MAX_FILE_BYTES = 2 * 1024**3

UNKNOWN, UNSEEN, LABELLED = -1, 0, 1
"""A joint's state. Of an unknown joint the file does not say whether it is in view."""


@dataclass(frozen=True, eq=False)
class LabelledPicture:
    """A picture's file and its N people. Those with no labelled joint are to be ignored."""

    id: int | str
    path: Path
    size: Size
    boxes: Floats
    """(N, 4) left, top, right, bottom."""
    areas: Floats
    crowds: NDArray[np.bool_]
    joints: Floats
    """(N, 17, 2)."""
    states: NDArray[np.int8]
    """(N, 17)."""
    exhaustive: bool
    """Whether everybody in the picture has a box."""

    def read(self) -> Picture:
        """The pixels, upright, as a viewer shows them."""
        try:
            data = np.fromfile(self.path, np.uint8)
        except OSError as error:
            raise UserError(f"Cannot read the picture {self.path}: {error.strerror}") from error
        picture = cv2.imdecode(data, cv2.IMREAD_COLOR) if data.size else None
        if picture is None:
            raise UserError(f"{self.path} is not a picture, or is damaged")
        if picture.shape[1::-1] != self.size:
            raise UserError(
                f"{self.path} is {picture.shape[1]}x{picture.shape[0]} when upright, but was "
                f"labelled as {self.size[0]}x{self.size[1]}"
            )
        return np.asarray(picture, np.uint8)


def read_json(path: Path) -> Any:
    """The contents of an annotation file."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise UserError(f"{path} is larger than the limit of 2 GiB for annotation files")
        return json.loads(path.read_bytes())
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is not valid JSON: {error}") from error


def read_annotations(path: Path, images: Path | None = None) -> list[LabelledPicture]:
    """The pictures of a file, found under ``images`` or else beside it.

    A joint that the file never labels is unknown, as are those in an annotation's ``unsure`` list.
    A file of 100 pictures or more with exactly one person in each is taken to leave others out.
    """
    document = read_json(path)
    try:
        return _pictures(document, images or path.parent)
    except KeyError as error:
        raise UserError(f"{path} is not a COCO annotation file: {error} is missing") from error
    except (TypeError, ValueError, AttributeError, IndexError) as error:
        raise UserError(f"{path} is not a COCO annotation file: {error}") from error


def person_categories(document: dict[str, Any]) -> set[int]:
    """The categories that are people: the one so named, or else those with joints, or else 1."""
    categories = document.get("categories", [])
    named = {c["id"] for c in categories if str(c.get("name")).lower() == "person"}
    return named or {c["id"] for c in categories if c.get("keypoints")} or {1}


def _pictures(document: dict[str, Any], folder: Path) -> list[LabelledPicture]:
    images, categories = document["images"], person_categories(document)
    people = defaultdict(list)
    for annotation in document["annotations"]:
        if annotation.get("category_id", 1) in categories:
            people[annotation["image_id"]].append(annotation)
    if strays := people.keys() - {image["id"] for image in images}:
        raise ValueError(f"an annotation is for image_id {strays.pop()!r}, which is not listed")
    exhaustive = len(images) < 100 or any(len(people[image["id"]]) != 1 for image in images)
    pictures = [_picture(image, people[image["id"]], folder, exhaustive) for image in images]
    ever_labelled = np.zeros(len(JOINTS), bool)
    for picture in pictures:
        ever_labelled |= (picture.states == LABELLED).any(0)
    for picture in pictures:
        picture.states[:, ~ever_labelled] = UNKNOWN
    return pictures


def _picture(
    image: dict[str, Any], people: list[dict[str, Any]], folder: Path, exhaustive: bool
) -> LabelledPicture:
    keypoints = np.zeros((len(people), len(JOINTS), 3), np.float32)
    boxes = np.zeros((len(people), 4), np.float32)
    states = np.zeros((len(people), len(JOINTS)), np.int8)
    for row, person in enumerate(people):
        values = person.get("keypoints") or [0] * keypoints[row].size
        if len(values) != keypoints[row].size or len(person["bbox"]) != 4:
            raise ValueError(
                f"annotation {person.get('id')} needs 17 keypoints and a 4-number bbox"
            )
        keypoints[row].flat = values
        boxes[row] = person["bbox"]
        states[row] = keypoints[row, :, 2] > 0
        states[row, person.get("unsure", [])] = UNKNOWN
    if not (np.isfinite(keypoints).all() and np.isfinite(boxes).all()):
        raise ValueError(f"image {image['id']} has a coordinate that is not a number")
    areas = [
        p.get("area") or AREA_PER_BOX * b[2] * b[3] for p, b in zip(people, boxes, strict=True)
    ]
    boxes[:, 2:] += boxes[:, :2]
    return LabelledPicture(
        id=image["id"],
        path=folder / image["file_name"].replace("\\", "/"),
        size=(int(image["width"]), int(image["height"])),
        boxes=boxes,
        areas=np.array(areas, np.float32),
        crowds=np.array([int(person.get("iscrowd") or 0) for person in people], bool),
        joints=keypoints[..., :2],
        states=states,
        exhaustive=exhaustive,
    )
