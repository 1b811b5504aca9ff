"""``eval``: a model's COCO scores on labelled pictures."""

import argparse
import json
from dataclasses import replace
from pathlib import Path

from app.commands import options
from app.terminal import counted, progress_bar, say
from core.errors import UserError
lazy from core.atomic import atomic
lazy from core.dpm.estimator import DpmEstimator
lazy from core.inference.models import find_file, is_part_model
lazy from core.inference.network_estimator import NetworkEstimator
lazy from core.poses import Poses
lazy from core.training.annotations import (
    LabelledPicture,
    person_categories,
    read_annotations,
    read_json,
)
lazy from core.training.evaluation import coco_results, predict, predict_at_scales, score

_ZOOMS = (0.75, 1.0, 1.5)
_MOST_BOXES = 100
"""As many as COCO scores in a picture."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--annotations", type=Path, required=True, metavar="JSON", help="a COCO-format file"
    )
    parser.add_argument(
        "--images", type=Path, metavar="FOLDER", help="the pictures (default: beside the file)"
    )
    parser.add_argument("--results", type=Path, metavar="JSON", help="also write COCO results")
    parser.add_argument("--flip", action="store_true", help="add the flip test")
    parser.add_argument(
        "--multi-scale",
        type=_zoom,
        nargs="*",
        metavar="ZOOM",
        help=f"merge these multiples of the input size (default: {' '.join(map(str, _ZOOMS))})",
    )
    options.add_model_options(parser)


def run(args: argparse.Namespace) -> int:
    kind = "bbox" if is_part_model(args.model) else "keypoints"
    pictures = read_annotations(args.annotations, args.images)
    _check(args, pictures, kind)
    category = min(person_categories(read_json(args.annotations)))
    found, device = _predict(args, pictures, kind)
    results = coco_results(pictures, found, kind, category)
    what = "boxes" if kind == "bbox" else "joints"
    print(f"{args.model} on {device}: {what} in {counted(len(pictures), 'picture')}")
    for name, value in score(pictures, results, kind).items():
        print(f"{name:10}{'-' if value is None else f'{value:.1f}':>6}")
    if args.results:
        with atomic(args.results) as draft:
            draft.write_text(json.dumps(results), "utf-8")
    return 0


def _check(args: argparse.Namespace, pictures: list[LabelledPicture], kind: str) -> None:
    """Fail before the long run, not after it."""
    if kind == "bbox" and (args.flip or args.multi_scale is not None):
        raise UserError("--flip and --multi-scale are not for dpm, which always does both")
    if not pictures:
        raise UserError(f"{args.annotations} lists no pictures")
    if kind == "keypoints" and not any((picture.states > 0).any() for picture in pictures):
        raise UserError(f"{args.annotations} labels no joints, so there is nothing to score")
    if len({picture.id for picture in pictures}) < len(pictures):
        raise UserError(f"{args.annotations} gives two pictures the same id")
    if missing := next((picture.path for picture in pictures if not picture.path.is_file()), None):
        raise UserError(f"The picture {missing} is missing: name its folder with --images")
    if not args.results:
        return
    if args.results.is_dir() or not args.results.parent.is_dir():
        raise UserError(f"Cannot write {args.results}: it must be a file in a folder that exists")
    inputs = [args.annotations, Path(args.model), *(picture.path for picture in pictures)]
    if args.results.exists() and any(p.exists() and args.results.samefile(p) for p in inputs):
        raise UserError(f"--results would overwrite {args.results}, which is an input")


def _predict(
    args: argparse.Namespace, pictures: list[LabelledPicture], kind: str
) -> tuple[list[Poses], str]:
    choice = options.model_choice(args)
    zooms = (1.0,) if args.multi_scale is None else args.multi_scale or _ZOOMS
    with progress_bar("Scoring") as update:

        def advance() -> None:
            update(advance=1, total=len(pictures) * len(zooms))

        if kind == "bbox":
            parts = DpmEstimator(replace(choice, max_people=_MOST_BOXES), weakest=0.0)
            return predict(parts, pictures, advance), parts.device
        network = NetworkEstimator(find_file(choice.model), choice, args.flip, guesses=True)
        found = predict_at_scales(network, pictures, zooms, advance)
    if network.notice:
        say(network.notice)
    return found, network.device


def _zoom(text: str) -> float:
    return options.number(text, 0.25, 3)
