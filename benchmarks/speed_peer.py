"""Ultralytics YOLO26n-pose, run by ``benchmarks.speed`` in the peer's own environment.

prepare VIDEO FOLDER WEIGHTS DEVICE    writes yolo.pt and, for the CPU, its OpenVINO exports
track MODEL VIDEO CSV DEVICE           tracks with the default settings
"""

import csv
import itertools
import os
import shutil
import sys
from pathlib import Path
from typing import Any

import cv2

from benchmarks.processes import peak_megabytes

_EXPORT_SIZE = (384, 640)
"""What ``track`` itself makes of a 720p frame."""


def prepare(video: str, folder: str, weights: str, device: str) -> None:
    """With a .yaml for ``weights`` they are random, and batch norm is fitted to keep them alive."""
    import torch

    model, pictures = _yolo(weights), Path(folder, "images")
    pictures.mkdir()
    capture = cv2.VideoCapture(video)
    frames = [cv2.resize(capture.read()[1], _EXPORT_SIZE[::-1]) for _ in range(4)]
    for number, frame in enumerate(frames):
        cv2.imwrite(str(pictures / f"{number}.jpg"), frame)
    if weights.endswith(".yaml"):
        for module in model.model.modules():
            if isinstance(module, torch.nn.BatchNorm2d):
                module.momentum = None
        model.model.train()(torch.stack([*map(torch.from_numpy, frames)]).permute(0, 3, 1, 2) / 255)
    model.save(Path(folder, "yolo.pt"))
    if device != "cpu":
        return
    data = Path(folder, "data.yaml")
    data.write_text("train: images\nval: images\nkpt_shape: [17, 3]\nnames: [person]\n")
    for name, options in (("float", {}), ("int8", {"quantize": 8, "data": str(data)})):
        exported = _yolo(Path(folder, "yolo.pt")).export(
            format="openvino", imgsz=_EXPORT_SIZE, **options
        )
        shutil.move(exported, Path(folder, f"{name}_export_openvino_model"))


def track(model: str, video: str, output: str, device: str) -> None:
    """Write a row a person a frame."""
    size = {"imgsz": _EXPORT_SIZE} if "openvino" in Path(model).name else {}
    results = _yolo(model).track(video, stream=True, verbose=False, device=device, **size)
    with Path(output).open("w", newline="") as file:
        rows = csv.writer(file)
        for frame, result in enumerate(results):
            ids = itertools.repeat("") if result.boxes.id is None else result.boxes.id.tolist()
            people = result.keypoints.data.flatten(1).tolist()
            rows.writerows([frame, id_, *joints] for id_, joints in zip(ids, people, strict=False))
    print(peak_megabytes())


def _yolo(weights: str | Path) -> Any:
    """Offline, and with its analytics and OpenVINO's off."""
    os.environ.update(YOLO_OFFLINE="1", YOLO_AUTOINSTALL="0", YOLO_VERBOSE="0")
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    from ultralytics import YOLO, settings

    settings.update(sync=False)
    return YOLO(weights, task="pose")


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
