"""Writing live frames to a video file, each with its own timestamp."""

import queue
import threading
from fractions import Fraction
from pathlib import Path

import av

from core.errors import UserError
from core.video.frame import Frame

_FORMATS = {
    ".mkv": ("matroska", {"cluster_time_limit": "500"}),
    ".mp4": ("mp4", {"movflags": "empty_moov+default_base_moof", "frag_duration": "500000"}),
}
"""Both are written in short pieces, so that a crash leaves a file that plays."""

RECORDING_SUFFIXES = tuple(_FORMATS)

_TIME_BASE = Fraction(1, 1000)
_BACKLOG = 60


class Recorder:
    """Encodes on a thread of its own, so that capture never waits for the disk."""

    def __init__(self, path: Path) -> None:
        if path.suffix.lower() not in _FORMATS:
            raise UserError(f"{path}: a recording's name must end in {' or '.join(_FORMATS)}")
        try:
            path.touch(exist_ok=False)
        except FileExistsError:
            raise UserError(
                f"{path} already exists, and a recording never replaces a file"
            ) from None
        except OSError as error:
            raise UserError(f"{path}: {error.strerror}") from error
        self.path = path
        self.count = 0
        self._first_time = 0.0
        self._failure: str | None = None
        self._frames: queue.SimpleQueue[tuple[Frame, float] | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._encode, name="recorder", daemon=True)
        self._thread.start()

    @property
    def problem(self) -> str | None:
        """Why recording has stopped, such as a full disk."""
        return self._failure and f"The recording {self.path} stopped early: {self._failure}"

    def add(self, frame: Frame) -> tuple[int, float] | None:
        """Queue a frame, and return its number and time in the file; None if it is left out."""
        if self._failure or self._frames.qsize() >= _BACKLOG:
            return None
        if self.count == 0:
            self._first_time = frame.time_s
        time_s = round(frame.time_s - self._first_time, 3)
        self._frames.put((frame, time_s))
        self.count += 1
        return self.count - 1, time_s

    def close(self) -> None:
        """Finish the file, or remove it if it has no frames."""
        self._frames.put(None)
        self._thread.join()
        if self.count == 0:
            self.path.unlink(missing_ok=True)

    def _encode(self) -> None:
        name, options = _FORMATS[self.path.suffix.lower()]
        options = options | {"flush_packets": "1"}
        try:
            with av.open(f"file:{self.path}", "w", name, container_options=options) as container:
                stream = None
                while item := self._frames.get():
                    frame, time_s = item
                    stream = stream or _add_stream(container, frame)
                    picture = av.VideoFrame.from_ndarray(frame.render(frame.size), "bgr24")
                    picture.pts, picture.time_base = round(time_s / _TIME_BASE), _TIME_BASE
                    container.mux(stream.encode(picture))
                if stream:
                    container.mux(stream.encode(None))
        except (av.FFmpegError, OSError) as error:
            self._failure = error.strerror


def _add_stream(container: av.container.OutputContainer, frame: Frame) -> av.VideoStream:
    options = {"preset": "ultrafast", "tune": "zerolatency", "crf": "20", "g": "30"}
    stream = container.add_stream("libx264", 30, options)
    assert isinstance(stream, av.VideoStream)
    stream.cctx.width, stream.cctx.height = frame.size
    stream.cctx.pix_fmt = "yuv444p" if any(side % 2 for side in frame.size) else "yuv420p"
    stream.time_base = stream.cctx.time_base = _TIME_BASE
    stream.cctx.colorspace = 6  # BT.601, which the conversion uses and players would not guess.
    return stream
