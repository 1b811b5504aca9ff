"""Video files, with exact frame numbers and true timestamps."""

import threading
from collections.abc import Generator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import av
import cv2

from core.errors import UserError
from core.video.clip import Clip, Passing
from core.video.decoding import Presenter
from core.video.frame import Frame
from core.video.index import NOT_SHOWN, index_of
from core.video.seeking import Decoded, Decoder
from core.video.version import FileVersion

CACHE_BYTES = 256_000_000
"""The decoded frames that one reader may keep."""

_MOST_CACHED = 240
_KEPT_BEFORE_A_SEEK = 3
_SEEK_COST_IN_FRAMES = 8


class VideoFile(Clip):
    """A video file. Opening reads it through once, without decoding where that can be avoided."""

    def __init__(self, path: Path, stop: threading.Event | None = None) -> None:
        self.path = path.absolute()
        self._version = FileVersion(self.path)
        self.index = index_of(self.path, stop or threading.Event())
        self.times, self.identity = self.index.times, self.index.identity
        self.problem = f"{self.name} {self.index.problem}" if self.index.problem else None
        with closing(Decoder(self.path, self.index, threads=1)) as decoder:
            first = next(decoder.run(0), None)
            if first is None:
                raise UserError(f"{path} has no frame that can be decoded")
            self._presenter = Presenter(decoder.stream, first[1], str(path))
            self.frame_bytes = sum(plane.buffer_size for plane in first[1].planes)
        self.size = self._presenter.size

    def frames(self, start: int = 0) -> Generator[Frame]:
        if start >= len(self):
            return
        self._version.require_unchanged()
        threads = min(max(cv2.getNumThreads() // 2, 1), 8)  # The model needs the other cores.
        with (
            closing(Decoder(self.path, self.index, threads)) as decoder,
            closing(decoder.run(start)) as run,
        ):
            for number, decoded in run:
                if number >= start:
                    self._version.require_unchanged()
                    yield self.present(number, decoded)

    def reader(self) -> VideoReader:
        return VideoReader(self)

    def present(self, number: int, decoded: av.VideoFrame) -> Frame:
        """The ``Frame`` for one of this file's decoded frames."""
        return self._presenter.frame(decoded, number, float(self.times[number]))


class VideoReader:
    """Random access to a file, with a bounded cache of the frames around the last one read.

    While the user steps backwards, a second decoder fills the cache ahead of them.
    """

    def __init__(self, video: VideoFile) -> None:
        self._video = video
        self._capacity = min(max(CACHE_BYTES // video.frame_bytes, 4), _MOST_CACHED)
        self._cache: dict[int, av.VideoFrame] = {}
        self._lock = threading.Lock()
        self._playhead = 0
        # A frame that a seek passes over still holds one of FFmpeg's threads.
        self._decoder = Decoder(video.path, video.index, min(2 * cv2.getNumThreads(), 12))
        self._run: Decoded | None = None
        self._reached = NOT_SHOWN
        self._filler = ThreadPoolExecutor(1, "step-back")
        self._filling: tuple[range, Future[None], threading.Event] | None = None

    def frame(self, index: int, passing: Passing | None = None) -> Frame:
        if not 0 <= index < len(self._video):
            raise IndexError(f"{self._video.name} has no frame {index}")
        backwards = 0 < self._playhead - index <= _SEEK_COST_IN_FRAMES
        self._playhead = index
        if self._filling and index not in self._cache:
            span, done, cancel = self._filling
            if index in span:
                done.result()
            else:
                cancel.set()
        cached = self._cache.get(index)
        kept = self._capacity // 2 if backwards else _KEPT_BEFORE_A_SEEK
        found = (index, cached) if cached else self._read(index, kept, passing)
        if backwards:
            self._fill_behind(index)
        return self._video.present(*found)

    def close(self) -> None:
        if self._filling:
            self._filling[2].set()
        self._filler.shutdown()
        if self._run:
            self._run.close()
        self._decoder.close()
        self._cache.clear()

    def _read(self, index: int, kept: int, passing: Passing | None) -> tuple[int, av.VideoFrame]:
        """Decode a frame, and cache up to ``kept`` of those that come before it."""
        wanted_from = max(index - kept, self._decoder.key_frame(index))
        # Frames just ahead may have been passed over for good, so those count as behind.
        ahead = index > max(self._reached, self._decoder.passed_over)
        near = self._decoder.key_frame(index) <= self._reached + _SEEK_COST_IN_FRAMES
        if self._run and ahead and near:
            self._decoder.wanted_from = wanted_from
            if self._advance(self._run, index, wanted_from, passing) == index:
                return index, self._cache[index]
        for start in (wanted_from, self._decoder.key_frame(max(wanted_from - 1, 0)), 0):
            self._run, self._reached = self._decoder.run(start), NOT_SHOWN
            number = self._advance(self._run, index, start, passing)
            if number is not None:
                return number, self._cache[number]
        raise UserError(f"{self._video.name} has changed since it was opened")

    def _advance(
        self, run: Decoded, index: int, keep_from: int, passing: Passing | None
    ) -> int | None:
        """Decode as far as ``index``, and return the last frame kept that is not past it."""
        found = None
        for self._reached, decoded in run:
            if self._reached >= keep_from:
                self._keep(self._reached, decoded)
                found = self._reached if self._reached <= index else found
            if self._reached >= index:
                break
            if passing:
                passing(self._video.present(self._reached, decoded))
        return found

    def _keep(self, number: int, decoded: av.VideoFrame) -> None:
        with self._lock:
            self._cache[number] = decoded
            if len(self._cache) > self._capacity:
                del self._cache[max(self._cache, key=self._uselessness)]

    def _uselessness(self, number: int) -> int:
        """Frames ahead of the playhead go first, as they are the cheapest to decode again."""
        offset = number - self._playhead
        return 8 * offset if offset > 0 else -offset

    def _fill_behind(self, index: int) -> None:
        if self._filling and not self._filling[1].done():
            return
        block = self._capacity * 2 // 5
        behind = range(index - 1, max(index - block, 0) - 1, -1)
        missing = next((n for n in behind if n not in self._cache), None)
        if missing is not None:
            span = range(max(missing - block, self._decoder.key_frame(missing)), missing + 1)
            cancel = threading.Event()
            self._filling = span, self._filler.submit(self._fill, span, cancel), cancel

    def _fill(self, span: range, cancel: threading.Event) -> None:
        with closing(Decoder(self._video.path, self._video.index, threads=0)) as decoder:
            for number, decoded in decoder.run(span.start):
                if number in span:
                    self._keep(number, decoded)
                if number >= span[-1] or cancel.is_set():
                    return
