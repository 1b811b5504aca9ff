"""The window, which is the default command."""

from __future__ import annotations

import argparse

from app.commands.options import add_model_options, add_threshold_option, model_choice


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--source",
        help="a camera's number, a video, a picture, a folder of pictures, a stream's URL, or demo",
    )
    add_threshold_option(parser)
    add_model_options(parser)


def run(args: argparse.Namespace) -> int:
    from app.window.startup import start_qt

    start_qt(display=True)

    from app.window.desk import Desk
    from app.window.launch import run_window

    return run_window(Desk(model_choice(args), args.threshold), args.source)
