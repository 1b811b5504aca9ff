"""``models``: what is installed, downloads, and the device in use."""

import argparse

from app.terminal import progress_bar
from core.inference.catalogue import MODELS
lazy from core.inference.devices import cuda_count
lazy from core.inference.downloads import download


def add_arguments(parser: argparse.ArgumentParser) -> None:
    published = [model.name for model in MODELS.values() if model.drive_id]
    parser.add_argument(
        "--download",
        nargs="+",
        choices=published,
        default=[],
        metavar="NAME",
        help=f"fetch the authors' checkpoints from Google Drive: {', '.join(published)}",
    )


def run(args: argparse.Namespace) -> int:
    for name in args.download:
        _download(name)
    for model in MODELS.values():
        state = "installed" if model.installed else "not installed"
        print(f"{model.name:11}{state:15}{model.summary}")
    print(f"\nDownloads are kept in {MODELS['dla34'].path.parent}")
    cards = cuda_count()
    print(f"Device: CUDA (the first of {cards})" if cards else "Device: CPU (no CUDA device found)")
    return 0


def _download(name: str) -> None:
    with progress_bar(f"Downloading {MODELS[name].label}") as update:
        download(name, lambda done, total: update(completed=done, total=total))
