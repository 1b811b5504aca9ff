"""Video files, with exact frame numbers and true timestamps."""

from __future__ import annotations

import itertools
import os
import threading
from collections.abc import Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import av
import numpy as np

from core.errors import UserError
from core.video.clip import Clip
from core.video.decoding import Presenter, decode, open_file, packets, video_stream
from core.video.frame import Frame
from core.video.index import NOT_SHOWN, VideoIndex, index_of

CACHE_BYTES = 256_000_000
"""The decoded frames that one reader may keep."""

_MOST_CACHED = 240
_KEPT_BEFORE_A_SEEK = 3
_SEEK_COST_IN_FRAMES = 8

Decoded = Generator[tuple[int, av.VideoFrame], None, None]
"""Frame numbers with their frames."""


class VideoFile(Clip):
    """A video file. Opening reads it through once, without decoding where that can be avoided."""

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self.index = index_of(self.path)
        self.times, self.identity = self.index.times, self.index.identity
        self.problem = f"{self.name} {self.index.problem}" if self.index.problem else None
        with closing(_Decoder(self.path, self.index, threads=1)) as decoder:
            first = next(decoder.run(0), None)
            if first is None:
                raise UserError(f"{path} has no frame that can be decoded")
            self._presenter = Presenter(decoder.stream, first[1], str(path))
            self.frame_bytes = sum(plane.buffer_size for plane in first[1].planes)
        self.size = self._presenter.size

    def frames(self, start: int = 0) -> Generator[Frame, None, None]:
        if start >= len(self):
            return
        threads = min(max((os.cpu_count() or 1) // 2, 1), 8)  # The model needs the other cores.
        with closing(_Decoder(self.path, self.index, threads)) as decoder:
            for number, decoded in decoder.run(start):
                if number >= start:
                    yield self.present(number, decoded)

    def reader(self) -> VideoReader:
        return VideoReader(self)

    def present(self, number: int, decoded: av.VideoFrame) -> Frame:
        """The ``Frame`` for one of this file's decoded frames."""
        return self._presenter.frame(decoded, number, float(self.times[number]))


class _Decoder:
    """Decodes from any frame on. Frames are known by their packets, never by seek arithmetic."""

    def __init__(self, path: Path, index: VideoIndex, threads: int) -> None:
        self._path, self._index, self._threads = path, index, threads
        self._keys = np.flatnonzero(index.packets["key"] & (index.shown_as != NOT_SHOWN))
        self.wanted_from = 0
        """Earlier frames are decoded only if others depend on them."""
        self._open()

    def close(self) -> None:
        self._container.close()

    def key_frame(self, number: int) -> int:
        """Where decoding has to start to reach a frame."""
        keys = self._keys_up_to(number)
        return int(self._index.shown_as[keys[-1]]) if len(keys) else 0

    def run(self, start: int) -> Decoded:
        """Frames in rising order, beginning at or before ``start``. This ends any earlier run."""
        self.wanted_from = start
        keys = self._keys_up_to(start)
        # An index may call a packet a key frame that is none, so fall back on earlier ones.
        for back in (2**n for n in range(len(keys).bit_length())):
            key = int(keys[-back])
            if key == 0:
                break
            frames = self._decode(key, self._seek(key))
            first = next((each for each in frames if each[1].key_frame or each[0] > start), None)
            if first and first[0] <= start:
                yield first
                yield from frames
                return
        self._rewind()
        yield from self._decode(0, packets(self._container, self.stream))

    def _keys_up_to(self, number: int) -> np.ndarray:
        return self._keys[self._index.shown_as[self._keys] <= number]

    def _open(self) -> None:
        self._container = open_file(self._path)
        self.stream = video_stream(self._container, str(self._path), self._threads)
        self._untouched = True

    def _rewind(self) -> None:
        if not self._untouched:
            self.close()
            self._open()
        self._untouched = False

    def _seek(self, key: int) -> Iterator[av.Packet]:
        """The packets from number ``key`` on."""
        row = self._index.packets[key]
        self._untouched = False
        for stamp in (row["pts"], row["dts"], row["dts"] - 2 / (self.stream.time_base or 1)):
            if np.isnan(stamp) or not row["position"]:
                continue
            try:
                self._container.seek(int(stamp), stream=self.stream)
            except (av.FFmpegError, OverflowError):
                continue
            following = packets(self._container, self.stream)
            for packet in following:
                if (packet.pos, packet.size) == (row["position"], row["size"]):
                    return itertools.chain([packet], following)
                if (packet.pos or 0) > row["position"]:
                    break
        self._rewind()
        return itertools.islice(packets(self._container, self.stream), key, None)

    def _decode(self, first: int, source: Iterator[av.Packet]) -> Decoded:
        last = NOT_SHOWN
        for packet in itertools.chain(self._label(first, source), [None]):
            for frame in decode(self.stream, packet):
                if frame.pts is not None and frame.pts > last:
                    last = frame.pts
                    yield last, frame

    def _label(self, first: int, source: Iterator[av.Packet]) -> Iterator[av.Packet]:
        """Stamp each packet with its frame's number, which the decoder hands on."""
        for number, packet in zip(self._index.shown_as[first:], source, strict=False):
            packet.pts = int(number)
            skipped = 0 <= number < self.wanted_from
            self.stream.codec_context.skip_frame = "NONREF" if skipped else "DEFAULT"
            yield packet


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
        self._decoder = _Decoder(video.path, video.index, threads=min(os.cpu_count() or 1, 8))
        self._run: Decoded | None = None
        self._reached = NOT_SHOWN
        self._filler = ThreadPoolExecutor(1, "step-back")
        self._filling: tuple[range, Future[None], threading.Event] | None = None

    def frame(self, index: int) -> Frame:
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
        found = (index, cached) if cached else self._read(index, kept)
        if backwards:
            self._fill_behind(index)
        return self._video.present(*found)

    def close(self) -> None:
        if self._filling:
            self._filling[2].set()
        self._filler.shutdown()
        self._run = None
        self._decoder.close()
        self._cache.clear()

    def _read(self, index: int, kept: int) -> tuple[int, av.VideoFrame]:
        """Decode a frame, and cache up to ``kept`` of those that come before it."""
        wanted_from = max(index - kept, self._decoder.key_frame(index))
        # Frames just ahead may have been passed over for good, so those count as behind.
        ahead = index > self._reached and index >= self._decoder.wanted_from
        near = self._decoder.key_frame(index) <= self._reached + _SEEK_COST_IN_FRAMES
        if self._run and ahead and near:
            self._decoder.wanted_from = max(wanted_from, self._decoder.wanted_from)
            if self._advance(self._run, index, wanted_from) == index:
                return index, self._cache[index]
        for start in (wanted_from, self._decoder.key_frame(max(wanted_from - 1, 0)), 0):
            self._run = self._decoder.run(start)
            number = self._advance(self._run, index, start)
            if number is not None:
                return number, self._cache[number]
        raise UserError(f"{self._video.name} has changed since it was opened")

    def _advance(self, run: Decoded, index: int, keep_from: int) -> int | None:
        """Decode as far as ``index``, and return the last frame kept that is not past it."""
        found = None
        for self._reached, decoded in run:
            if self._reached >= keep_from:
                self._keep(self._reached, decoded)
                found = self._reached if self._reached <= index else found
            if self._reached >= index:
                break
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
        with closing(_Decoder(self._video.path, self._video.index, threads=0)) as decoder:
            for number, decoded in decoder.run(span.start):
                if number in span:
                    self._keep(number, decoded)
                if number >= span[-1] or cancel.is_set():
                    return
