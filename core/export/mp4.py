"""H.264 video with the overlay drawn in, and the source's own timestamps and sound."""

from collections.abc import Iterator
from contextlib import ExitStack, closing
from fractions import Fraction
from itertools import takewhile
from pathlib import Path

import av
import cv2
import numpy as np
from av.container import OutputContainer

from core.errors import UserError
from core.export.job import Job
from core.export.sound import Sound
from core.video.clip import Clip
from core.video.decoding import fitted
from core.video.file import VideoFile
from core.video.frame import Frame, Picture
from core.video.sources import open_clip

_TICKS_PER_S = 90_000
_BT_601 = 6


def write(job: Job, path: Path) -> None:
    if job.source is None or job.draw is None:
        raise ValueError("An MP4 needs a job with a source and a way to draw")
    clip = open_clip(job.source)
    if job.source_identity not in (None, clip.identity) or job.frames[-1] >= len(clip):
        raise UserError(f"{job.source} has changed since it was analysed")
    first, last = max(job.first, 0), int(job.frames[-1])
    last_step = clip.times[-1] - clip.times[-2] if len(clip) > 1 else 1.0
    edges = np.append(clip.times, clip.times[-1] + last_step)[first : last + 2]
    ticks = np.rint((edges - edges[0]) * _TICKS_PER_S).astype(int)

    def mux(packets: list[av.Packet]) -> None:
        for packet in packets:
            packet.duration = int(ticks[ticks.searchsorted(packet.pts or 0) + 1]) - (
                packet.pts or 0
            )
            output.mux(packet)

    with ExitStack() as stack:
        options = {"movflags": "faststart"}
        output = stack.enter_context(av.open(f"file:{path}", "w", "mp4", container_options=options))
        stream = _add_stream(output, clip)
        sound = None
        if isinstance(clip, VideoFile):
            sound = stack.enter_context(closing(Sound(clip, output, edges[0], edges[-1])))
        frames: Iterator[Frame] = stack.enter_context(closing(clip.frames(first)))
        for frame in takewhile(lambda frame: frame.index <= last, frames):
            job.report((frame.index - first) / (last + 1 - first))
            picture = _encodable(fitted(Frame.from_picture(job.draw(frame)), clip.size).picture())
            picture.pts, picture.time_base = int(ticks[frame.index - first]), stream.time_base
            mux(stream.encode(picture))
            if sound:
                sound.write_until(frame.time_s - edges[0])
        mux(stream.encode(None))
        if sound:
            sound.write_until(np.inf)


def _add_stream(output: OutputContainer, clip: Clip) -> av.VideoStream:
    rate = Fraction(clip.frame_rate).limit_denominator(1001)
    # Without B-frames, packets are stored in the order shown, and each keeps its own duration.
    stream = output.add_stream("libx264", rate, {"preset": "veryfast", "crf": "20", "bf": "0"})
    assert isinstance(stream, av.VideoStream)
    stream.cctx.width, stream.cctx.height = (side + side % 2 for side in clip.size)
    stream.cctx.pix_fmt, stream.cctx.colorspace = "yuv420p", _BT_601
    stream.time_base = stream.cctx.time_base = Fraction(1, _TICKS_PER_S)
    stream.cctx.thread_type = "AUTO"
    return stream


def _encodable(picture: Picture) -> av.VideoFrame:
    """Most players need halved colour planes, and so an even width and height."""
    height, width = picture.shape[:2]
    even: np.ndarray = picture
    if height % 2 or width % 2:
        even = cv2.copyMakeBorder(picture, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
    planes = np.asarray(cv2.cvtColor(even, cv2.COLOR_BGR2YUV_I420), np.uint8)
    return av.VideoFrame.from_ndarray(planes, "yuv420p")
