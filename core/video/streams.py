"""Network streams, through FFmpeg."""

import itertools
import re
import time
from collections.abc import Generator
from functools import partial

import av

from core.errors import UserError
from core.video.decoding import Presenter, decode, packets, video_stream
from core.video.frame import Frame
from core.video.live import Ended, LiveSource, Patience, wait_until

SCHEMES = ("rtsp", "rtsps", "rtmp", "rtmps", "http", "https", "srt", "udp", "rtp", "tcp")

_OPTIONS = {"rtsp_flags": "prefer_tcp", "analyzeduration": "500000"}
_UNTIMED_FORMATS = {"mpjpeg", "mjpeg", "jpeg_pipe", "h264", "hevc"}
"""FFmpeg makes their timestamps up, at 25 frames/s."""

_PATIENCE = Patience(frozen_s=10.0)
_TIMEOUTS_S = (10.0, 8.0)
"""To open, and to read."""


def is_url(text: str) -> bool:
    """Whether this names something other than a local path."""
    return re.match(r"[A-Za-z][A-Za-z0-9+.-]+://", text) is not None


def public_name(url: str) -> str:
    """The scheme, host and port. Cameras take passwords in every other part of a URL."""
    scheme, _, rest = url.partition("://")
    authority, *others = re.split(r"[/?#]", rest)
    if any("@" in other for other in others):  # Either side of that "@" may be the password.
        return f"the {scheme} stream"
    return f"{scheme}://{authority.rpartition('@')[2]}"


def open_stream(url: str) -> LiveSource:
    """A stream as a source. If it cannot be reached, the source says so and keeps trying."""
    name = public_name(url)
    if url.partition("://")[0].lower() not in SCHEMES:
        raise UserError(f"{name} is not a kind of stream that can be opened: {', '.join(SCHEMES)}")
    return LiveSource(name, partial(_frames, url, name), _PATIENCE)


def _frames(url: str, name: str) -> Generator[Frame]:
    try:
        container = av.open(url, options=_OPTIONS, timeout=_TIMEOUTS_S)
    except av.FFmpegError as error:
        reason = "no answer" if isinstance(error, av.ExitError) else error.strerror
        raise UserError(f"{name} cannot be opened: {reason}") from None  # FFmpeg quotes the URL.
    with container:
        stream = video_stream(container, name)
        timed = container.format.name not in _UNTIMED_FORMATS
        length_s = (container.duration or 0) / av.time_base
        arrives_in_bursts = length_s > 0 or container.format.name in ("hls", "dash")
        presenter, started, first_time, elapsed = None, 0.0, 0.0, 0.0
        for packet in itertools.chain(packets(container, stream), [None]):
            for decoded in decode(stream, packet):
                if not timed:
                    moment = time.perf_counter()
                elif decoded.pts is None:
                    continue
                else:
                    moment = float(decoded.pts * (stream.time_base or 0))
                if presenter is None:
                    presenter = Presenter(stream, decoded, name)
                    started, first_time = time.perf_counter(), moment
                elapsed = moment - first_time
                if arrives_in_bursts:
                    wait_until(min(started + elapsed, time.perf_counter() + 1))
                yield presenter.frame(decoded, 0, moment)
        if presenter and length_s > 0 and elapsed > length_s - 1:
            raise Ended
