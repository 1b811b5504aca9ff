"""A file's packets, and the signs among them that some of its frames are lost."""

import itertools
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer

from core.video.decoding import decode, packets
from core.video.framing import BROKEN, matroska_fault, transport_fault

PACKET = np.dtype(
    [
        *((name, float) for name in ("pts", "dts")),
        *((name, np.int64) for name in ("position", "size")),
        *((name, bool) for name in ("key", "hidden", "corrupt")),
    ]
)
"""Missing timestamps are NaN. Hidden packets are decoded only for the sake of others."""

_VP8_SHOW_FRAME = 0x10

_FORMATS_WITHOUT_A_LENGTH = {"mpegts", "mpeg", "mpegvideo", "h264", "hevc"}
_LONGEST_TAIL = 600

_TINY_PACKET_BYTES = 32
"""A packet this small may say no more than "repeat the last frame"."""


@dataclass(frozen=True, eq=False)
class Listing:
    """What one pass over a file found."""

    packets: np.ndarray
    """The video's, in the file's order."""
    end_s: float
    """When the last of any stream ends."""
    last_is_partial: bool
    """Whether the data ends inside a frame."""
    restarts: bool
    """Whether the clock goes back, as where two recordings were joined."""


def list_packets(
    container: InputContainer, stream: av.VideoStream, most: int, stop: threading.Event
) -> Listing:
    """Read a file to its end, to its ``most``th video packet, or until ``stop`` is set."""
    ends: dict[int, int] = {}
    tail: list[av.Packet] = []
    needs_tail = container.format.name in _FORMATS_WITHOUT_A_LENGTH
    is_vp8 = stream.cctx.name == "vp8"

    def rows() -> Iterator[tuple[object, ...]]:
        for p in packets(container):
            if stop.is_set():
                return
            position, end = p.pos or 0, (p.pts or 0) + (p.duration or 0)
            ends[p.stream_index] = max(end, ends.get(p.stream_index, end))
            if p.stream_index == stream.index:
                if p.is_keyframe or len(tail) == _LONGEST_TAIL:
                    tail.clear()
                if needs_tail and (tail or p.is_keyframe):
                    tail.append(p)
                hidden = p.is_discard or (is_vp8 and not memoryview(p)[0] & _VP8_SHOW_FRAME)
                yield p.pts, p.dts, position, p.size, p.is_keyframe, hidden, p.is_corrupt

    table = np.fromiter(itertools.islice(rows(), most), PACKET)
    if container.format.name.startswith("mov") and len(stream.index_entries):
        table["key"][:1] |= stream.index_entries[0].is_keyframe  # Damage clears the packet's flag.
    seconds = (end * float(container.streams[n].time_base or 0) for n, end in ends.items())
    restarts = (np.diff(table["dts"]) * float(stream.time_base or 0) < -1).any()
    partial = table["corrupt"][-1:].any() or _ends_inside_a_frame(stream, tail, stop)
    return Listing(table, max(seconds, default=0.0), bool(partial), bool(restarts))


def _ends_inside_a_frame(
    stream: av.VideoStream, tail: list[av.Packet], stop: threading.Event
) -> bool:
    """Whether the decoder runs out of data in the last of the packets from a key frame on."""
    if not tail:
        return False
    stream.cctx.options |= {"skip_loop_filter": "all"}
    for number, packet in enumerate(tail):
        packet.pts = number
    wanted = itertools.takewhile(lambda _: not stop.is_set(), [*tail, None])
    broken = {frame.pts: frame.is_corrupt for p in wanted for frame in decode(stream, p)}
    # Frames that are shown before the key frame may lean on ones that were not decoded here.
    after_key = itertools.dropwhile(bool, broken)
    return len(tail) - 1 in after_key and broken[len(tail) - 1]


def shortfall(
    path: Path, container: InputContainer, stream: av.VideoStream, listing: Listing
) -> str:
    """What to say after the file's name if it holds less than it should; otherwise empty."""
    table, kind = listing.packets, container.format.name.split(",")[0]
    # The header's own count includes frames that are trimmed off (MP4) or empty (AVI).
    promised = len(stream.index_entries) if kind in ("mov", "avi") else 0
    if kind == "avi" and stream.frames > table["dts"][-1] + np.diff(table["dts"]).max(initial=1):
        promised = stream.frames
    if promised > len(table):
        return f"is cut short: it holds {len(table)} of the {promised} frames that its header lists"

    steps = np.diff(np.sort(table["pts"])) * float(stream.time_base or 0)
    if kind in ("matroska", "flv") and container.duration:
        length_s, end_s = container.duration / av.time_base, listing.end_s
        if end_s < length_s - max(steps.max(initial=0), 0.1):
            return f"is cut short: it ends at {end_s:.1f} s of the {length_s:.1f} s in its header"
    if listing.last_is_partial:
        return "is cut short in its last frame"
    if table["corrupt"].any() and not listing.restarts:
        return BROKEN
    first = int(table["position"][0])
    if kind == "matroska":
        return matroska_fault(path, first, len(table))
    return transport_fault(path, first) if kind == "mpegts" else ""


def undecodable(table: np.ndarray, shown: np.ndarray) -> str:
    """What to say if packets that should have given a frame did not; otherwise empty."""
    expected = ~table["hidden"] & (table["size"] > _TINY_PACKET_BYTES)
    # A recording that was cut out of a longer one starts with frames that depend on absent ones.
    first_key = int(np.argmax(table["key"]))
    expected[:first_key] = False
    expected &= ~(table["pts"] < table["pts"][first_key])
    lost = int((expected & ~shown).sum())
    return f"is damaged: {lost} of its frames cannot be read" if lost else ""
