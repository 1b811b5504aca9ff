"""One module a command, each with ``add_arguments(parser)`` and ``run(args) -> int``.

Heavy imports (torch, Qt, scipy, OpenVINO) are ``lazy``, so that ``--help`` is quick.
"""

from typing import NamedTuple


class Command(NamedTuple):
    """Where a command lives in this package, and what ``--help`` says of it."""

    module: str
    summary: str


COMMANDS = {
    "window": Command("window", "open the window (the default)"),
    "track": Command("track", "track people in videos and write CSV, with no display"),
    "export": Command("export", "write a video's results in another format"),
    "models": Command("models", "list and download models, and show the device in use"),
    "eval": Command("evaluate", "score a model on COCO-format annotations"),
    "train": Command("train", "train a model on COCO-format annotations"),
}
DEFAULT_COMMAND = "window"
