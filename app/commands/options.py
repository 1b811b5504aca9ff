"""Options that several commands share."""

import argparse
import re
from contextlib import suppress

from core.inference.estimator import DEFAULT_THRESHOLD, QUALITIES, WEAKEST_SCORE, ModelChoice

MOST_PEOPLE = 200


def add_model_options(parser: argparse.ArgumentParser) -> None:
    """Add --model, --device, --quality and --max-people, which ``model_choice`` reads."""
    default = ModelChoice()
    group = parser.add_argument_group("model")
    group.add_argument(
        "--model",
        default=default.model,
        help="lite, dla34, hrnet-w32, hrnet-w48, dpm or a checkpoint's path (default: %(default)s)",
    )
    group.add_argument(
        "--device",
        type=device,
        default=default.device,
        help="auto, cpu, cuda[:N] or mps (default: %(default)s)",
    )
    group.add_argument(
        "--quality",
        choices=QUALITIES,
        default=default.quality,
        help="trades speed for accuracy, above all on small people (default: %(default)s)",
    )
    group.add_argument(
        "--max-people",
        type=_people,
        default=default.max_people,
        metavar="N",
        help="the most people to find in one frame (default: %(default)s)",
    )


def add_threshold_option(parser: argparse.ArgumentParser) -> None:
    """Add --threshold."""
    parser.add_argument(
        "--threshold",
        type=_threshold,
        default=DEFAULT_THRESHOLD,
        metavar="SCORE",
        help="the score that somebody needs to start a track (default: %(default)s)",
    )


def model_choice(args: argparse.Namespace) -> ModelChoice:
    """What the options of ``add_model_options`` ask for."""
    return ModelChoice(args.model, args.device, args.quality, args.max_people)


def device(text: str) -> str:
    """An argparse type for a device's name."""
    if not re.fullmatch(r"auto|cpu|mps|cuda(:[0-9]+)?", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not auto, cpu, cuda[:N] or mps")
    return text


def positive(text: str) -> int:
    """An argparse type for a whole number from 1 up."""
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 up")
    return int(text)


def number(text: str, least: float, most: float) -> float:
    """The heart of an argparse type for a number in a range."""
    with suppress(ValueError):
        if least <= float(text) <= most:
            return float(text)
    raise argparse.ArgumentTypeError(f"{text!r} is not a number from {least:g} to {most:g}")


def _people(text: str) -> int:
    if positive(text) > MOST_PEOPLE:
        raise argparse.ArgumentTypeError(f"the limit is {MOST_PEOPLE}")
    return int(text)


def _threshold(text: str) -> float:
    return number(text, WEAKEST_SCORE, 1)
