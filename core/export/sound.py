"""Carries a video's sound over to an exported range of it, in step with the picture."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain

import av
import av.filter
import numpy as np
from av.container import OutputContainer

from core.errors import UserError
from core.video.decoding import open_file, video_stream
from core.video.file import VideoFile

_SAMPLE_RATE = 48_000
_MARGIN_S = 1.0
"""Decoders need some of what came before, so read this much more and cut afterwards."""


class Sound:
    """The main sound track from ``start_s`` to ``end_s`` of the picture's time, if there is one.

    It is always encoded again, as AAC: that cuts at the exact sample, and MP4 can hold it.
    """

    def __init__(
        self, video: VideoFile, output: OutputContainer, start_s: float, end_s: float
    ) -> None:
        self._input, self._output = open_file(video.path), output
        self._packets: Iterator[av.Packet] = iter(())
        self._written_s = 0.0
        tracks = [track for track in self._input.streams.audio if track.cctx]
        if tracks:
            best = self._input.streams.best("audio")
            self._track = next((track for track in tracks if track is best), tracks[0])
            self._layout = "mono" if self._track.cctx.channels == 1 else "stereo"
            stream = output.add_stream("aac", _SAMPLE_RATE, layout=self._layout)
            assert isinstance(stream, av.AudioStream)
            stamp = np.nan_to_num(video.index.packets["pts"][video.index.shown_as == 0][0])
            origin_s = stamp * float(video_stream(self._input, video.name).time_base or 0)
            frames = self._cut(origin_s + start_s, end_s - start_s)
            self._packets = chain.from_iterable(map(stream.encode, chain(frames, [None])))

    def write_until(self, time_s: float) -> None:
        """Keep up with the picture, so that the two are stored side by side."""
        while self._written_s <= time_s and (packet := next(self._packets, None)) is not None:
            self._written_s = (packet.pts or 0) / _SAMPLE_RATE
            self._output.mux(packet)

    def close(self) -> None:
        self._input.close()

    def _cut(self, start_s: float, length_s: float) -> Iterator[av.AudioFrame]:
        """Silence stands in wherever the source's timestamps leave a hole."""
        graph = None
        for frame in self._decode(start_s - _MARGIN_S, start_s + length_s + _MARGIN_S):
            graph = graph or self._graph(frame, start_s, length_s)
            try:
                graph.push(frame)
            except av.EOFError:  # The cut is complete.
                break
            except av.ArgumentError as error:
                raise UserError("The video's sound changes format midway: export a part") from error
            yield from _drain(graph)
        if graph:
            with suppress(av.EOFError):
                graph.push(None)
            yield from _drain(graph)

    def _decode(self, start_s: float, end_s: float) -> Iterator[av.AudioFrame]:
        """What can be read: the sound of a damaged file is as patchy as its picture."""
        with suppress(av.FFmpegError):
            for packet in self._input.demux(self._track):
                tick = float(packet.time_base or 0)
                time_s = np.nan if packet.pts is None else packet.pts * tick
                if time_s > end_s:
                    return
                if not time_s + (packet.duration or 0) * tick < start_s:
                    with suppress(av.FFmpegError):
                        yield from self._track.decode(packet)

    def _graph(self, first: av.AudioFrame, start_s: float, length_s: float) -> av.filter.Graph:
        graph = av.filter.Graph()
        source = graph.add_abuffer(
            sample_rate=first.sample_rate,
            format=first.format.name,
            layout=first.layout.name,
            time_base=self._track.time_base,
        )
        graph.link_nodes(
            source,
            graph.add("asettb", "1/sr"),
            graph.add("asetpts", f"PTS-({start_s:.6f})/TB"),
            graph.add("atrim", f"start=0:end={length_s:.6f}"),
            graph.add("aresample", f"{_SAMPLE_RATE}:async=1:min_hard_comp=0.02:first_pts=0"),
            graph.add("aformat", f"sample_fmts=fltp:channel_layouts={self._layout}"),
            graph.add("abuffersink"),
        ).configure()
        return graph


def _drain(graph: av.filter.Graph) -> Iterator[av.AudioFrame]:
    with suppress(av.BlockingIOError, av.EOFError):
        while isinstance(frame := graph.pull(), av.AudioFrame):
            yield frame
