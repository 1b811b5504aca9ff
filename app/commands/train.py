"""The ``train`` command."""

import argparse
import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

lazy import torch
lazy from rich.progress import (
    BarColumn,
    Progress,
    TaskProgressColumn,
    TextColumn,
    TimeRemainingColumn,
)
lazy from torch import distributed

from app.commands.options import device, positive
from core.errors import UserError
from core.training.annotations import LabelledPicture, read_annotations
from core.training.recipe import RECIPES, Recipe
lazy from core.dpm.training import train_dpm
lazy from core.inference.models import find_file
lazy from core.network.head import Switches
lazy from core.network.model import ARCHITECTURES, AdaptivePose
lazy from core.training.history import COUNTERS
lazy from core.training.loop import WEIGHTS, Run, Standing
lazy from core.training.start import from_pretrained, from_weights

NETWORK_SETTINGS = ("minutes", "epochs", "recipe", "batch", "size", "learning_rate", "compile")
SWITCHES = {
    "part_perception": "the Part Perception Module, and with it the next two",
    "field_adaptation": "receptive field adaptation in the center branch",
    "two_hop": "two-hop regression",
    "auxiliary_heatmap": "the auxiliary joint heatmap and its loss",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--annotations",
        type=Path,
        nargs="+",
        action="extend",
        required=True,
        metavar="JSON",
        help="COCO-format files; one that is named twice is drawn from twice as often",
    )
    add("--images", type=Path, metavar="DIR", help="the pictures (default: beside each file)")
    add("--output", type=Path, required=True, metavar="DIR", help="a run found here is resumed")
    add(
        "--model",
        default="lite",
        help="lite, dla34, hrnet-w32, hrnet-w48, dpm, a checkpoint, or (new) blaze",
    )
    add(
        "--initial",
        default="trained",
        help="trained (the default: the model's own weights), random, "
        "pretrained (downloads a backbone), or the path of that backbone's weights",
    )
    add("--device", type=device, default="auto", help="auto, cpu, cuda[:N] or mps")
    add("--compile", action="store_true", help="use torch.compile: slower to start, faster after")
    add("--seed", type=int, default=0)
    budget = parser.add_argument_group("budget").add_mutually_exclusive_group().add_argument
    budget("--minutes", type=_amount, help="training time, that before a resume included")
    budget("--epochs", type=_amount, help="crops for each picture (default: the recipe's)")
    add = parser.add_argument_group("recipe").add_argument
    add("--recipe", choices=RECIPES, help="default: the architecture's own, or else paper")
    add("--batch", type=positive, help="crops a step (default: the recipe's on CUDA, else 8)")
    add("--size", type=_side, help="the side of a crop, a multiple of 32")
    add("--learning-rate", type=_amount, metavar="RATE")
    add = parser.add_argument_group("the paper's ablations").add_argument
    for name, meaning in SWITCHES.items():
        flag = f"--no-{name.replace('_', '-')}"
        add(flag, dest=name, action="store_false", help=f"leave out {meaning}")


def run(args: argparse.Namespace) -> int:
    pictures = [p for path in args.annotations for p in read_annotations(path, args.images)]
    if args.model == "dpm":
        for option in NETWORK_SETTINGS:
            if getattr(args, option):
                raise UserError(f"--{option.replace('_', '-')} does not apply to --model dpm")
        print(f"Wrote {train_dpm(pictures, args.output, args.seed)}")
    else:
        _train_network(pictures, args)
    return 0


def _train_network(pictures: list[LabelledPicture], args: argparse.Namespace) -> None:
    # Huge pages spare a step on Linux most of its page faults. Torch reads this once.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    torch.manual_seed(args.seed)
    torch.backends.cudnn.benchmark = True
    torch.set_flush_denormal(True)
    torch.set_float32_matmul_precision("high")
    network = _network(args)
    with _process(args.device) as where:
        recipe = _recipe(args, network.architecture, where.type == "cuda")
        try:
            _show(Run(network, pictures, recipe, args.output, where, args.compile), args.minutes)
        except torch.OutOfMemoryError as error:
            raise UserError("The GPU ran out of memory: try a smaller --batch") from error


def _show(training: Run, minutes: float | None) -> None:
    columns = TextColumn("{task.description}"), BarColumn(), TaskProgressColumn()
    with Progress(*columns, TimeRemainingColumn(), disable=training.rank > 0) as bar:
        task = bar.add_task("Warming up", total=1)

        def report(progress: float, standing: Standing) -> None:
            loss = sum(v for name, v in standing.history[-1].items() if name not in COUNTERS)
            bar.update(
                task, completed=progress, description=f"Step {standing.step}, loss {loss:.2f}"
            )

        training.train(minutes, report)
    if not training.rank:
        print(f"Wrote {training.output / WEIGHTS} after {training.standing.crops:,} crops")


def _network(args: argparse.Namespace) -> AdaptivePose:
    parts = args.part_perception
    switches = Switches(
        parts, parts and args.field_adaptation, parts and args.two_hop, args.auxiliary_heatmap
    )
    if args.initial == "trained":
        return from_weights(find_file(args.model), switches)
    if args.model not in ARCHITECTURES:
        raise UserError(f"--initial {args.initial} needs a --model of {', '.join(ARCHITECTURES)}")
    if args.initial == "random":
        return AdaptivePose(args.model, switches)
    return from_pretrained(
        args.model, switches, None if args.initial == "pretrained" else Path(args.initial)
    )


def _recipe(args: argparse.Namespace, architecture: str, cuda: bool) -> Recipe:
    recipe = RECIPES[args.recipe or (architecture if architecture in RECIPES else "paper")]
    tuning = args.initial == "trained"
    return replace(
        recipe,
        augmentation=replace(recipe.augmentation, size=args.size or recipe.augmentation.size),
        batch=args.batch or (recipe.batch if cuda else 8),
        frozen_stages=0 if args.initial == "random" else recipe.frozen_stages,
        epochs=args.epochs or recipe.epochs,
        # At the full rate, a short run on a few pictures would undo what the model knows.
        learning_rate=args.learning_rate or recipe.learning_rate * (0.1 if tuning else 1),
    )


@contextmanager
def _process(name: str) -> Iterator[torch.device]:
    """This process's device, having joined the other processes if torchrun started it."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    where = torch.device(f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if name == "cuda" else name)
    if where.type == "cuda" and where.index < torch.cuda.device_count():
        torch.cuda.set_device(where)
    elif where.type != "cpu" and not (where.type == "mps" and torch.mps.is_available()):
        raise UserError(f"This computer has no device {where}")
    if distributed.is_torchelastic_launched():
        distributed.init_process_group("nccl" if where.type == "cuda" else "gloo")
    try:
        yield where
    finally:
        if distributed.is_initialized():
            distributed.destroy_process_group()


def _amount(text: str) -> float:
    try:
        if 0 < float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a number above 0")


def _side(text: str) -> int:
    if positive(text) % 32 or not 64 <= int(text) <= 2048:
        raise argparse.ArgumentTypeError(f"{text} is not a multiple of 32 from 64 to 2048")
    return int(text)
