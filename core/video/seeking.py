"""Decoding a file from any frame on."""

import itertools
from collections.abc import Generator, Iterator
from contextlib import ExitStack
from pathlib import Path

import av
import numpy as np

from core.video.decoding import decode, open_file, packets, video_stream
from core.video.index import NOT_SHOWN, VideoIndex

Decoded = Generator[tuple[int, av.VideoFrame]]
"""Frame numbers with their frames."""


class Decoder:
    """Decodes from any frame on. Frames are known by their packets, never by seek arithmetic."""

    def __init__(self, path: Path, index: VideoIndex, threads: int) -> None:
        self._path, self._index, self._threads = path, index, threads
        self._keys = np.flatnonzero(index.packets["key"] & (index.shown_as != NOT_SHOWN))
        self.wanted_from = 0
        """Earlier frames are decoded only if others depend on them."""
        self.passed_over = NOT_SHOWN
        """The last frame that this run may have left out for that reason."""
        self._open()

    def close(self) -> None:
        """Close the file and end FFmpeg's threads, now and not when this object is collected."""
        self._container.close()
        vars(self).pop("stream", None)

    def key_frame(self, number: int) -> int:
        """Where decoding has to start to reach a frame."""
        keys = self._keys_up_to(number)
        return int(self._index.shown_as[keys[-1]]) if len(keys) else 0

    def run(self, start: int) -> Decoded:
        """Frames in rising order, beginning at or before ``start``. This ends any earlier run."""
        last = NOT_SHOWN
        try:
            for last, frame in self._run(start):
                yield last, frame
        except av.FFmpegError:  # With threads, a damaged frame takes sound ones with it.
            self._threads = 1
            self._rewind()
            yield from (each for each in self._run(max(start, last + 1)) if each[0] > last)

    def _run(self, start: int) -> Decoded:
        self.wanted_from, self.passed_over = start, NOT_SHOWN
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
        with ExitStack() as on_failure:
            self._container = on_failure.enter_context(open_file(self._path))
            self.stream = video_stream(self._container, str(self._path), self._threads)
            on_failure.pop_all()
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
            except av.FFmpegError, OverflowError:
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
            for frame in (decode if self._threads == 1 else _decode_strictly)(self.stream, packet):
                if frame.pts is not None and frame.pts > last:
                    last = frame.pts
                    yield last, frame

    def _label(self, first: int, source: Iterator[av.Packet]) -> Iterator[av.Packet]:
        """Stamp each packet with its frame's number, which the decoder hands on."""
        for number, packet in zip(self._index.shown_as[first:], source, strict=False):
            packet.pts = int(number)
            skipped = 0 <= number < self.wanted_from
            if skipped:
                self.passed_over = max(self.passed_over, int(number))
            self.stream.cctx.skip_frame = "NONREF" if skipped else "DEFAULT"
            yield packet


def _decode_strictly(stream: av.VideoStream, packet: av.Packet | None) -> list[av.VideoFrame]:
    return stream.cctx.decode(packet)
