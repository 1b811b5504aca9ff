"""A picture, or a folder of pictures, as a clip."""

import hashlib
import itertools
import re
import threading
import warnings
from collections.abc import Generator, Sequence
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image

from core.errors import Cancelled, UserError
from core.video.clip import DEFAULT_FRAME_RATE, Clip, Passing
from core.video.frame import MOST_PIXELS, Frame, Picture, Size, check_size, resize
from core.video.version import FileVersion

PICTURE_SUFFIXES = frozenset({".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"})

_PAIRS_COMPARED = 5
_THUMBNAIL = (24, 24)
_MOST_CHANGE = 28
"""Between a video's neighbouring frames, in grey levels. Unrelated photos differ by twice this."""

_SIDEWAYS = {5, 6, 7, 8}
"""EXIF orientations that exchange width and height."""


def files_in(folder: Path, suffixes: frozenset[str]) -> list[Path]:
    """A folder's visible files of some kinds, with ``2.png`` before ``10.png``."""
    found = (p for p in folder.iterdir() if p.suffix.lower() in suffixes and p.name[0] != ".")
    return sorted((path for path in found if path.is_file()), key=_natural_order)


def _natural_order(path: Path) -> tuple[list[str | int], str]:
    pieces = re.split(r"([0-9]+)", path.name.casefold())
    return [int(piece) if n % 2 else piece for n, piece in enumerate(pieces)], path.name


class Pictures(Clip):
    """A video's frames if they have one size and each resembles the next; otherwise stills."""

    def __init__(
        self, path: Path, files: Sequence[Path], stop: threading.Event | None = None
    ) -> None:
        self.path = path.absolute()
        self._files = [file.absolute() for file in files]
        self._versions = [FileVersion(file) for file in self._files]
        digest = hashlib.sha256()
        sizes = []
        for file in self._files:
            if stop and stop.is_set():
                raise Cancelled
            sizes.append(_size_of(file))
            with file.open("rb") as opened:
                digest.update(hashlib.file_digest(opened, "sha256").digest())
        readable = [size for size in sizes if size]
        if not readable:
            raise UserError(f"{files[0]} is not a picture, or is too damaged to open")
        self.identity = digest.hexdigest()
        self.size = readable[0]
        self._readable = [size is not None for size in sizes]
        self.stills = len(set(readable)) > 1 or not self._continuous()
        if any(height != self.size[1] for _, height in readable):
            self.heights = [size[1] if size else 0 for size in sizes]
        self.times = np.arange(len(files)) / (1.0 if self.stills else DEFAULT_FRAME_RATE)
        if None in sizes:
            self.problem = f"{self._files[sizes.index(None)].name} in {self.name} is damaged"

    def frames(self, start: int = 0) -> Generator[Frame]:
        yield from filter(None, map(self._read, range(start, len(self))))

    def reader(self) -> Pictures:
        return self

    def frame(self, index: int, passing: Passing | None = None) -> Frame:
        """One picture, or the nearest that is not damaged."""
        if not 0 <= index < len(self):
            raise IndexError(f"{self.name} has no picture {index}")
        for numbers in (range(index, -1, -1), range(index + 1, len(self))):
            if frame := next(filter(None, map(self._read, numbers)), None):
                return frame
        raise UserError(f"{self.path} is too damaged to show")

    def close(self) -> None:
        """Nothing is held open."""

    def _read(self, index: int) -> Frame | None:
        picture = self._decode(index, cv2.IMREAD_COLOR)
        if picture is None:
            return None
        return Frame.from_picture(picture, index, float(self.times[index]))

    def _decode(self, index: int, how: int) -> Picture | None:
        if not self._readable[index]:
            return None
        data = np.fromfile(self._files[index], np.uint8)
        self._versions[index].require_unchanged()
        picture = cv2.imdecode(data, how)
        return None if picture is None else np.asarray(picture, np.uint8)

    def _continuous(self) -> bool:
        """Whether neighbours look alike, judged from a few pairs."""
        numbers = np.flatnonzero(self._readable).tolist()
        pairs = list(itertools.pairwise(numbers))
        changes = []
        for pair in pairs[:: len(pairs) // _PAIRS_COMPARED + 1]:
            both = (self._decode(number, cv2.IMREAD_GRAYSCALE) for number in pair)
            small = [resize(picture, _THUMBNAIL) for picture in both if picture is not None]
            if len(small) == 2:
                changes.append(np.abs(small[0].astype(int) - small[1]).mean())
        return bool(changes and np.median(changes) < _MOST_CHANGE)


def _size_of(file: Path) -> Size | None:
    """The upright size from the header alone, or None if that is unreadable."""
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(file) as image:
            width, height = image.size
            check_size((width, height), str(file))
            # The base method reads the header's tags, where PNG's own would decode every pixel.
            orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation)
    except Image.DecompressionBombError as error:
        raise UserError(f"{file} is over the limit of {MOST_PIXELS // 10**6} megapixels") from error
    except PermissionError:
        raise
    except OSError, ValueError, SyntaxError:
        return None
    return (height, width) if orientation in _SIDEWAYS else (width, height)
