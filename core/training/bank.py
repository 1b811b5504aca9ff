"""A whole training set as tensors, so that a GPU can cut its own crops and never waits for data."""

import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from core.skeleton import JOINTS
from core.training.annotations import LABELLED, UNSEEN, LabelledPicture
from core.video.frame import resize

MAX_PEOPLE = 20
"""People kept from one picture, labelled ones first. COCO scores no more than this."""
MAX_SIDE = 800
"""Larger pictures are stored at this size."""


class Bank:
    """N pictures with their people, padded to ``MAX_PEOPLE``. Repeats share their pixels.

    The pixels go to ``device`` if it has room. Otherwise the bank stays on the CPU, with the pixels
    in a temporary file under ``scratch``.
    """

    def __init__(
        self, pictures: Sequence[LabelledPicture], device: torch.device, scratch: Path | None = None
    ) -> None:
        full_sizes = np.array([picture.size for picture in pictures])
        shrink = np.minimum(1, MAX_SIDE / full_sizes.max(1, keepdims=True))
        sizes = np.maximum(np.rint(full_sizes * shrink), 1).astype(np.int64)
        stored: dict[Path, tuple[LabelledPicture, int, int, int]] = {}
        total = 0
        for picture, (width, height) in zip(pictures, sizes.tolist(), strict=True):
            if picture.path not in stored:
                stored[picture.path] = (picture, total, width, height)
                total += width * height
        self.pixels = _allocate(total, device, scratch)
        self.device = self.pixels.device
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda entry: self._load(*entry), stored.values()))

        joints = np.zeros((len(pictures), MAX_PEOPLE, len(JOINTS), 2), np.float32)
        states = np.zeros(joints.shape[:3], np.int8)
        boxes = np.zeros((len(pictures), MAX_PEOPLE, 4), np.float32)
        areas = np.zeros(boxes.shape[:2], np.float32)
        for row, (picture, scale) in enumerate(zip(pictures, sizes / full_sizes, strict=True)):
            # A joint labelled beyond the picture's edge is not in view, whatever the crop shows.
            beyond = ((picture.joints < -1) | (picture.joints > picture.size)).any(2)
            seen = np.where(beyond, UNSEEN, picture.states)
            unlabelled = ~(seen == LABELLED).any(1)
            kept = np.lexsort((-picture.areas, unlabelled))[:MAX_PEOPLE]
            joints[row, : len(kept)] = (picture.joints[kept] + 0.5) * scale - 0.5
            states[row, : len(kept)] = seen[kept]
            boxes[row, : len(kept)] = picture.boxes[kept] * np.tile(scale, 2)
            areas[row, : len(kept)] = np.maximum(picture.areas[kept] * scale.prod(), 1)
        counts = (states == LABELLED).any(2).sum(1)

        def tensor(values: object) -> Tensor:
            return torch.as_tensor(values, device=self.device)

        self.starts = tensor([stored[picture.path][1] for picture in pictures])
        self.sizes = tensor(sizes)
        self.exhaustive = tensor([picture.exhaustive for picture in pictures])
        self.joints, self.states, self.boxes = tensor(joints), tensor(states), tensor(boxes)
        self.areas = tensor(areas)
        """0 marks padding."""
        self.counts = tensor(counts)
        """Labelled people in each picture."""
        self.draws = tensor(np.repeat(np.arange(len(pictures)), counts.clip(1, 3)))
        """Picture numbers to draw from, with crowded pictures up to three times."""

    def __len__(self) -> int:
        return len(self.starts)

    def read(self, pictures: Tensor, x: Tensor, y: Tensor) -> Tensor:
        """(..., 3) bilinear BGR values at the given pixels of the given pictures; black outside."""
        start, width, height = self.starts[pictures], *self.sizes[pictures].unbind(-1)
        left, top = x.floor(), y.floor()
        total = x.new_zeros(())
        for column in (left, left + 1):
            for row in (top, top + 1):
                inside = (column >= 0) & (column < width) & (row >= 0) & (row < height)
                share = (1 - (x - column).abs()) * (1 - (y - row).abs()) * inside
                place = start + torch.where(inside, row.long() * width + column.long(), 0)
                total = total + self.pixels[place] * share[..., None]
        return total

    def _load(self, picture: LabelledPicture, start: int, width: int, height: int) -> None:
        pixels = torch.from_numpy(resize(picture.read(), (width, height)))
        self.pixels[start : start + width * height] = pixels.view(-1, 3)


def _allocate(pixels: int, device: torch.device, scratch: Path | None) -> Tensor:
    if device.type == "cuda" and 3 * pixels < 0.7 * torch.cuda.mem_get_info(device)[0]:
        return torch.empty((pixels, 3), dtype=torch.uint8, device=device)
    with tempfile.TemporaryFile(dir=scratch) as file:
        return torch.from_numpy(np.memmap(file, np.uint8, "w+", shape=(pixels, 3)))
