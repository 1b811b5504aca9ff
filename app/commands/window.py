"""The window, which is the default command."""

import argparse

from app.commands.options import add_model_options, add_threshold_option, model_choice
from core.errors import UserError
lazy from app.window.desk import Desk
lazy from app.window.launch import run_window
lazy from app.window.startup import start_qt
lazy from core.inference.catalogue import MODELS
lazy from core.inference.models import find_file
lazy from core.video.sources import clip_path, is_live


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--source",
        help="a camera's number, a video, a picture, a folder of pictures, a stream's URL, or demo",
    )
    add_threshold_option(parser)
    add_model_options(parser)


def run(args: argparse.Namespace) -> int:
    start_qt(display=True)
    _check_files(args)

    return run_window(Desk(model_choice(args), args.threshold), args.source)


def _check_files(args: argparse.Namespace) -> None:
    """A mistyped path ends the command. The window reports all else, and offers downloads."""
    if args.model not in MODELS:
        find_file(args.model)
    if args.source and not is_live(args.source) and not clip_path(args.source).exists():
        raise UserError(f"{args.source} does not exist")
