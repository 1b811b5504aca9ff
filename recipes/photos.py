"""Turn a folder of unlabelled photos into a small COCO-format set for the teacher to label.

Repeats are dropped, and so is anything that looks like a picture of the scoring set.
"""

import argparse
import json
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from core.poses import Floats
from core.training.annotations import read_annotations
from core.video.frame import Picture

AREA, QUALITY = 448 * 336, 55
"""Photos are stored with at most this many pixels, at this WebP quality."""
ALIKE = 0.95
"""The correlation between thumbnails above which two pictures count as the same."""


def thumbnail(picture: Picture) -> Floats:
    """A unit vector that survives resizing and compression."""
    grey = cv2.resize(picture[..., 1], (16, 16), interpolation=cv2.INTER_AREA).astype(np.float32)
    edges = np.diff(grey, axis=1).ravel()
    return edges / (np.linalg.norm(edges) + 1e-6)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--scoring", type=Path, required=True, help="annotations to keep out")
    parser.add_argument("--output", type=Path, required=True)
    args = parser.parse_args()
    scoring = np.array([thumbnail(picture.read()) for picture in read_annotations(args.scoring)])
    for folder in args.folders:
        (args.output / folder.name).mkdir(parents=True, exist_ok=True)
        images: list[dict[str, object]] = []
        paths = sorted(folder.iterdir())
        known = np.concatenate([scoring, np.zeros((len(paths), scoring.shape[1]), np.float32)])
        for path in paths:
            photo = cv2.imread(path)
            if photo is None:
                continue
            scale = min(1, (AREA / photo[..., 0].size) ** 0.5)
            photo = cv2.resize(photo, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
            count, mark = len(scoring) + len(images), thumbnail(np.asarray(photo, np.uint8))
            if (known[:count] @ mark).max() > ALIKE:
                continue
            known[count], name = mark, f"{folder.name}/{len(images)}.webp"
            Image.fromarray(photo[..., ::-1]).save(args.output / name, quality=QUALITY, method=2)
            height, width = photo.shape[:2]
            images.append({"id": len(images), "file_name": name, "width": width, "height": height})
        text = json.dumps({"images": images, "annotations": []})
        (args.output / f"{folder.name}.json").write_text(text, encoding="utf-8")
        print(f"{folder.name}: kept {len(images)} of {len(paths)}", flush=True)


if __name__ == "__main__":
    main()
