"""Train the teacher: DINOv2 tuned to find the joints of the one person in a box.

It is far too slow to ship, but it learns much more from few labels than ``lite`` can, and passes
that on by labelling more photos (``recipes.label``).
"""

import argparse
import math
import time
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn import functional
from transformers import Dinov2Model

from core.network.sampling import grid
from core.skeleton import JOINTS, MIRRORED_JOINTS
from core.training.annotations import LABELLED, UNKNOWN, read_annotations
from core.training.bank import Bank
from core.training.chance import happens, log_uniform, uniform
from core.training.colour import spoil
from core.training.crops import Views, bounds, render, view
from core.training.optimisers import adam, rate_group, set_rates
from core.training.recipe import rate_factor
from core.training.stepper import WARM_UP_STEPS, Stepper, mixed_precision

BACKBONE = "facebook/dinov2-base"
WIDTH, HEIGHT, PATCH = 196, 252, 14
CELL = PATCH / 4
MARGIN = 1.25
"""The crop's size over the box's."""
RATE, LAYER_DECAY = 1.2e-4, 0.8


class ImageNetInput(nn.Module):
    """From BGR of 0 to 255 to what ImageNet models read."""

    def __init__(self) -> None:
        super().__init__()
        self.mean: Tensor
        self.spread: Tensor
        self.register_buffer("mean", torch.tensor([123.68, 116.28, 103.53])[:, None, None])
        self.register_buffer("spread", torch.tensor([58.40, 57.12, 57.38])[:, None, None])

    def forward(self, pixels: Tensor) -> Tensor:
        return (pixels.flip(1) - self.mean) / self.spread


