"""From what the user typed to a source."""

import threading
from pathlib import Path

from core.errors import UserError
from core.folders import typed_path
from core.video.cameras import open_camera
from core.video.clip import Clip
from core.video.file import VideoFile
from core.video.live import LiveSource
from core.video.pictures import PICTURE_SUFFIXES, Pictures, files_in
from core.video.streams import is_url, open_stream

DEMO = Path(__file__).parents[2] / "assets" / "demo.mp4"

VIDEO_SUFFIXES = frozenset(
    f".{suffix}"
    for suffix in "3gp asf avi flv m2ts m4v mkv mov mp4 mpeg mpg mts mxf ogv ts webm wmv".split()  # noqa: SIM905
)
"""What counts as a video in a folder. A file that is named directly may have any suffix."""

CLIP_SUFFIXES = VIDEO_SUFFIXES | PICTURE_SUFFIXES


def is_live(text: str) -> bool:
    """Whether this is a camera's number or a stream's URL."""
    return (text.isdecimal() and len(text) <= 3) or is_url(text)


def clip_path(text: str) -> Path:
    """The path that a source which is not live stands for."""
    return DEMO if text == "demo" else typed_path(text)


def open_source(text: str, stop: threading.Event | None = None) -> Clip | LiveSource:
    """Open a camera number, a stream URL, ``demo``, a video, a picture or a folder of pictures.

    A file is read through once, so keep this off the window's thread; setting ``stop`` ends that
    with ``Cancelled``. Close a ``LiveSource``.
    """
    return open_live(text) if is_live(text) else open_clip(clip_path(text), stop)


def open_live(text: str) -> LiveSource:
    """Open a camera number or a stream URL."""
    return open_stream(text) if is_url(text) else open_camera(int(text))


def open_clip(path: Path, stop: threading.Event | None = None) -> Clip:
    """Open a video, a picture or a folder of pictures."""
    if path.is_dir():
        if pictures := files_in(path, PICTURE_SUFFIXES):
            return Pictures(path, pictures, stop)
        raise UserError(f"{path} is a folder with no pictures in it")
    if not path.exists():
        raise UserError(f"{path} does not exist")
    if not path.is_file():
        raise UserError(f"{path} is not an ordinary file")
    if path.stat().st_size == 0:
        raise UserError(f"{path} is empty")
    if path.suffix.lower() in PICTURE_SUFFIXES:
        return Pictures(path, [path])
    return VideoFile(path, stop)
