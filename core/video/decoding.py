"""From FFmpeg's containers and frames to upright ``Frame``s, for files and streams alike."""

import math
import threading
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import av
import cv2
import numpy as np
from av.container import InputContainer
from av.sidedata.sidedata import Type as SideData
from av.stream import Disposition
from av.video.reformatter import VideoReformatter

from core.errors import UserError
from core.video.frame import MOST_PIXELS, Frame, Picture, Size, check_size

_TEXT_FORMATS = {"tty", "bin", "xbin", "adf", "idf"}
"""FFmpeg would play these text files as video."""

_CODECS_WITH_NAMED_SIDE_DATA = {"png", "apng"}
"""PyAV frees the name of their colour profile twice if a frame's side data is looked at."""

_scalers = threading.local()
_MOST_SCALERS = 8


def open_file(path: Path) -> InputContainer:
    """A file's container, or a ``UserError`` that says why not."""
    try:
        return av.open(f"file:{path}", options={"max_pixels": str(MOST_PIXELS)})
    except (FileNotFoundError, PermissionError) as error:
        raise UserError(f"{path}: {error.strerror}") from error
    except av.FFmpegError as error:
        raise UserError(f"{path} is not a video, or is too damaged to open") from error


def video_stream(container: InputContainer, name: str, threads: int = 1) -> av.VideoStream:
    """The stream that a player would show, ready to decode."""
    if container.format.name in _TEXT_FORMATS:
        raise UserError(f"{name} is not a video")
    streams = [s for s in container.streams.video if Disposition.attached_pic not in s.disposition]
    if not streams:
        raise UserError(f"{name} has {'sound but ' if container.streams.audio else ''}no video")
    best = container.streams.best("video")
    stream = next((s for s in streams if s is best), streams[0])
    if stream.cctx is None:
        raise UserError(f"{name} is in a video format that cannot be decoded")
    check_size((stream.cctx.width, stream.cctx.height), name)
    stream.cctx.options = {"max_pixels": str(MOST_PIXELS)}
    stream.cctx.thread_type = "AUTO"
    stream.cctx.thread_count = threads
    return stream


def packets(container: InputContainer, *streams: av.VideoStream) -> Iterator[av.Packet]:
    """Packets of some streams, or of all, from here to the end or to unreadable data."""
    try:
        yield from (packet for packet in container.demux(*streams) if packet.size)
    except av.FFmpegError, IndexError:  # PyAV raises IndexError for a stream that appears late.
        return


def decode(stream: av.VideoStream, packet: av.Packet | None) -> list[av.VideoFrame]:
    """The frames that a packet releases, and none if it is damaged. ``None`` drains the rest."""
    try:
        return stream.cctx.decode(packet)
    except av.FFmpegError:
        return []


class Presenter:
    """Shows a stream's frames as a player does: upright, with square pixels, at one size."""

    def __init__(self, stream: av.VideoStream, first: av.VideoFrame, name: str) -> None:
        self._stored = (first.width, first.height)
        self._aspect = float(stream.sample_aspect_ratio or 1)
        self._transposed, self._flip = _orientation(first, stream.cctx.name)
        self.size = self._shown_size(first)
        check_size(self.size, name)

    def frame(self, decoded: av.VideoFrame, index: int, time_s: float) -> Frame:
        """Wrap a decoded frame. No pixel is touched until somebody asks for a picture."""
        render = partial(self._render, decoded, threading.Lock())
        if (decoded.width, decoded.height) == self._stored:
            return Frame(index, time_s, self.size, render)
        return fitted(Frame(index, time_s, self._shown_size(decoded), render), self.size)

    def _shown_size(self, decoded: av.VideoFrame) -> Size:
        width, height = max(round(decoded.width * self._aspect), 1), decoded.height
        return (height, width) if self._transposed else (width, height)

    def _render(self, decoded: av.VideoFrame, lock: threading.Lock, size: Size) -> Picture:
        width, height = size[::-1] if self._transposed else size
        method = "AREA" if width < decoded.width else "BILINEAR"
        with lock:  # PyAV changes the frame's colour tags while it converts.
            converted = _scaler(size).reformat(
                decoded, width, height, "bgr24", interpolation=method, threads=1
            )
        picture: np.ndarray = converted.to_ndarray()
        if self._transposed:
            picture = cv2.transpose(picture)
        if self._flip is not None:
            picture = cv2.flip(picture, self._flip)
        return np.ascontiguousarray(picture, np.uint8)


def fitted(frame: Frame, size: Size) -> Frame:
    """A frame scaled to ``size``, with black bars where its shape differs."""
    if frame.size == size:
        return frame
    return Frame(
        frame.index, frame.time_s, size, partial(_letterbox, frame.render, frame.size, size)
    )


def _letterbox(render: Callable[[Size], Picture], own: Size, outer: Size, size: Size) -> Picture:
    shares = np.divide(own, outer)
    width, height = (max(round(side), 1) for side in shares / shares.max() * size)
    left, top = (size[0] - width) // 2, (size[1] - height) // 2
    picture = np.zeros((size[1], size[0], 3), np.uint8)
    picture[top : top + height, left : left + width] = render((width, height))
    return picture


def _orientation(frame: av.VideoFrame, codec: str) -> tuple[bool, int | None]:
    """Whether to transpose, and then the code for ``cv2.flip``, to obey the display matrix."""
    if codec in _CODECS_WITH_NAMED_SIDE_DATA:
        a = d = math.cos(math.radians(frame.rotation))
        c = math.sin(math.radians(frame.rotation))
        b = -c
    elif (matrix := frame.side_data.get(SideData.DISPLAYMATRIX)) is not None:
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    else:
        return False, None
    transposed = abs(b) > abs(a)
    across, down = (c, b) if transposed else (a, d)
    flips = {(True, True): -1, (True, False): 1, (False, True): 0}
    return transposed, flips.get((across < 0, down < 0))


def _scaler(size: Size) -> VideoReformatter:
    """This thread's scaler for a size: setting one up costs more than using it."""
    scalers = vars(_scalers)
    if str(size) not in scalers and len(scalers) >= _MOST_SCALERS:
        scalers.clear()
    return scalers.setdefault(str(size), VideoReformatter())