class Teacher(nn.Module):
    """Gives each joint's log-probability over the crop's cells, and its logit of being in view."""

    def __init__(self, backbone: str) -> None:
        super().__init__()
        self.normalise = ImageNetInput()
        self.vit = Dinov2Model.from_pretrained(backbone, drop_path_rate=0.15).float()
        self.vit.embeddings.position_embeddings.requires_grad_(False)
        width = self.vit.config.hidden_size
        self.enlarge = nn.Sequential(
            nn.Conv2d(width, 16 * 96, 1),
            nn.PixelShuffle(4),
            nn.GELU(),
            nn.Conv2d(96, 96, 3, padding=1),
            nn.GELU(),
            nn.Conv2d(96, len(JOINTS), 1),
        )
        self.in_view = nn.Linear(2 * width, len(JOINTS))
        self.cells: Tensor
        cells = grid(4 * HEIGHT // PATCH, 4 * WIDTH // PATCH, torch.device("cpu"))
        self.register_buffer("cells", (cells.flatten(0, 1) + 0.5) * CELL - 0.5)

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        tokens = self.vit(self.normalise(pixels)).last_hidden_state
        whole, patches = tokens[:, :1], tokens[:, 1:]
        logits = self.enlarge(patches.mT.unflatten(2, (HEIGHT // PATCH, -1))).float()
        places = logits.flatten(2).log_softmax(-1)
        attention = 16 * functional.avg_pool2d(places.detach().exp().view(logits.shape), 4)
        at_joint = attention.flatten(2) @ patches
        in_view = self.in_view(torch.cat([at_joint, whole.expand_as(at_joint)], -1))
        return places, in_view.diagonal(dim1=1, dim2=2).float()

    def compile_layers(self) -> None:
        """One compilation serves all the layers."""
        for layer in self.vit.encoder.layer:
            layer.compile()


def box_views(pictures: Tensor, boxes: Tensor, angle: Tensor, mirrored: Tensor) -> Views:
    """Views that fit each box into the teacher's crop."""
    width, height = (boxes[:, 2:] - boxes[:, :2]).clamp(min=8).unbind(-1)
    zoom = (WIDTH / width).minimum(HEIGHT / height) / MARGIN
    middle = torch.stack([torch.full_like(zoom, (side - 1) / 2) for side in (WIDTH, HEIGHT)], -1)
    return view(pictures, (boxes[:, :2] + boxes[:, 2:]) / 2, middle, zoom, angle, mirrored)


def cut(bank: Bank, views: Views, height: int = HEIGHT, width: int = WIDTH) -> Tensor:
    """The pixels of the views."""
    cells = grid(height, width, bank.device)
    return render(bank, views.pictures[:, None, None], views.inverse()[:, None, None], cells)


class Lessons:
    """Random crops of labelled people, and the teacher's loss on them."""

    def __init__(self, bank: Bank, teacher: Teacher, batch: int) -> None:
        self.bank, self.teacher, self.batch = bank, teacher, batch
        self.people = (bank.states == LABELLED).any(2).nonzero()
        self.mirrored_joints = torch.tensor(MIRRORED_JOINTS, device=bank.device)

    def __call__(self) -> Tensor:
        bank = self.bank
        drawn = torch.randint(len(self.people), (self.batch,), device=bank.device)
        pictures, rows = self.people[drawn].unbind(-1)
        joints, states = bank.joints[pictures, rows], bank.states[pictures, rows]
        boxes = _jitter(bank.boxes[pictures, rows], joints, states == LABELLED)
        tilt = torch.where(happens(drawn, 0.08), math.pi, happens(drawn, 0.6) * 0.7)
        views = box_views(pictures, boxes, uniform(drawn, -1, 1) * tilt, happens(drawn, 0.5))
        mirrored = views.mirrored[:, None]
        joints = views.place(
            torch.where(mirrored[..., None], joints[:, self.mirrored_joints], joints)
        )
        states = torch.where(mirrored, states[:, self.mirrored_joints], states)
        with mixed_precision(bank.device):
            places, in_view = self.teacher(spoil(cut(bank, views), 0.15))

        x, y = joints.unbind(-1)
        inside = (states == LABELLED) & (x > 0) & (x < WIDTH - 1) & (y > 0) & (y < HEIGHT - 1)
        squared = (self.teacher.cells - joints[:, :, None]).square().sum(-1)
        wanted = (squared / (-2 * (1.3 * CELL) ** 2)).softmax(-1)
        misplaced = -((wanted * places).sum(-1) * inside).sum() / inside.sum()
        # Single-person sets leave hidden joints out, where COCO labels them.
        known = (states != UNKNOWN) & bank.exhaustive[pictures][:, None]
        misjudged = functional.binary_cross_entropy_with_logits(
            in_view, inside.float(), known.float()
        )
        return torch.stack([misplaced, misjudged])


def _jitter(boxes: Tensor, joints: Tensor, labelled: Tensor) -> Tensor:
    """Boxes as a detector might give them, some around the upper body alone."""
    upper = happens(boxes[:, :1], 0.12) & (labelled[:, :11].sum(1, keepdim=True) > 7)
    boxes = torch.where(upper, bounds(joints[:, :11], labelled[:, :11]), boxes)
    half = (boxes[:, 2:] - boxes[:, :2]) / 2
    middle = boxes[:, :2] + half * uniform(half, 0.8, 1.2)
    half = half * log_uniform(upper, 0.75, 1.35) * (1 + 0.25 * upper)
    return torch.cat([middle - half, middle + half], -1)


def _optimiser(teacher: Teacher) -> torch.optim.Optimizer:
    """Earlier layers learn more slowly, which keeps what DINOv2 knows."""
    layers = [teacher.vit.layernorm, *reversed(teacher.vit.encoder.layer), teacher.vit.embeddings]
    groups = [
        rate_group(layer.parameters(), RATE * LAYER_DECAY ** max(depth - 1, 0), weight_decay=0.05)
        for depth, layer in enumerate(layers)
    ]
    head = [*teacher.enlarge.parameters(), *teacher.in_view.parameters()]
    return adam([*groups, rate_group(head, 8 * RATE, weight_decay=0.05)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--annotations", type=Path, nargs="+", required=True)
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--backbone", default=BACKBONE)
    parser.add_argument("--minutes", type=float, default=3)
    parser.add_argument("--batch", type=int, default=96)
    args = parser.parse_args()
    cuda = torch.cuda.is_available()
    device = torch.device("cuda" if cuda else "cpu")
    torch.manual_seed(0)
    bank = Bank([p for path in args.annotations for p in read_annotations(path)], device)
    teacher = Teacher(args.backbone).to(device).train()
    if cuda:
        teacher.compile_layers()
    optimiser = _optimiser(teacher)
    step = Stepper(Lessons(bank, teacher, args.batch), [optimiser], replay=cuda)
    set_rates([optimiser], 0.01)
    for _ in range(WARM_UP_STEPS + 1):
        step()
    start, steps = time.monotonic(), 0
    while (progress := (time.monotonic() - start) / (60 * args.minutes)) < 1:
        set_rates([optimiser], min(progress / 0.06, 1) * rate_factor("linear", progress))
        losses = step().tolist()
        if steps % 250 == 0:
            print(f"step {steps}, {progress:.0%}: losses {losses}", flush=True)
        steps += 1
    print(f"Trained on {steps * args.batch} crops", flush=True)
    save_file({k: v.contiguous() for k, v in teacher.state_dict().items()}, args.output)


if __name__ == "__main__":
    main()
