"""Run DETR and the teacher over pictures, and save what they saw for ``recipes.label``."""

import argparse
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor
from transformers import DetrForObjectDetection

from core.network.sampling import grid
from core.poses import Floats, box_overlap
from core.skeleton import MIRRORED_JOINTS
from core.training.annotations import LabelledPicture, read_annotations
from core.training.bank import Bank
from core.training.crops import view
from core.training.stepper import mixed_precision
from recipes.label import SURE_BOX
from recipes.teacher import BACKBONE, CELL, ImageNetInput, Teacher, box_views, cut

DETECTOR, PERSON, DETECTOR_SIDE = "facebook/detr-resnet-50", 1, 512
NARROW = 0.75
"""A side within this share of the other gets a canvas that much smaller."""
WEAKEST_BOX, MOST_BOXES = 0.4, 16
SMALLEST_BOX = 40
"""The longer side, in pixels, of the smallest box whose joints are worth looking for."""
GIVEN = 2.0
"""The score of a box that came with the annotations."""


def in_full_batches(work: Callable[[Tensor], Tensor], rows: Tensor, batch: int) -> Tensor:
    """``work`` on all the rows. The last batch is filled up, as every new shape costs a set-up."""
    filled = torch.cat([rows, rows[:1].repeat_interleave(-len(rows) % batch, 0)])
    return torch.cat([work(some) for some in filled.split(batch)])[: len(rows)]


def detect(bank: Bank, detector: DetrForObjectDetection, batch: int) -> Floats:
    """(N, MOST_BOXES, 5): the box and score of each picture's likeliest people."""
    narrow = bank.sizes <= NARROW * bank.sizes.amax(-1, keepdim=True)
    canvases = torch.where(narrow, round(NARROW * DETECTOR_SIDE), DETECTOR_SIDE)
    found = torch.zeros(len(bank), MOST_BOXES, 5, device=bank.device)
    for canvas in canvases.unique(dim=0):
        pictures = (canvases == canvas).all(1).nonzero()[:, 0]
        work = partial(_detect_on, bank, detector, *canvas.tolist())
        found[pictures] = in_full_batches(work, pictures, batch)
    return found.cpu().numpy()


def _detect_on(
    bank: Bank, detector: DetrForObjectDetection, width: int, height: int, pictures: Tensor
) -> Tensor:
    sizes = bank.sizes[pictures].float()
    zoom = DETECTOR_SIDE / sizes.amax(-1)
    corner = torch.full_like(sizes, -0.5)
    pixels = cut(bank, view(pictures, corner, corner, zoom, 0 * zoom, zoom < 0), height, width)
    mask = (grid(height, width, bank.device) < (sizes * zoom[:, None])[:, None, None]).all(-1)
    pixels = ImageNetInput().to(bank.device)(pixels) * mask[:, None]
    found = detector(pixels.to(detector.dtype, memory_format=torch.channels_last), mask.long())
    best = found.logits.float().softmax(-1)[..., PERSON].topk(MOST_BOXES)
    shares = found.pred_boxes.float().take_along_dim(best.indices[..., None], 1)
    middle, half = shares[..., :2], shares[..., 2:] / 2
    corners = torch.cat([middle - half, middle + half], -1).clamp(0, 1)
    return torch.cat([corners * sizes.repeat(1, 2)[:, None], best.values[..., None]], -1)


def gather_boxes(pictures: Sequence[LabelledPicture], detected: Floats) -> Floats:
    """Rows of picture number, box and score: the given boxes, then the newly detected ones."""
    rows = []
    for number, (picture, found) in enumerate(zip(pictures, detected, strict=True)):
        repeats = (box_overlap(found[:, :4], picture.boxes) > 0.5).any(1)
        rows += [[number, *box, GIVEN] for box in picture.boxes]
        rows += [[number, *row] for row in found[(found[:, 4] > WEAKEST_BOX) & ~repeats].tolist()]
    return np.array(rows, np.float32).reshape(-1, 6)


def find_joints(bank: Bank, teacher: Teacher, rows: Tensor) -> Tensor:
    """(N, 17, 4): x, y, the chance of being in view, and the probability that lies near x, y."""
    pictures, boxes, upright = rows[:, 0].long(), rows[:, 1:5], 0 * rows[:, 0]
    views = box_views(pictures, boxes, upright, upright > 0)
    pixels = cut(bank, views)
    with mixed_precision(bank.device):
        places, in_view = teacher(torch.cat([pixels, pixels.flip(3)]))
    other = list(MIRRORED_JOINTS)
    plain, mirrored = places.exp().chunk(2)
    mirrored = mirrored[:, other].unflatten(2, (-1, round(pixels.shape[3] / CELL))).flip(3)
    chances = (plain + mirrored.flatten(2)) / 2
    seen, seen_mirrored = in_view.sigmoid().chunk(2)
    peaks = teacher.cells[chances.argmax(-1)]
    near = chances * ((teacher.cells - peaks[:, :, None]).norm(dim=-1) < 4 * CELL)
    sharpened = near.square() / near.square().sum(-1, keepdim=True)
    points = (sharpened[..., None] * teacher.cells).sum(2)
    back = views.inverse().view(-1, 1, 2, 3)
    joints = (back[..., :2] * points[:, :, None]).sum(-1) + back[..., 2]
    return torch.cat(
        [joints, torch.stack([(seen + seen_mirrored[:, other]) / 2, near.sum(-1)], -1)], -1
    )


def survey(bank: Bank, teacher: Teacher, rows: Floats, batch: int) -> Floats:
    """What ``find_joints`` gives, with zeros for the boxes that are too small or too doubtful."""
    large = (rows[:, 3:5] - rows[:, 1:3]).max(1) >= SMALLEST_BOX
    wanted = large & (rows[:, 5] > SURE_BOX)
    joints = np.zeros((len(rows), len(MIRRORED_JOINTS), 4), np.float32)
    if wanted.any():
        boxes = torch.from_numpy(rows[wanted]).to(bank.device)
        found = in_full_batches(partial(find_joints, bank, teacher), boxes, batch)
        joints[wanted] = found.cpu().numpy()
    return joints


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--annotations", type=Path, nargs="+", required=True)
    parser.add_argument("--teacher", type=Path, required=True)
    parser.add_argument("--backbone", default=BACKBONE)
    parser.add_argument("--detector", default=DETECTOR)
    parser.add_argument("--batch", type=int, default=128)
    args = parser.parse_args()
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    teacher = Teacher(args.backbone).to(device).eval()
    teacher.load_state_dict(load_file(args.teacher))
    precision = torch.float16 if device.type == "cuda" else torch.float32
    detector = DetrForObjectDetection.from_pretrained(args.detector).eval()
    detector.to(device, precision, memory_format=torch.channels_last)
    for path in args.annotations:
        pictures = read_annotations(path)
        bank = Bank(pictures, device)
        rows = gather_boxes(pictures, detect(bank, detector, args.batch))
        joints = survey(bank, teacher, rows, 2 * args.batch)
        np.savez(path.with_suffix(".npz"), rows=rows, joints=joints)
        print(f"{path.name}: {len(rows)} boxes in {len(pictures)} pictures", flush=True)


if __name__ == "__main__":
    main()
