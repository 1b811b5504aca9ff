"""Run DETR and the teacher over pictures, and save what they saw for ``recipes.label``."""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor
from transformers import DetrForObjectDetection

from core.poses import Floats, box_overlap
from core.skeleton import MIRRORED_JOINTS
from core.training.annotations import LabelledPicture, read_annotations
from core.training.bank import Bank
from core.training.crops import view
from core.training.stepper import mixed_precision
from recipes.teacher import BACKBONE, CELL, ImageNetInput, Teacher, box_views, cut

DETECTOR, PERSON, DETECTOR_SIDE = "facebook/detr-resnet-50", 1, 512
WEAKEST_BOX, MOST_BOXES = 0.5, 16
SMALLEST_BOX = 32
"""The longer side, in pixels, of the smallest box whose joints are worth looking for."""
GIVEN = 2.0
"""The score of a box that came with the annotations."""


def detect(bank: Bank, name: str, batch: int) -> tuple[Floats, Floats]:
    """Each picture's likeliest people: boxes (N, MOST_BOXES, 4) and their scores."""
    precision = torch.float16 if bank.device.type == "cuda" else torch.float32
    detector = DetrForObjectDetection.from_pretrained(name).eval()
    detector.to(bank.device, precision, memory_format=torch.channels_last)
    normalise = ImageNetInput().to(bank.device)
    axis = torch.arange(DETECTOR_SIDE, device=bank.device)
    boxes, scores = [], []
    for pictures in torch.arange(len(bank), device=bank.device).split(batch):
        sizes = bank.sizes[pictures].float()
        zoom = DETECTOR_SIDE / sizes.amax(-1)
        corner = torch.full_like(sizes, -0.5)
        views = view(pictures, corner, corner, zoom, 0 * zoom, zoom < 0)
        across, down = (axis < (sizes * zoom[:, None])[..., None]).unbind(1)
        mask = down[:, :, None] & across[:, None]
        pixels = normalise(cut(bank, views, DETECTOR_SIDE, DETECTOR_SIDE)) * mask[:, None]
        found = detector(pixels.to(precision), mask.long())
        best = found.logits.float().softmax(-1)[..., PERSON].topk(MOST_BOXES)
        shares = found.pred_boxes.float().take_along_dim(best.indices[..., None], 1)
        middle, half = shares[..., :2], shares[..., 2:] / 2
        corners = torch.cat([middle - half, middle + half], -1).clamp(0, 1)
        boxes.append(corners * sizes.repeat(1, 2)[:, None])
        scores.append(best.values)
    return torch.cat(boxes).cpu().numpy(), torch.cat(scores).cpu().numpy()


def gather_boxes(pictures: Sequence[LabelledPicture], boxes: Floats, scores: Floats) -> Floats:
    """Rows of picture number, box and score: the given boxes, then the newly detected ones."""
    rows = []
    for number, picture in enumerate(pictures):
        repeats = (box_overlap(boxes[number], picture.boxes) > 0.5).any(1)
        new = (scores[number] > WEAKEST_BOX) & ~repeats
        rows += [[number, *box, GIVEN] for box in picture.boxes]
        rows += [
            [number, *b, s] for b, s in zip(boxes[number, new], scores[number, new], strict=True)
        ]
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
    for path in args.annotations:
        pictures = read_annotations(path)
        bank = Bank(pictures, device)
        rows = gather_boxes(pictures, *detect(bank, args.detector, args.batch))
        large = (rows[:, 3:5] - rows[:, 1:3]).max(1) >= SMALLEST_BOX
        joints = np.zeros((len(rows), len(MIRRORED_JOINTS), 4), np.float16)
        if large.any():
            batches = torch.from_numpy(rows[large]).to(device).split(2 * args.batch)
            joints[large] = (
                torch.cat([find_joints(bank, teacher, b) for b in batches]).cpu().numpy()
            )
        np.savez(path.with_suffix(".npz"), rows=rows, joints=joints)
        print(f"{path.name}: {len(rows)} boxes in {len(pictures)} pictures", flush=True)


if __name__ == "__main__":
    main()
