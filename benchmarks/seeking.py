"""Time opening, stepping and seeking, up to a full-size BGR picture.

    python -m benchmarks.seeking [VIDEO...]

Without videos it makes H.264 from the demo clip, with B-frames, at about 10 Mbit/s for 1080p, with
a key frame every 30 frames (as phones write) and every 250 (x264's default).
"""

import argparse
import itertools
import os
import random
import tempfile
import time
from collections.abc import Callable, Iterable
from contextlib import closing
from pathlib import Path

import av
import numpy as np

from core.video.clip import Clip
from core.video.sources import DEMO, open_clip

RATE, SEEKS, STEPS = 30, 40, 300

Clock = Callable[[], float]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("videos", type=Path, nargs="*")
    parser.add_argument("--heights", type=int, nargs="+", default=[1080])
    parser.add_argument("--minutes", type=float, default=1)
    parser.add_argument("--cpu-time", action="store_true", help="for a machine that is busy")
    args = parser.parse_args()
    clock = time.process_time if args.cpu_time else time.perf_counter
    print("Milliseconds: median / 95th percentile / worst")
    print("| Video | Mbit/s | First open | Next open | Step forward | Step back | Random seek |")
    print("|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        os.environ["ADAPTIVEPOSE_HOME"] = folder
        kinds = itertools.product(args.heights, (30, 250))
        for video in args.videos or (_make(Path(folder), args.minutes, *kind) for kind in kinds):
            print(f"| {video.stem} |", " | ".join(_measure(video, clock)), "|", flush=True)


def _measure(video: Path, clock: Clock) -> Iterable[str]:
    opens = []
    for _ in range(2):
        started = clock()
        clip = open_clip(video)
        opens.append(f"{1000 * (clock() - started):.0f}")
    yield f"{8e-6 * video.stat().st_size * clip.frame_rate / len(clip):.1f}"
    yield from opens
    middle = len(clip) // 2
    yield _time_reads(clip, range(middle, len(clip))[:STEPS], clock, 1 / RATE)
    yield _time_reads(clip, range(middle, -1, -1)[:STEPS], clock, 1 / RATE)
    yield _time_reads(clip, random.Random(0).choices(range(len(clip)), k=SEEKS), clock, 0)


def _time_reads(clip: Clip, numbers: Iterable[int], clock: Clock, period_s: float) -> str:
    """Steps come at the rate of a key that is held down. The first read is not timed."""
    seconds = []
    with closing(clip.reader()) as reader:
        for number in numbers:
            started = clock()
            frame = reader.frame(number)
            frame.picture()
            seconds.append(clock() - started)
            assert frame.index == number
            time.sleep(max(period_s - seconds[-1], 0))
    return " / ".join(f"{1000 * s:.0f}" for s in np.percentile(seconds[1:], [50, 95, 100]))


def _make(folder: Path, minutes: float, height: int, gop: int) -> Path:
    """Encode one group of pictures, and repeat it."""
    path = folder / f"{height}p, key frame every {gop}.mp4"
    size = (height * 8 // 9 * 2, height)
    with av.open(str(path), "w") as container:
        options = {"preset": "veryfast", "g": str(gop), "sc_threshold": "0"}
        stream = container.add_stream("libx264", RATE, options)
        assert isinstance(stream, av.VideoStream)
        stream.cctx.width, stream.cctx.height = size
        stream.cctx.bit_rate = round(10e6 * (height / 1080) ** 2)
        stream.cctx.thread_type = "FRAME"
        packets = []
        demo = open_clip(DEMO)
        frames = itertools.chain.from_iterable(demo.frames() for _ in itertools.count())
        for frame in itertools.islice(frames, gop):
            packets += stream.encode(av.VideoFrame.from_ndarray(frame.picture(size), "bgr24"))
        packets += stream.encode(None)
        for start in range(0, round(minutes * 60 * RATE), gop):
            for packet in packets:
                assert packet.pts is not None and packet.dts is not None
                copy = av.Packet(bytes(packet))
                copy.stream, copy.time_base = stream, packet.time_base
                copy.pts, copy.dts = start + packet.pts, start + packet.dts
                copy.is_keyframe = packet.is_keyframe
                container.mux(copy)
    return path


if __name__ == "__main__":
    main()
